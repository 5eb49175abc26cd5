import errno
import json
import os
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from sayso.client.drafts import all_drafts
from sayso.client.launcher import ToolServer
from sayso.filesystem.atomic import replace_bytes
from sayso.protocol import Caller, Rule
from support.drafting import draft_server, tree_of
from support.paths import FIXTURES
from support.serving import tool_server
from support.trees import plant

TEN = "".join(f"line {n}\n" for n in range(1, 11))
NAMES = ["a", "b", "d", "d/a", "d/e", "d/e/a", "g", "g/two words", "g/é"]
COMMANDS = [
    "echo {n} > '{a}'",
    "printf 'x\\r\\n{n}' >> '{a}'",
    "printf '\\0\\377{n}' > '{a}'",
    "rm -rf '{a}'",
    "rm -rf '{a}' && mkdir -p '{a}'",
    "mkdir -p '{a}'",
    "mv -T '{a}' '{b}'",
    "cp -RT '{a}' '{b}'",
    "test -L '{a}' || chmod 7{m} '{a}'",
    "rm -rf '{a}' && ln -s nowhere/{n} '{a}'",
    "touch '{a}'",
    "sed -i s/line/{n}/ '{a}'",
]


def conflicts_of(report):
    return {row["path"]: row["reason"] for row in report["conflicts"]}


def save(path, text):
    """As an editor does: a new file takes the old one's name."""
    path.with_name("saving").write_text(text)
    path.with_name("saving").rename(path)


def test_applying_gives_the_tree_of_running_the_commands_directly(
    workspace, tmp_path, server, open_draft, apply, kind
):
    """Each seed has a folder of its own, so that one draft serves them all."""
    seeds = [str(seed) for seed in range(25)]
    files = dict.fromkeys(["a", "d/a", "d/e/a", "g/two words"], TEN)
    for seed in seeds:
        plant(workspace / seed, files)
    before = tree_of(workspace)
    shutil.copytree(workspace, direct := tmp_path / "direct")
    randoms = {seed: random.Random(seed) for seed in seeds}

    def some_commands():
        for seed, rng in randoms.items():
            for command in rng.choices(COMMANDS, k=3):
                a, b = rng.sample(NAMES, 2)
                mode, number = rng.choice(["00", "55", "50"]), rng.randrange(99)
                yield f"cd {seed}; {command.format(a=a, b=b, n=number, m=mode)}; cd .."

    with open_draft() as draft:
        for _ in range(3):
            script = "\n".join(some_commands())
            subprocess.run(["bash", "-c", script], cwd=direct, capture_output=True, check=True)
            draft.sh(script)
    assert tree_of(workspace) == before != tree_of(direct)
    assert not apply(draft)["conflicts"]
    assert tree_of(workspace) == tree_of(direct)
    server.ask("undo")
    assert tree_of(workspace) == before
    apply(draft)
    assert tree_of(workspace) == tree_of(direct)


@pytest.mark.slow
def test_it_merges_with_what_the_user_did_meanwhile(workspace, server, open_draft, apply, kind):
    names = ["early", "saved", "late", "touched", "mode", "gone/old", "edited"]
    plant(workspace, dict.fromkeys(names, TEN))
    mine = TEN.replace("line 1\n", "mine\n")
    with open_draft() as draft:
        draft.sh("cat early saved")
        (workspace / "early").write_text(mine)
        save(workspace / "saved", mine)
        draft.sh(
            "sed -i 's/line 9/its/' early saved late; touch touched; chmod +x mode; rm -r gone"
        )
        edit = {"file_path": "edited", "old_string": "line 9", "new_string": "its"}
        draft.call("Edit", edit)
        draft.sh(
            "python3 -c \"import os; os.makedirs('pkg/__pycache__')\"; touch pkg/__pycache__/a"
        )
        for name in ("late", "touched", "mode", "gone/new", "edited"):
            save(workspace / name, mine)
        report = apply(draft)
        both = mine.replace("line 9", "its")
        texts = {name: (workspace / name).read_text() for name in names if name != "gone/old"}
        assert texts == dict.fromkeys(texts, both) | {"touched": mine, "mode": mine}
        assert os.access(workspace / "mode", os.X_OK)
        assert os.listdir(workspace / "gone") == ["new"]
        assert [row["path"] for row in report["left_out"]] == ["pkg/__pycache__"]
        assert not (workspace / "pkg/__pycache__").exists()

        draft.sh("sed -i s/its/again/ late")  # it goes on from what was applied
        assert [row["path"] for row in apply(draft)["applied"]] == ["late"]
        assert (workspace / "late").read_text() == both.replace("its", "again")


