import os
import stat
import time

import pytest

from sayso.undo import coverage, states, store, tree
from sayso.workspace import stamps
from support.undoing import everything_in, paths, shell


def reasons(report):
    return {row["path"]: row["reason"] for row in report["uncovered"]}


async def test_what_a_command_changed_but_is_not_stored_is_named(session, workspace, either_way):
    shell(workspace, "printf '*.log\\nbuild/\\n' > .gitignore; mkdir -p build/x src/build")
    shell(workspace, "truncate -s 21M huge; echo 1 | tee a.log quiet.log build/x/out > .env")
    await session.run("echo 2 | tee -a huge a.log build/x/out .env src/build/new > covered")

    report = session.undo()
    assert paths(report["restored"]) == ["covered"]
    assert reasons(report) == {
        ".env": states.SECRET,
        "a.log": states.IGNORED,
        "build": states.IGNORED,
        "huge": states.HUGE,
        "src/build": states.IGNORED,
    }


async def test_a_covered_file_that_grows_huge_is_restored(session, workspace, monkeypatch):
    monkeypatch.setattr(coverage, "MAX_FILE_BYTES", 10)
    shell(workspace, "echo old > a")
    await session.run("seq 100 > a")
    session.undo()
    assert (workspace / "a").read_text() == "old\n"


async def test_files_that_a_command_stops_ignoring_are_not_deleted(session, workspace, either_way):
    shell(workspace, "printf 'data\\n*.db' > .gitignore; mkdir data; echo 1 | tee data/a > b.db")
    before = everything_in(workspace)
    await session.run("rm .gitignore", turn="t")
    await session.run("echo 2 | tee data/a > b.db", turn="t")

    assert reasons(session.undo()) == {}
    assert everything_in(workspace) == before


async def test_files_that_a_command_starts_ignoring_are_restored(session, workspace, either_way):
    shell(workspace, "mkdir data; echo 1 > data/a; echo 1 > data/b")
    before = everything_in(workspace)
    await session.run("echo data > .gitignore; echo 2 > data/a")
    session.undo()
    assert everything_in(workspace) == before


@pytest.mark.parametrize(
    ("move", "kept"), [("data out", "out/a"), ("data/a a", "a"), (".env settings", "settings")]
)
async def test_undo_keeps_the_only_copy_of_an_uncovered_file(session, workspace, move, kept):
    shell(workspace, "echo data > .gitignore; mkdir data; echo precious | tee data/a > .env")
    shell(workspace, "touch -t 202001010000 data/a .env")
    await session.run(f"mv {move}")

    assert "precious" not in session.diff()
    assert reasons(session.undo())[kept] == states.MOVED_IN
    assert (workspace / kept).read_text() == "precious\n"


async def test_a_pipe_is_named_and_never_opened(session):
    await session.run("mkfifo pipe")
    assert reasons(session.undo()) == {"pipe": states.SPECIAL}


async def test_a_folder_that_a_command_closes_is_named(session, workspace, monkeypatch):
    def refuse_src(path, *rest):  # as the system does, except for root
        if str(path).endswith("/src"):
            raise PermissionError
        return really_open(path, *rest)

    really_open = os.open
    shell(workspace, "mkdir src; echo old > src/a")
    before = everything_in(workspace)
    with monkeypatch.context() as closed:
        async with session.recording():
            (workspace / "src").chmod(0)
            closed.setattr(os, "open", refuse_src)

    assert "src/" in session.undo()["caveats"][0]
    assert everything_in(workspace) == before


async def test_same_size_edits_within_one_clock_tick_are_seen(session, workspace, monkeypatch):
    for module in (stamps, states, tree):
        monkeypatch.setattr(module, "stamp_fields", lambda info: (0, 0, info.st_size, info.st_ino))
    monkeypatch.setattr(states, "TICK_NS", 60 * 10**9)
    (workspace / "a").write_text("1")
    await session.run("printf 2 > a; printf 2 > b")
    assert paths(session.undo()["restored"]) == ["a", "b"]


