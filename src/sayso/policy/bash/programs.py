"""What well-known programs do. This only picks the sandbox level, which the sandbox enforces."""

import re
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import pairwise

from sayso.policy.bash.local_git import GIT_OPTIONS, is_local_git
from sayso.policy.bash.words import Unknown, Words, after_options, has_option, operands, program_of
from sayso.protocol import LOOPBACK_NAMES
from sayso.protocol.hosts import Host


class Access(IntEnum):
    """What a command needs to be able to change or contact, from the least to the most."""

    READ = 0
    WORKSPACE = 1
    LOCAL_GIT = 2  # history and the index, which undo covers
    GIT = 3
    OUTSIDE = 4


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These read nothing but their input and the files that they name.
FILTERS = names(": cd cut echo false head jq printf pwd sleep sort tail tr true uniq wc")
READERS = FILTERS | names("""
    awk base64 basename cat cksum cmp column comm command date df diff dirname du egrep exit expand
    expr fgrep file find fold free grep hexdump id ls md5sum nl nproc od paste pgrep printenv ps
    readlink realpath rev rg sed seq sha1sum sha256sum sha512sum stat strings tac test tree type
    uname uptime whereis which whoami break continue wait groups join nm objdump readelf xxd zcat
    popd pushd shasum
""")
# The options with which a reader writes, or runs something.
ACTING_OPTIONS = {
    "awk": ("deEfilop", "--file", "--include", "--load", "--exec"),
    "date": ("s", "--set"),
    "file": ("C", "--compile"),
    "printf": ("v",),
    "rg": ("", "--pre", "--hostname-bin"),
    "sed": ("if", "--in-place", "--file"),
    "sort": ("o", "--output", "--compress-program"),
    "test": ("v",),
    "tree": ("oR",),
}
FIND_ACTIONS = names("-delete -fls -fprint -fprint0 -fprintf")
AWK_ACTS = re.compile(r"system|getline|@\w")
SED_ADDRESS = r"(\d+|\$|/[^/\\]*/)"
SED_REPLACES = "|".join(rf"s[{d}](([^{d}\\]|\\.)*[{d}]){{2}}[gpI\d]*" for d in "/|#")
SED_PRINTS = re.compile(
    rf"(({SED_ADDRESS}(,\+?{SED_ADDRESS})?!?)?(\{{|([pdq=]|{SED_REPLACES})(;?\}})?(; *|$)))+"
)
# Programs that can do much more, in the forms in which they only report.
REPORTS = re.compile(
    r"(cargo|clang|cmake|g\+\+|gcc|git|java|make|node|npm|pip3?|python3?|ruby|rustc|uv) --version"
    r"|(node|npm|ruby) -v|python3? -V|go version|java -version|hostname|npm (ls|list)"
    r"|(uv pip|pip3?) (freeze|list|show( \w\S*)+)|(tar -?[tvzjJ]+f|unzip -l) [\w./]\S*"
)

GIT_READS = names("""
    blame cat-file check-ignore cherry count-objects describe diff diff-tree for-each-ref grep log
    ls-files ls-tree merge-base name-rev range-diff rev-list rev-parse shortlog show show-ref status
""")
GIT_LISTINGS = re.compile(
    r"(branch|tag)( -[arvn]+| --(all|remotes|show-current|sort=\S+|format=.+))*"
    r"( (-l|--list|--contains|--merged|--no-merged|--points-at)( [^-\s]\S*)*)?"
    r"|remote( -v| get-url \S+)?|(stash (list|show)|worktree list|submodule status)( .*)?"
    r"|reflog( show.*| -.*)?|submodule"
    r"|config( --global| --local)?(( -l| --list)( --show-\w+)*|( --get\S*| get)? \w+\.\S+)"
)
GIT_KEEPS_TO_FILES = names("apply archive clean format-patch help version")
# The last three write .git/config, or folders elsewhere, which the sandbox never lets them.
GIT_NEEDS_THE_OUTSIDE = names(
    "clone fetch lfs ls-remote pull push submodule config remote worktree"
)

NEED_THE_OUTSIDE = names("""
    apk apt apt-get aws az brew dig dnf doas docker docker-compose ftp gcloud gh helm host kubectl
    nslookup pacman pipx podman scp sftp ssh sudo systemctl twine uvx yum
""")
FETCHERS = names("curl http https nc ping telnet wget")
LOCAL_HOST = "|".join(map(re.escape, sorted({*LOOPBACK_NAMES, "0.0.0.0"})))
LOCAL_ADDRESS = re.compile(rf"(\w+://)?\[?({LOCAL_HOST})\]?(:[\w${{}}]+)?(/|\?|$)")
INSTALLERS = {
    "bundle": "add|install|update",
    "cargo": "add|fetch|install|publish|search|update",
    "composer": "install|require|update",
    "conda|mamba|micromamba": "create|install|update",
    "gem": "install|push|update",
    "go": "get|install|mod download|mod tidy",
    "npm|pnpm|bun": "add|audit|ci|create|dlx|i|info|install|outdated|publish|update|view",
    r"(python[\d.]* )?pip[\d.]*": "download|index|install",
    "poetry|pipenv|pdm": "add|install|lock|publish|update",
    "rustup": "component add|install|toolchain install|update",
    "uv": "add|lock|pip (compile|install|sync)|publish|python install|sync|tool (install|run)",
    "yarn": "add|dlx|install|publish|up|upgrade",
}
INSTALLS = re.compile("yarn$|" + "|".join(f"({p}) ({v})( |$)" for p, v in INSTALLERS.items()))