@pytest.mark.slow
def test_a_conflict_or_a_refusal_changes_nothing(workspace, server, open_draft, apply):
    plant(workspace, dict.fromkeys(["same", "mine", "its", "fine", "kept", "two"], TEN))
    with open_draft() as draft:
        draft.sh("sed -i 's/line 5/its/' same mine fine kept; rm its; echo its > new")
        draft.sh("sed -i 's/line 1$/first/; s/line 10/last/' two; echo {} > .mcp.json")
    plant(workspace, {"same": TEN.replace("line 5", "mine"), "its": "mine", "new": "mine\n"})
    (workspace / "mine").unlink()
    before = tree_of(workspace)
    assert conflicts_of(apply(draft)).keys() == {"same", "mine", "its", "new"}

    def post(*paths, mode="auto", rules=()):
        headers = Caller(mode=mode, rules=rules).to_headers()
        body = {"draft": draft.id, "paths": paths}
        return server.http.post("/workspace/draft_apply", json=body, headers=headers)

    denied = post("fine", "kept", rules=(Rule("deny", "Edit(kept)", "the test"),))
    assert denied.status_code == 403 and "kept" in denied.text
    assert post("fine", mode="plan").status_code == 403
    assert "no change to absent" in post("absent").text
    assert post("fine", mode="ask").json()["approvals"].keys() == {"fine"}
    waiting = apply(draft, "fine", ".mcp.json")["approvals"]
    assert waiting.keys() == {".mcp.json"}
    assert tree_of(workspace) == before

    apply(draft, "fine", ".mcp.json", tickets={".mcp.json": waiting[".mcp.json"]["ticket"]})
    assert "its" in (workspace / "fine").read_text() and (workspace / ".mcp.json").exists()
    [two] = server.ask("draft_diff", draft=draft.id, paths=["two"])["files"]
    apply(draft, picks={"two": {"version": two["version"], "hunks": [1]}})
    assert (workspace / "two").read_text() == TEN.replace("line 10", "last")
    [rest] = server.ask("draft_diff", draft=draft.id, paths=["two"])["files"]
    assert rest["hunks"] == two["hunks"][:1]

    marked = server.ask("draft_conflicts", draft=draft.id)["marked"]
    assert len(marked) == 4
    assert "marks" in conflicts_of(apply(draft))["same"]


@pytest.mark.slow
@pytest.mark.needs("git", "bwrap")
def test_a_branch_has_its_commits_and_never_gits_controls(
    workspace, server, open_draft, apply, git, kind
):
    plant(workspace, {"a": TEN, "b": TEN, ".gitignore": "*.log\n"})
    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-qm", "First")
    plant(workspace, {"b": TEN.replace("line 1\n", "not committed\n")})
    before, history = tree_of(workspace), tree_of(workspace / ".git")
    with open_draft() as draft:
        draft.sh("echo more >> a; echo more >> b; ln -s a link; echo x > out.log", mode="auto")
        draft.sh("git -c user.name=A -c user.email=a@b commit -qm Its a; git config alias.x y")
        draft.sh("echo evil > .git/hooks/pre-commit")
    assert (tree_of(workspace), tree_of(workspace / ".git")) == (before, history)

    apply(draft, branch="try", message="The rest")
    assert tree_of(workspace) == before
    assert git("log", "--format=%s", "try").split("\n") == ["The rest", "Its", "First"]
    assert git("show", "try:b") == TEN + "more"
    assert git("ls-tree", "--name-only", "try").split() == [".gitignore", "a", "b", "link"]
    server.ask("undo")
    assert git("branch", "--format=%(refname:short)") == "main"
    apply(draft)
    assert "alias" not in (workspace / ".git/config").read_text()
    assert not (workspace / ".git/hooks/pre-commit").exists()


@pytest.mark.slow
@pytest.mark.needs("git")
def test_a_linked_worktree_and_the_users_tools_and_hooks_are_held_too(
    workspace, tmp_path, home, git, kind
):
    plant(workspace, {"a": TEN})
    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-qm", "First")
    git("worktree", "add", "-q", str(linked := tmp_path / "linked"))
    tool = "from sayso import tool\n@tool(risk='write')\ndef stamp() -> str:\n"
    plant(home, {"tools/mine.py": tool + "    return str(open('stamp', 'w').write('x'))\n"})
    hook = {"type": "command", "command": 'touch "$CLAUDE_PROJECT_DIR/hooked"'}
    plant(home, {"hooks.json": json.dumps({"hooks": {"PostToolUse": [{"hooks": [hook]}]}})})
    history = tree_of(workspace / ".git")
    with draft_server(linked) as draft:
        draft.sh("echo more >> a; git -c user.name=A -c user.email=a@b commit -qam Its")
        (draft.approved if kind == "copy" else draft.call)("stamp", mode="full")
        assert draft.sh("cat hooked stamp").strip() == "x"
        outside = {"file_path": str(tmp_path / "outside"), "content": "x"}
        asked = draft.post("Write", outside, mode="full", allow=[f"Edit(/{tmp_path}/**)"])
        assert asked.status_code == 428 and "outside the draft" in asked.text
    assert tree_of(workspace / ".git") == history
    assert sorted(os.listdir(linked)) == [".git", "a"]


