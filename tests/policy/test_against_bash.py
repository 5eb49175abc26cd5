"""Random lines, judged and then given to real bash. The worst that one can do is run `mark`."""

import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayso.policy.bash.script import read_script

# Some shapes run what is put in them, and some only seem to.
SHAPES = [
    *("echo a; %", "true && %", "false || %", "echo a | %", "% & wait", "echo a\n%", "! %"),
    *("(%)", "{ %; }", "if true; then %; fi", "for x in a; do %; done", "f() { %; }; f"),
    *("case a in a) %;; esac", "echo $(%)", 'echo "$(%)"', "echo `%`", 'echo "`%`"', "x=$(%)"),
    *("cat <(%)", "echo ${x:-$(%)}", "echo $((1 + $(%)))", "[ -n $(%) ]", "[[ a =~ `%` ]]"),
    *("cat <<E\n$(%)\nE", "cat <<'E'\n$(%)\nE", "cat <<-E\n\tE\n%", "cat <<E && %\na\nE"),
    *("cat <<E\n $(%) $(echo)\nE", "cat <<E\n\\$(echo) $(%)\nE", "cat <<E\na $x \\`%\\`\nE"),
    *("cat <<< $(%)", "env %", "command %", "time %", "X=1 %", "eval '%'", "bash -c '%'"),
    *("echo a | xargs %", "echo '%'", 'echo "%"', "echo a # %", "echo a#;%", "2>&1 %", "% 2>&1"),
]
NOISE = [*" \n\t\r\\'\"`$#;&|(){}[]<>=!*a", "\\\n", "''", "$'", "E"]
quick = settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])


@st.composite
def lines(draw):
    line = draw(st.sampled_from(["mark", "mark a", "echo a > f", "echo a"]))
    for shape in draw(st.lists(st.sampled_from(SHAPES), max_size=3)):
        line = shape.replace("%", line)
    for noise in draw(st.lists(st.sampled_from(NOISE), max_size=3)):
        at = draw(st.integers(0, len(line)))
        line = line[:at] + noise + line[at:]
    return line


@pytest.fixture
def bash(workspace, tmp_path):
    """Runs a line in an empty folder, with next to no programs on PATH."""
    (programs := tmp_path / "bin").mkdir()
    for name in ("bash", "cat", "env", "xargs", "echo"):
        (programs / name).symlink_to(shutil.which(name))
    (programs / "mark").write_text("#!/bin/sh\n: > marked\n")
    (programs / "mark").chmod(0o755)

    def run(line):
        for path in workspace.iterdir():
            path.unlink()
        return subprocess.run(
            ["bash", "--norc", "-c", f"FUNCNEST=3\n{line}"],
            cwd=workspace,
            env={"PATH": str(programs)},
            input=b"",
            capture_output=True,
            timeout=20,
        )

    return run


@quick
@given(lines())
def test_what_bash_would_run_or_write_is_never_missed(judge, bash, workspace, line):
    verdict = judge.bash(line, "auto", deny=["Bash(mark *)"])
    if verdict.effect == "allow":
        bash(line)
        made = [path.name for path in workspace.iterdir()]
        assert "marked" not in made
        assert verdict.writes or not made


@quick
@given(st.lists(st.sampled_from([*NOISE, "'a b'", '"a\\"b"', "\\ ", "é", "a,b", "-x"]), max_size=6))
def test_a_word_taken_as_known_is_the_word_that_bash_passes(bash, workspace, pieces):
    line = "printf '%s\\0' x " + "".join(pieces)
    script = read_script(line, str(workspace))
    if script.doubt or script.redirects or len(script.commands) != 1:
        return
    words = script.commands[0].words[2:]
    if all(type(word) is str for word in words) and not (done := bash(line)).returncode:
        assert done.stdout.decode().split("\0")[:-1] == list(words)


@quick
@given(lines(), st.booleans())
def test_any_line_that_asks_offers_rules_that_allow_it(judge, line, outside):
    verdict = judge.bash(line, outside=outside)
    if verdict.always:
        assert judge.bash(line, outside=outside, allow=verdict.always).effect == "allow"
