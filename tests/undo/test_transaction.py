"""An undo that is cut off, or cannot be done."""

import errno
import itertools
import shutil
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from sayso.filesystem.atomic import is_half_overwritten, replace_bytes
from sayso.protocol.operations.changes import Undo
from sayso.storage import StorageError
from sayso.undo import requests, restoring
from support.undoing import everything_in, paths, restore_with_fault, shell

PROJECT = """
mkdir -p d app; echo 1 > a; echo 2 > d/f; ln -s a link; echo KEY=made-up > app/.env
echo a longer line > h1; ln h1 h2; echo 3 > app/main
"""
TURN = """
rm a; mkdir a; echo 4 > a/f; rm -r d; echo 5 > d; ln -sfn d link; echo short > h1
mkdir new; mv app new/app; echo 6 >> new/app/main
"""


@pytest.mark.parametrize(
    ("fault", "then", "stride"),
    [
        ("kill", "undo", 19),
        pytest.param("full", "diff", 5, marks=pytest.mark.slow),
        pytest.param("kill", "diff", 3, marks=pytest.mark.slow),
        pytest.param("full", "undo", 1, marks=pytest.mark.slow),
    ],
)
async def test_after_a_fault_undo_finishes_and_anything_else_takes_it_back(
    open_session, workspace, fault, then, stride
):
    session = open_session()
    await session.run(PROJECT, turn="earlier")
    before = everything_in(workspace)
    await session.run(TURN, turn="last")
    after = everything_in(workspace)

    half_done = 0
    for at in itertools.count(step=stride):
        await session.close()
        if not restore_with_fault(workspace, Undo(), fault, at):
            break
        half_done += everything_in(workspace) not in (before, after)
        session = open_session()
        if then == "diff":
            assert "a/f" in paths(session.changes()["files"])
            assert everything_in(workspace) == after
        report = session.undo()
        assert (report["turn"], report["conflicts"]) == ("last", [])
        assert everything_in(workspace) == before
        session.redo()
    assert half_done
    assert everything_in(workspace) == before


async def test_what_the_user_writes_before_the_retry_stays(open_session, workspace):
    shell(workspace, "echo old | tee a > b")
    session = open_session()
    await session.run("echo new | tee a > b")
    await session.close()
    for at in itertools.count():
        restore_with_fault(workspace, Undo(), "full", at)
        if (workspace / "a").read_text() == "old\n":
            break
        session = open_session()
        session.changes()  # which takes it back, so that the next try begins afresh
        await session.close()
    assert (workspace / "b").read_text() == "new\n"
    (workspace / "b").write_text("mine")

    assert paths(open_session().undo()["conflicts"]) == ["b"]
    assert (workspace / "b").read_text() == "mine"


def test_a_half_written_file_is_told_from_an_edit():
    assert is_half_overwritten(b"NEd text", b"old text", b"NEW")
    assert is_half_overwritten(b"old TE", b"old", b"NEW TEXT")
    assert not is_half_overwritten(b"old text!", b"old text", b"NEW")
    assert not is_half_overwritten(b"old", b"old text", b"NEW TEXT")


def damage(session, data, statement="UPDATE blobs SET data = x'00' WHERE data = ?"):
    with closing(sqlite3.connect(session.checkpoints.database)) as database, database:
        assert database.execute(statement, [data]).rowcount == 1


@pytest.mark.parametrize("statement", [(), ("DELETE FROM blobs WHERE data = ?",)])
async def test_a_damaged_copy_is_refused_before_anything_is_touched(session, workspace, statement):
    shell(workspace, "echo 1 > a; echo 2 > z")
    await session.run("echo 3 | tee a z > new")
    after = everything_in(workspace)
    damage(session, b"2\n", *statement)

    with pytest.raises(StorageError, match="copy of z is damaged"):
        session.undo()
    assert everything_in(workspace) == after
    assert paths(session.undo("a", "new")["restored"]) == ["a", "new"]


async def test_what_undo_replaces_is_stored_afresh(session, workspace):
    await session.run("echo work > a")
    damage(session, b"work\n")
    session.undo()
    session.redo()
    assert (workspace / "a").read_text() == "work\n"