async def test_an_edit_that_keeps_size_and_time_is_seen(session, workspace, either_way):
    shell(workspace, "mkdir src; printf 1 > src/a; touch -t 202001010000 src/a")
    time.sleep(2 * states.TICK_NS / 1e9)
    await session.run("printf 2 > src/a; touch -t 202001010000 src/a")
    assert paths(session.undo()["restored"]) == ["src/a"]


async def test_more_events_than_the_kernel_queues_lose_nothing(session, workspace, monkeypatch):
    monkeypatch.setattr(tree, "WATCH_FROM_FILES", 0)
    shell(workspace, "mkdir busy quiet; touch busy/0 busy/1; echo old > quiet/a")
    async with session.recording():
        for number in range(20_000):
            os.utime(f"{workspace}/busy/{number % 2}")
        (workspace / "quiet/a").write_text("new")
    assert paths(session.undo()["restored"]) == ["quiet/a"]


async def test_past_the_file_limit_the_rest_is_named(session, workspace, monkeypatch):
    monkeypatch.setattr(coverage, "MAX_FILES", 8)
    shell(workspace, "mkdir big src; echo old > src/a; cd big; touch 1 2 3 4 5 6 7 8 9")
    await session.run("echo new | tee src/a > big/1")

    report = session.undo()
    assert paths(report["restored"]) == ["src/a"]
    assert "big/" in report["caveats"][0]
    assert len(os.listdir(workspace / "big")) == 9


async def test_a_root_past_the_file_limit_loses_nothing(session, workspace, monkeypatch):
    monkeypatch.setattr(coverage, "MAX_FILES", 2)
    shell(workspace, "touch 1 2 3")
    await session.run("rm 1 2")
    assert "./" in session.undo()["caveats"][0]
    assert os.listdir(workspace) == ["3"]


async def test_what_time_left_out_is_covered_by_a_later_command(session, workspace, monkeypatch):
    shell(workspace, "mkdir src; echo old | tee a > src/b")
    with monkeypatch.context() as hurried:
        hurried.setattr(coverage, "MAX_SECONDS", -1)
        await session.run("echo 1 > a")
    report = session.undo()
    assert reasons(report) == {"a": states.OVER_LIMIT}
    assert "src/" in report["caveats"][0]

    await session.run("echo 2 | tee a > src/b")
    report = session.undo()
    assert (paths(report["restored"]), report["caveats"]) == (["a", "src/b"], [])


async def test_a_state_folder_in_the_workspace_is_left_alone(open_session, workspace, monkeypatch):
    monkeypatch.setenv("SAYSO_HOME", str(workspace / "state"))
    session = open_session()
    await session.run("touch a")
    report = session.undo()
    assert (paths(report["restored"]), report["uncovered"]) == (["a"], [])


async def test_the_store_is_private_and_holds_no_secret_and_no_copy(session, workspace):
    data = os.urandom(200_000)
    for number in range(20):
        (workspace / f"copy{number}").write_bytes(data)
    (workspace / ".env").write_text("KEY=made-up-value")
    await session.run("rm copy*")
    session.undo()

    stored = list(session.checkpoints.database.parent.rglob("*"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in stored} == {0o600, 0o700}
    contents = b"".join(path.read_bytes() for path in stored if path.is_file())
    assert len(contents) < 3 * len(data)
    assert b"made-up-value" not in contents


async def test_a_full_store_drops_its_oldest_turns(session, workspace, monkeypatch):
    monkeypatch.setattr(store, "MAX_STORE_BYTES", 600_000)
    monkeypatch.setattr(store, "TIDY_EVERY_BYTES", 0)
    versions = [os.urandom(100_000) for _ in range(20)]
    for data in versions:
        async with session.recording():
            (workspace / "a").write_bytes(data)
    await session.checkpoints.close()
    assert session.checkpoints.database.stat().st_size <= 700_000

    while session.undo()["turn"]:
        versions.pop()
        assert (workspace / "a").read_bytes() == versions[-1]
    assert 10 < len(versions) < 19


async def test_only_so_many_turns_are_kept(session, monkeypatch):
    monkeypatch.setattr(store, "MAX_TURNS", 2)
    for name in "abc":
        await session.write(name, "x", turn=name)
    assert [session.undo()["turn"] for _ in range(3)] == ["c", "b", None]
