import subprocess

import pytest

pytestmark = pytest.mark.needs("git")
GIT = "git -c user.name=A -c user.email=a@example.com"


@pytest.fixture(autouse=True)
def history(put, workspace):
    for name in ("hr/pay", "old/pay", "src/a.py"):
        put(name, "one\n")
    script = f"git init -q; git add .; {GIT} commit -qm a; git rm -qr old; {GIT} commit -qm b"
    subprocess.run(script, shell=True, cwd=workspace, check=True)
    put("src/a.py", "two\n")


def test_git_prints_no_lines_of_a_file_that_a_rule_covers(judge):
    for line in (
        *("git log -p", "git log -3 --patch | head", "git show", "git show HEAD~1", "git log -p ."),
        *("git diff HEAD~1", "git grep one", "git -C src log -p", "git log -p -S src"),
        *("git show --stat -p", "git log -p --full-diff src", 'git log -p -- "$A"'),
    ):
        verdict = judge.bash(line, "auto", deny=["Read(hr/**)"])
        assert verdict.effect == "deny" and "':(top,exclude)hr'" in verdict.reason, line
    assert "exclude)hr/pay'" in judge.bash("git show", "auto", deny=["Read(hr/pay)"]).reason
    assert judge.bash("git log -p", "auto", deny=["Read(old/**)"]).effect == "deny"
    assert judge.bash("git log -p", "auto", ask=["Read(hr/**)"]).effect == "ask"


def test_git_runs_where_it_cannot_print_such_a_file(judge):
    for line in (
        *("git log", "git log --stat -Supdate", "git show --stat", "git diff", "git diff HEAD"),
        *("git log -p src", "git show HEAD -- src", "git show HEAD:src/a.py", "git grep -l one"),
        *("git log -p -- ':(top,exclude)hr'", "cd src && git grep one"),
    ):
        assert judge.bash(line, "auto", deny=["Read(hr/**)"]).effect == "allow", line
    assert judge.bash("git log -p", "auto", deny=["Read(.env)"]).effect == "allow"


def test_a_plain_diff_is_bound_once_such_a_file_has_changed(judge, put):
    put("hr/pay", "two\n")
    assert judge.bash("git diff", "auto", deny=["Read(hr/**)"]).effect == "deny"
