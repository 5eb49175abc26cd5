import os
import stat
import time

import pytest

from sayso.gate.attempt import Attempt
from sayso.undo import coverage, folder_reader, planning, states, store, tree
from sayso.workspace import stamps
from support.undoing import Session, everything_in, paths, shell


def reasons(report):
    return {row["path"]: row["reason"] for row in report["uncovered"]}


async def test_what_a_command_changed_but_is_not_stored_is_named(session, workspace, either_way):
    shell(workspace, "printf '*.o\\nbuild/\\n' > .gitignore; mkdir -p build/x src/build")
    shell(workspace, "truncate -s 21M huge; echo 1 | tee a.o quiet.o build/x/out > .env")
    shell(workspace, "touch Makefile src/package.json")
    await session.run("echo 2 | tee -a huge a.o build/x/out .env src/build/new > covered")

    report = session.undo()
    assert paths(report["restored"]) == ["covered"]
    assert reasons(report) == {
        ".env": states.SECRET,
        "a.o": states.REBUILDABLE,
        "build": states.REBUILDABLE,
        "huge": states.HUGE,
        "src/build": states.REBUILDABLE,
    }


@pytest.mark.parametrize(
    ("project", "calls"),
    [
        ("mkdir -p data build; echo 1 | tee data/a build/b db.sqlite3", ["rm -r data build db*"]),
        ("mkdir data; seq 9 > data/a", ["tar czf d.tgz data && rm -r data"]),
        ("mkdir dist; touch Makefile dist/a", ["echo dist >> .gitignore", "rm -r dist"]),
        ("mkdir build; touch Makefile build/a; git init -q; git add -f build/a", ["rm build/a"]),
        ("git init -q; git add .gitignore; seq 9 > db.sqlite3", ["git clean -fdxq"]),
    ],
)
@pytest.mark.needs("git")
async def test_an_ignored_file_that_no_tool_builds_comes_back(session, workspace, project, calls):
    shell(workspace, f"printf 'data/\\nbuild/\\n*.sqlite3\\n' > .gitignore; {project}")
    before = everything_in(workspace)
    for command in calls:
        await session.run(command, turn="t")

    assert reasons(session.undo()) == {}
    assert everything_in(workspace) == before


async def test_a_cache_that_ignores_itself_is_not_stored(session, workspace):
    shell(workspace, "mkdir -p env/lib; echo '*' > env/.gitignore; touch env/pyvenv.cfg env/lib/a")
    await session.run("rm env/lib/a")
    assert reasons(session.undo()) == {"env/lib": states.REBUILDABLE}


@pytest.mark.parametrize("command", ["echo more >> node_modules/a/b", "rm -r node_modules"])
async def test_an_edit_and_a_command_on_one_uncovered_file_are_undone(session, workspace, command):
    shell(workspace, "echo node_modules > .gitignore; mkdir -p node_modules/a")
    (workspace / "node_modules/a/b").write_text("old")
    async with session.recording("t", "node_modules/a/b"):
        (workspace / "node_modules/a/b").write_text("edited")
    await session.run(command, turn="t")

    assert session.undo()["conflicts"] == []
    assert (workspace / "node_modules/a/b").read_text() == "old"


async def test_ignored_data_does_not_crowd_out_code(session, workspace, monkeypatch):
    monkeypatch.setattr(coverage, "MAX_FILES", 12)
    shell(workspace, "echo data > .gitignore; mkdir -p data src/deep; touch src/deep/a src/deep/b")
    shell(workspace, "cd data; touch 1 2 3 4 5 6")
    await session.run("true")
    assert session.undo() == {"turn": None}

    await session.run("rm src/deep/a data/1")
    report = session.undo()
    assert paths(report["restored"]) == ["src/deep/a"]
    assert reasons(report) == {"data": states.IGNORED_OVER_LIMIT}


async def test_an_archive_of_what_was_too_big_to_store_stays(session, workspace, monkeypatch):
    monkeypatch.setattr(coverage, "MAX_FILE_BYTES", 5000)
    shell(workspace, "mkdir data; yes | head -c 9000 > data/big")
    await session.run("tar czf d.tgz data", turn="t")
    await session.run("rm -r data", turn="t")

    report = session.undo()
    assert report["conflicts"] == [{"path": "d.tgz", "reason": planning.LAST_COPY}]
    assert reasons(report) == {"data/big": states.HUGE}
    assert (workspace / "d.tgz").exists()


async def test_a_restart_sees_edits_and_new_rules(open_session, workspace, monkeypatch):
    monkeypatch.setattr(states, "TICK_NS", -1)  # so that no file is read again for being new
    shell(workspace, "echo '*.o' > .gitignore; mkdir -p a/b c; echo 1 | tee a/b/f > c/x.o")
    await open_session().run("true")
    shell(workspace, "echo yours > a/b/f; echo > .gitignore")
    before = everything_in(workspace)

    restarted = open_session()
    await restarted.run("rm a/b/f c/x.o")
    restarted.undo()
    assert everything_in(workspace) == before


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


async def test_undo_keeps_the_only_copy_of_an_uncovered_file(session, workspace):
    shell(workspace, "echo node_modules > .gitignore; mkdir node_modules")
    shell(workspace, "echo precious > node_modules/a; touch -t 202001010000 node_modules/a")
    await session.run("mv node_modules/a a")

    assert "precious" not in session.diff()
    assert reasons(session.undo())["a"] == states.MOVED_IN
    assert (workspace / "a").read_text() == "precious\n"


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
    for module in (stamps, states, tree, folder_reader):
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
    await session.run("rm copy*; echo >> .env")
    session.undo()

    stored = list(session.checkpoints.database.parent.rglob("*"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in stored} == {0o600, 0o700}
    contents = b"".join(path.read_bytes() for path in stored if path.is_file())
    assert len(contents) < 5 * len(data)  # once in the file, and once in its log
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


async def test_a_slow_snapshot_says_what_the_command_waits_for(workspace, monkeypatch):
    session, shown = Session(workspace), []
    attempt = Attempt("Bash", {"command": "echo ran | tee a"}, session.caller("one"))

    async def watch(text):
        shown.append(text)

    monkeypatch.setattr("sayso.undo.checkpoints.SLOW_SECONDS", 0)
    result = await session.gate.call(attempt, watch)
    waiting, done, output = "".join(shown).splitlines()
    assert "snapshot" in waiting and "done" in done
    assert (output, result["stdout"]) == ("ran", "ran\n")

    shown.clear()
    monkeypatch.setattr("sayso.undo.checkpoints.SLOW_SECONDS", 60)
    await session.gate.call(attempt, watch)
    await session.close()
    assert "".join(shown) == "ran\n"