# Of those, the ones that write only to the project and its caches, and can use a proxy.
DOWNLOADS = re.compile(
    r"(curl|wget|https?|uvx|bundle|composer)( |$)|yarn$"
    r"|cargo (add|fetch|search|update)|go (get|mod)"
    r"|(npm|pnpm|bun|yarn|poetry|pipenv|pdm|(python[\d.]* )?pip[\d.]*) (?!publish)"
    r"|uv (add|lock|pip|sync|tool run)"
)
INSTALLS_FOR_THE_USER = names("-g --global --user --system --break-system-packages")
WEB_ADDRESS = re.compile(r"(https?)://(?:[^/@\s]*@)?([\w.-]+(?::\d+)?)(?=[/?#]|$)")


def only_needs_hosts(words: Words) -> bool:
    """Whether a command that needs the outside would do in the sandbox, given its hosts."""
    downloads = DOWNLOADS.match(_with_subcommands(words))
    return bool(downloads) and INSTALLS_FOR_THE_USER.isdisjoint(words)


def hosts_named(words: Words) -> Iterator[Host]:
    """Where curl and its like plainly go. The sandbox's own localhost is no host."""
    for word in words if program_of(words) in FETCHERS else ():
        if (found := WEB_ADDRESS.match(word)) and not LOCAL_ADDRESS.match(word):
            with suppress(ValueError):
                host = Host.parse(found[2])
                yield host._replace(port=host.port or (443 if found[1] == "https" else 80))


def access_of(words: Words) -> Access:
    program = program_of(words)
    if REPORTS.fullmatch(" ".join(words)) and all(type(word) is str for word in words):
        return Access.READ
    if words[1:] == ("--version",):
        return Access.READ if words[0] in READERS else Access.WORKSPACE
    if program == "git":
        access = _access_of_git(words)
        if words[0] == "git":
            return Access.LOCAL_GIT if access is Access.GIT and is_local_git(words) else access
        return max(access, Access.WORKSPACE)
    if _needs_the_outside(program, words):
        return Access.OUTSIDE
    return Access.READ if _only_reads(words) else Access.WORKSPACE


def plain_form(words: Words) -> Words:
    """Without the program's folder or git's leading options: `/bin/git -C a log` is `git log`."""
    program = program_of(words)
    return (program, *(after_options(words[1:], GIT_OPTIONS) if program == "git" else words[1:]))


def only_fetches(words: Words) -> bool:
    """Whether it is a curl that prints a page, and neither sends nor saves anything."""
    options = [word for word in words if word.startswith("-")]
    return words[:1] == ("curl",) and all(re.fullmatch("-[fiILsSv]+", word) for word in options)


def _only_reads(words: Words) -> bool:
    program = words[0] if words else ""
    if program in ("read", "local"):  # of the shell's own variables
        return all(re.fullmatch(r"-r|[a-z_]+(=.*)?", word) for word in words[1:])
    if program in ("set", "env"):
        return all(re.fullmatch(r"[-+][euxo]+|pipefail", word) for word in words[1:])
    if program not in READERS:
        return False
    if program in ("awk", "find", "sed", "sort", "uniq", "xxd") and Unknown in map(type, words):
        return False
    if program in ACTING_OPTIONS and has_option(words, *ACTING_OPTIONS[program]):
        return False
    if program == "sed":
        scripts = [after for word, after in pairwise(words) if word == "-e"] or operands(words)[:1]
        is_simple = all(len(script) < 200 and SED_PRINTS.fullmatch(script) for script in scripts)
        other_words = tuple(word for word in words if word != "-e")
        return is_simple and not has_option(other_words, "e", "--expression")
    if program == "awk":
        text = " ".join(operands(words)).replace("||", "")
        return not (AWK_ACTS.search(text) or re.search("[>|]", text.partition("print")[2]))
    if program in ("uniq", "xxd"):  # a second file is its output
        return len(operands(words)) < 2
    return program != "find" or FIND_ACTIONS.isdisjoint(words)


def _access_of_git(words: Words) -> Access:
    action = plain_form(words)[1:]
    if not action or action[0] in GIT_KEEPS_TO_FILES:
        writes_index = has_option(action, "3", "--3way", "--index", "--cached")
        return Access.GIT if writes_index else Access.WORKSPACE
    if action[0] in GIT_READS or GIT_LISTINGS.fullmatch(" ".join(action)):
        configured = has_option(words[: -len(action)], "c", "--config-env", "--exec-path")
        acts = has_option(action, "", "--output", "--ext-diff", "--open-files-in-pager")
        acts = acts or (action[0] == "grep" and has_option(action, "O"))
        return Access.WORKSPACE if configured or acts else Access.READ
    return Access.OUTSIDE if action[0] in GIT_NEEDS_THE_OUTSIDE else Access.GIT


def _needs_the_outside(program: str, words: Words) -> bool:
    if not {"--help", "--offline", "--no-index"}.isdisjoint(words):
        return False
    if program in FETCHERS:
        places = [word for word in words if re.match(r"\w+://", word) or LOCAL_ADDRESS.match(word)]
        if places:
            return not all(map(LOCAL_ADDRESS.match, places))
        return Unknown not in map(type, words)
    if program == "rsync":
        return any(re.match(r"[\w@.-]+:", word) for word in operands(words))
    return program in NEED_THE_OUTSIDE or bool(INSTALLS.match(_with_subcommands(words)))


def _with_subcommands(words: Words) -> str:
    return " ".join([program_of(words), *operands(words)[:3]])
