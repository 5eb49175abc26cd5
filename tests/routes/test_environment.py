import subprocess
from datetime import date

import pytest

from sayso.protocol import Caller
from support.serving import tool_server
from support.undoing import shell


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def facts(server, **caller):
    lines = server.ask("environment", Caller(**caller))["text"].splitlines()
    return dict(line.split(": ", 1) for line in lines)


def test_the_model_is_told_the_mode_that_the_ceiling_leaves(workspace):
    with tool_server(workspace, max_mode="plan") as server:
        told = facts(server, mode="auto")
    assert (told["Folder"], told["Date"]) == (str(workspace), date.today().isoformat())
    assert told["Mode"].startswith("plan.") and "bash" in told["System"]
    assert told["Git"] == "no repository"


@pytest.mark.needs("git")
def test_git_is_asked_for_its_state_and_runs_nothing_of_the_projects(server, workspace, put):
    git(workspace, "init", "-b", "topic")
    put(".gitattributes", "*.txt filter=odd")
    file = put("a.txt", "one")
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "Start")
    assert facts(server)["Git"] == "branch topic, clean"

    git(workspace, "checkout", "--detach")
    for key in ("filter.odd.clean", "core.fsmonitor"):
        git(workspace, "config", key, "touch ran; cat")
    git(workspace, "config", "filter.odd.required", "true")
    file.write_text("two")
    assert facts(server)["Git"] == "detached HEAD, with uncommitted changes"
    assert not (workspace / "ran").exists()


@pytest.mark.needs("git")
def test_git_does_not_fetch_what_a_partial_clone_lacks(server, workspace, put):
    git(workspace, "init", "-b", "topic")
    put("a.txt", "one")
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "Start")
    tree = subprocess.check_output(["git", "rev-parse", "HEAD^{tree}"], cwd=workspace, text=True)
    (workspace / ".git/objects" / tree[:2] / tree[2:].strip()).unlink()
    with (workspace / ".git/config").open("a") as config:
        config.write('[protocol "file"]\nallow = always\n[remote "origin"]\npromisor = true\n')
        config.write(f'url = {workspace}\nuploadpack = "touch {workspace}/ran; false"\n')

    assert facts(server)["Git"] == "branch topic"
    assert not (workspace / "ran").exists()


@pytest.mark.needs("git")
@pytest.mark.parametrize(
    ("operation", "head"),
    [("merge", "branch main"), ("cherry-pick", "branch main"), ("rebase", "detached HEAD")],
)
def test_an_operation_in_progress_is_named_to_the_model(server, workspace, operation, head):
    shell(
        workspace,
        "git init -qb main; echo 0 > a; git add a; git commit -qm 0; git checkout -qb side;"
        "echo 1 > a; git commit -qam 1; git checkout -q main; echo 2 > a; git commit -qam 2;"
        f"! git {operation} side",
    )
    assert facts(server)["Git"] == f"{head}, {operation} in progress, with conflicts"

    server.call("Bash", {"command": f"git {operation} --abort"}, mode="full")
    assert facts(server)["Git"] == "branch main, clean"
