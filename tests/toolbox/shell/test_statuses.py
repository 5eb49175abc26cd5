import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayso.toolbox.shell.statuses import CheckStatuses

COMMANDS = st.sampled_from(
    [
        "sh test.sh 0",
        "A=é sh test.sh 3 'b c' 2>&1",
        "timeout 9 sh test.sh 2 </dev/null",
        "echo 'sh test.sh 1 - <<é'",
        "echo $? ${PIPESTATUS[*]}",
        "cat - 2>&1",
        "false",
    ]
)
FORMS = [
    "{} && {}",
    "{} || {}",
    "{}; {}",
    "{{ {}; }} | {{ cat; {}; }}",
    "{} # sh test.sh\n{}",
    "( set -e; {}; {} )",
    "if ! {}; then {}; fi",
    'echo "$( {} )"; {}',
    "{{ f() {{ {}; }}; f x; {}; }}",
]
# Only ahead of the rest: within `$( )`, bash 5.2 itself misreads what follows one.
HEREDOCS = st.sampled_from(["", "cat - <<'E'\nsh test.sh 1\nE\n", "cat <<E 2>&1 | cat\né\nE\n"])
LINES = st.recursive(
    COMMANDS, lambda part: st.builds(str.format, st.sampled_from(FORMS), part, part), max_leaves=5
)


@pytest.mark.slow
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.builds(str.__add__, HEREDOCS, LINES))
def test_noting_statuses_changes_no_output_and_no_exit_code(workspace, line):
    (workspace / "test.sh").write_text('echo "$A $*"; exit $1\n')

    def run(script, descriptors=()):
        done = subprocess.run(
            ["bash", "-c", script],
            cwd=workspace,
            input=b"",
            capture_output=True,
            pass_fds=descriptors,
            env={"PATH": os.environ["PATH"]},
        )
        return done.returncode, done.stdout, done.stderr

    checks = CheckStatuses(line, workspace, workspace)
    noted = run(checks.script, checks.descriptors)
    checks.close()
    assert noted == run(line)
    for check in checks.fields().get("checks", ()):
        assert f"test.sh {check['exit_code']}" in check["command"]
