"""Programs that run another: `env rm z` and `bash -c 'rm z'` are both, in the end, `rm z`."""

import re
from dataclasses import dataclass
from itertools import takewhile

from sayso.policy.bash.words import Unknown, Words, after_options, has_option, program_of

SHELLS = ("bash", "sh", "dash", "zsh", "ksh")
# Each with the options that take a value. These add nothing of their own to what runs:
PLAIN = {
    "builtin": "",
    "command": "",
    "coproc": "",
    "env": "-u --unset -C --chdir",
    "exec": "-a",
    "nice": "-n --adjustment",
    "nohup": "",
    "stdbuf": "-i -o -e",
    "time": "-f --format -o --output",
    "timeout": "-k --kill-after -s --signal",
    "xargs": "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs",
}
# and these do, so they are judged as well.
OTHERS = {
    "busybox": "",
    "doas": "-u",
    "flock": "-w -E",
    "ionice": "-c -n",
    "npx": "-p --package",
    "setsid": "",
    "strace": "-e -o -p -s",
    "sudo": "-u --user -g --group -C -D -h -p",
    "uvx": "--from --with -p --python",
    "watch": "-n --interval",
    "bundle exec": "",
    "poetry run": "",
    "uv run": "--with --extra --group --package --project --directory -p --python",
}
ASSIGNMENT = re.compile(r"\w+\+?=")


@dataclass(frozen=True)
class WrappedCommands:
    """What a command runs in its turn."""

    commands: tuple[Words, ...] = ()
    script: str = ""
    is_plain: bool = False  # whether the wrapper does nothing else
    doubt: str = ""


def unwrap(words: Words) -> WrappedCommands:
    program = program_of(words)
    is_system = "/" not in words[0] or words[0].startswith(("/bin/", "/usr/bin/"))
    if program in SHELLS:
        return _shell(words, is_system)
    if program == "eval":
        return _script(words[1:], is_plain=True)
    if program in ("trap", "alias"):
        return _script(after_options(words[1:]) if program == "alias" else words[1:-1])
    if program == "find":
        return WrappedCommands(tuple(_run_by_find(words)))
    if program == "command" and words[1:2] in (("-v",), ("-V",)):
        return WrappedCommands()
    name = next((n for n in (" ".join((program, *words[1:2])), program) if n in PLAIN | OTHERS), "")
    if not name:
        return WrappedCommands()

    inner = after_options(words[len(name.split()) :], (PLAIN | OTHERS)[name].split())
    inner = inner[1:] if name in ("timeout", "flock") else inner  # a time, or a file, comes first
    own = words[: len(words) - len(inner)]
    if name == "env" and has_option(own, "S", "--split-string"):
        return WrappedCommands(doubt="`env -S` splits words in its own way")
    if name == "watch":
        return _script(inner)
    if name == "xargs" and inner:
        inner = (*_filled_by_xargs(inner, own), Unknown("..."))
    acts = name in ("env", "time") and has_option(own, "Co", "--chdir", "--output")
    is_plain = name in PLAIN and is_system and not acts and Unknown not in map(type, own)
    return WrappedCommands((inner,), is_plain=is_plain) if inner else WrappedCommands()


def _shell(words: Words, is_system: bool) -> WrappedCommands:
    arguments = after_options(words[1:], ("-o", "-O", "--rcfile", "--init-file"))
    options = words[: len(words) - len(arguments)]
    if has_option(options, "c"):
        return _script(arguments[:1], is_plain=is_system and not has_option(options, "il"))
    reads_input = not arguments or has_option(options, "s") or arguments[0].startswith("/dev/")
    if reads_input and not has_option(options, "", "--version", "--help"):
        return WrappedCommands(doubt="a shell reads commands from its input")
    return WrappedCommands()


def _script(words: Words, is_plain: bool = False) -> WrappedCommands:
    if any(type(word) is not str for word in words):
        return WrappedCommands(doubt="it runs text that is only known when it runs")
    return WrappedCommands(script=" ".join(words), is_plain=is_plain)


def _run_by_find(words: Words) -> list[Words]:
    commands, rest = [], iter(words)
    for word in rest:
        if word in ("-exec", "-execdir", "-ok", "-okdir"):
            commands.append(_filled(tuple(takewhile(lambda w: w not in (";", "+"), rest)), "{}"))
    return commands


def _filled_by_xargs(inner: Words, own: Words) -> Words:
    found = re.search(r" (?:-\w*I ?|--replace=)(\S+)", " ".join(own))
    return _filled(inner, found[1] if found else "{}")


def _filled(words: Words, placeholder: str) -> Words:
    return tuple(Unknown(word) if placeholder in word else word for word in words)
