"""What each stored format holds still opens."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sayso.conversation.log import Log
from sayso.conversation.rewinding import events_in_force
from sayso.events import Rewound, TurnEnded, UserMessage
from sayso.settings.moved_folders import RECORD, FolderRecord
from support.paths import FIXTURES
from support.undoing import git, paths, shell


def load_fixture(session, version=1, then=""):
    fixture = FIXTURES / f"checkpoints-{version}"
    shutil.copytree(fixture, session.checkpoints.database.parent)
    with closing(sqlite3.connect(session.checkpoints.database)) as database:
        database.executescript((fixture / "store.sql").read_text() + then)


async def test_a_store_of_format_1_still_opens(session, workspace, server):
    load_fixture(session)
    shell(workspace, "echo new > a; chmod 644 a")
    session.undo()
    assert (workspace / "a").read_text() == "old\n"
    [reminder] = server.ask("briefing", session.caller(), prompt="", first=False)["context"]
    assert reminder["text"].startswith("The user redid")


async def test_a_store_from_a_newer_sayso_is_refused(session):
    load_fixture(session, then="PRAGMA user_version = 3;")
    with pytest.raises(OSError, match="Upgrade sayso"):
        session.undo()


async def test_the_snapshot_and_open_call_of_format_1_are_carried_over(session, workspace):
    dead_command = '["gone","talk","cut off",0,{}]'
    load_fixture(session, then=f"INSERT INTO calls VALUES ('gone', '{dead_command}');")
    report = session.undo()
    assert (report["turn"], (workspace / "a").read_text()) == ("cut off", "new\n")
    await session.run("rm a")
    assert paths(session.undo()["restored"]) == ["a"]


@pytest.mark.needs("git")
async def test_a_store_of_format_2_opens_with_its_journal_its_move_and_its_tag(session, workspace):
    load_fixture(session, version=2)
    dates = "GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000'"
    shell(workspace, f"git init -qb main; {dates} git commit -q --allow-empty -m one; git tag v1")
    shell(workspace, "umask 022; echo old > a; echo new > z; echo moved > c")

    assert [paths(session.undo()["restored"]) for _ in range(2)] == [["a", "z"], ["b", "c"]]
    assert git(workspace, "tag; cat a b z") == "old\nmoved\nold\n"


def test_a_log_with_rewinds_and_a_folders_record_open(tmp_path):
    events = events_in_force(Log(FIXTURES / "rewound-1.jsonl").events())
    assert events == [UserMessage("one"), TurnEnded("done"), Rewound(1, ("two",))]
    shutil.copy(FIXTURES / "folder-1.json", tmp_path / RECORD)
    assert FolderRecord.read(tmp_path) == (
        Path("/home/you/project"),
        (1234, 1798208969601684700),
        [],
    )