async def test_too_little_room_is_refused_before_anything_is_touched(
    session, workspace, monkeypatch
):
    shell(workspace, "seq 1000 > big")
    await session.run("rm big; touch new")
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100))
        with pytest.raises(StorageError, match="has 100 bytes free"):
            session.undo()
    assert list(everything_in(workspace)) == ["new"]
    assert paths(session.undo()["restored"]) == ["big", "new"]


async def test_with_room_for_one_version_it_is_written_in_place(session, workspace, monkeypatch):
    def no_room(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    shell(workspace, "echo old > a")
    await session.run("echo newer > a")
    monkeypatch.setattr(restoring, "replace_bytes", no_room)
    session.undo()
    assert (workspace / "a").read_text() == "old\n"


@pytest.mark.slow
def test_an_undo_whose_client_leaves_stops_and_the_next_finishes_it(server, workspace, monkeypatch):
    def slowly(*arguments):
        time.sleep(0.1)
        replace_bytes(*arguments)

    server.call("Bash", {"command": "touch $(seq 15)"}, mode="full", turn="earlier")
    server.call("Bash", {"command": "rm *"}, mode="full", turn="last")
    monkeypatch.setattr(restoring, "replace_bytes", slowly)
    with pytest.raises(httpx.ReadTimeout):
        server.http.post("/workspace/undo", json={}, timeout=0.2)
    while '"undo"' not in (server.settings.workspace_state / "audit.jsonl").read_text():
        time.sleep(0.02)

    monkeypatch.setattr(restoring, "replace_bytes", replace_bytes)
    assert (server.ask("undo")["turn"], len(everything_in(workspace))) == ("last", 15)


async def test_a_file_that_was_moved_and_edited_is_taken_back(session, workspace, monkeypatch):
    def no_room(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    shell(workspace, "echo old > a")
    await session.run("mv a b", turn="t")
    await session.run("echo new > b", turn="t")
    after = everything_in(workspace)
    monkeypatch.setattr(requests, "leave_reminder", no_room)
    with pytest.raises(OSError, match="No space"):
        session.undo()
    session.changes()
    assert everything_in(workspace) == after


async def test_a_damaged_copy_does_not_bar_the_way_to_earlier_turns(session, workspace):
    await session.run("echo 1 > a", turn="earlier")
    shell(workspace, "echo 2 > z")
    await session.run("echo 3 | tee z > new", turn="last")
    damage(session, b"2\n")

    with pytest.raises(StorageError, match=r"`sayso undo \.`"):
        session.undo()
    report = session.undo(".")
    assert (paths(report["restored"]), paths(report["uncovered"])) == (["new"], ["z"])
    assert session.undo()["turn"] == "earlier"
    assert [(path.name, path.read_text()) for path in workspace.iterdir()] == [("z", "3\n")]


@pytest.mark.needs("git")
async def test_nor_does_a_damaged_copy_of_gits_index(session, workspace):
    shell(workspace, "git init -q; echo 1 > a; git add a")
    index = (workspace / ".git/index").read_bytes()
    await session.run("touch earlier", turn="earlier")
    await session.run("echo 2 > a; git add a", turn="last")
    damage(session, index)

    with pytest.raises(StorageError, match="state of git is damaged"):
        session.undo()
    assert paths(session.undo(".")["restored"]) == ["a"]
    assert paths(session.undo()["conflicts"]) == [".git"]
    assert session.undo()["turn"] == "earlier"


async def test_undo_takes_back_only_the_redo_that_was_cut_off(session, workspace, monkeypatch):
    """Applying a draft is a redo too."""
    await session.run("echo 1 > a", turn="earlier")
    before = everything_in(workspace)
    await session.run("touch b c", turn="last")
    session.undo()

    def fail_at_c(path, *arguments):
        if path.name == "c":
            raise OSError(errno.EIO, "Input/output error")
        replace_bytes(path, *arguments)

    monkeypatch.setattr(restoring, "replace_bytes", fail_at_c)
    with pytest.raises(StorageError, match="part of the way"):
        session.redo()
    assert (workspace / "b").exists()
    assert session.undo()["turn"] == "last"
    assert everything_in(workspace) == before