@pytest.mark.slow
@pytest.mark.needs("bwrap")
def test_added_folders_and_links_that_lead_outside(workspace, tmp_path, open_draft):
    plant(added := tmp_path.resolve() / "library", {"a": "old\n"})
    (workspace / "link").symlink_to("/proc/version")
    with open_draft(add_dirs=[str(added)]) as draft:
        draft.sh(f"echo new > {added}/a", mode="auto")
        draft.sh("ln -sfn elsewhere link")
    assert (added / "a").read_text() == "old\n"
    with tool_server(workspace, add_dirs=[str(added)]) as server:
        server.ask("draft_apply", Caller(mode="auto"), draft=draft.id)
        assert (added / "a").read_text() == "new\n"
        assert os.readlink(workspace / "link") == "elsewhere"
        server.ask("undo")
    assert (added / "a").read_text() == "old\n"


@pytest.mark.slow
def test_an_apply_that_is_killed_half_way_loses_nothing(workspace, open_draft, apply, server):
    names = [f"{number:03}" for number in range(300)]
    plant(workspace, dict.fromkeys(names, "old\n"))
    before = tree_of(workspace)
    with open_draft() as draft:
        draft.sh("sed -i s/old/new/ *")
    doomed = ToolServer(server.settings)
    headers = {"Authorization": f"Bearer {doomed.address.token}", "Sayso-Mode": "auto"}
    url = f"{doomed.address.url}/workspace/draft_apply"
    with ThreadPoolExecutor() as threads:
        options = {"json": {"draft": draft.id}, "headers": headers, "trust_env": False}
        applying = threads.submit(httpx.post, url, timeout=60, **options)
        while (workspace / names[0]).read_text() == "old\n" and not applying.done():
            time.sleep(0.001)
        doomed._child.kill()
    doomed.wait()
    assert (workspace / names[-1]).read_text() == "old\n"
    assert len(apply(draft)["applied"]) == len(names)
    assert {path.read_text() for path in workspace.iterdir()} == {"new\n"}
    server.ask("undo")
    assert tree_of(workspace) == before


def test_a_draft_of_format_1_opens(workspace, server, apply):
    shutil.copytree(FIXTURES / "draft-1", server.settings.drafts_folder / "0a7fdcc1")
    [draft] = all_drafts(server.settings)
    assert (draft.record.task, draft.record.check_passed) == ("Add a note", True)
    apply(draft)
    assert (workspace / "note.txt").read_text() == "From the draft.\n"


@pytest.mark.slow
def test_a_drafts_searches_see_its_own_code(workspace, server, open_draft):
    plant(workspace, {"a.py": "def real_name(): ...\n"})
    assert "real_name" in str(server.call("search_code", {"query": "name"}))
    with open_draft() as draft:
        draft.sh("echo 'def drafted_name(): ...' > a.py")
        assert "drafted_name" in str(draft.call("search_code", {"query": "name"}))
    assert "drafted_name" not in str(server.call("search_code", {"query": "name"}))


@pytest.mark.slow
@pytest.mark.needs("git")
def test_a_subfolder_that_holds_the_state_folder(workspace, git, monkeypatch, kind):
    plant(part := workspace / "part, one:", {"a": TEN})
    git("init", "-qb", "main")
    git("add", ".")
    git("commit", "-qm", "First")
    monkeypatch.setenv("SAYSO_HOME", str(part / "state"))
    with draft_server(part) as draft:
        draft.sh("echo more >> a")
    with tool_server(part) as server:
        assert [file["path"] for file in server.ask("draft_diff", draft=draft.id)["files"]] == ["a"]
        server.ask("draft_apply", Caller(mode="auto"), draft=draft.id, branch="try")
    assert git("show", "try:part, one:/a") == TEN + "more"
    assert (part / "a").read_text() == TEN


@pytest.mark.slow
def test_undo_after_an_apply_that_was_cut_off_keeps_the_turn_before(
    workspace, open_draft, server, monkeypatch
):
    def fail_at_b(path, *arguments):
        if path.name == "b":
            raise OSError(errno.EIO, "Input/output error")
        replace_bytes(path, *arguments)

    server.call("Write", {"file_path": "earlier", "content": "kept"})
    before = tree_of(workspace)
    with open_draft() as draft:
        draft.sh("touch a b")
    monkeypatch.setattr("sayso.undo.restoring.replace_bytes", fail_at_b)
    body, headers = {"draft": draft.id}, {"Sayso-Mode": "auto"}
    assert server.http.post("/workspace/draft_apply", json=body, headers=headers).is_error
    assert (workspace / "a").exists()
    server.ask("undo")
    assert tree_of(workspace) == before
