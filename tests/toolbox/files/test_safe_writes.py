import errno
import os
import subprocess
import sys

import pytest

from sayso.filesystem.atomic import replace_bytes
from sayso.settings import load_settings
from sayso.toolbox.files import editing
from sayso.workspace.call import Call, ToolError
from sayso.workspace.workspace import Workspace
from support.scripts import ScriptedModel, call, calls, says

READ = {"file_path": "f"}
WRITE = {"file_path": "f", "content": "agent"}


def change(old, new, name="f"):
    return {"file_path": name, "old_string": old, "new_string": new}


@pytest.fixture
def file(workspace):
    (workspace / "f").write_text("a b")
    return workspace / "f"


def test_links_and_mode_stay_and_the_target_changes(server, workspace, file):
    file.chmod(0o755)
    (workspace / "soft").symlink_to("f")
    server.call("Edit", change("a", "longer", "soft"))
    (workspace / "hard").hardlink_to(file)
    server.call("Edit", change("b", "and longer", "hard"))
    assert file.read_text() == "longer and longer"
    server.call("Edit", change("longer and ", ""))
    assert (workspace / "hard").read_text() == "longer"
    assert (workspace / "soft").is_symlink()
    assert file.stat().st_mode & 0o7777 == 0o755
    assert sorted(os.listdir(workspace)) == ["f", "hard", "soft"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_stays(server, file):
    os.chown(file, 4321, 4322)
    server.call("Write", WRITE)
    assert (file.read_text(), file.stat().st_uid, file.stat().st_gid) == ("agent", 4321, 4322)


def test_a_new_file_gets_the_usual_mode(server, workspace, file):
    server.call("Write", {"file_path": "new", "content": ""})
    assert (workspace / "new").stat().st_mode == file.stat().st_mode


def test_a_read_only_file_is_left_alone(server, file):
    file.chmod(0o444)
    assert "read-only" in server.call("Write", WRITE)["error"]
    assert file.read_text() == "a b"


def test_edits_in_one_reply_all_land_in_their_order(make_agent, file):
    steps = [("a", "1"), ("b", "2"), ("1 2", "1 2 3"), ("3", "3 4")]
    model = ScriptedModel(calls(*(call("Edit", **change(*step)) for step in steps)), says("Done."))
    make_agent(model, mode="auto").chat("Count")
    assert file.read_text() == "1 2 3 4"


def test_a_save_since_the_read_is_kept_and_one_reread_is_enough(server, file):
    server.call("Read", READ, conversation="one")
    file.write_text("a b user")
    assert "Read it again" in server.call("Write", WRITE, conversation="one")["error"]
    assert "Read it again" in server.call("Edit", change("a", "1"), conversation="one")["error"]
    assert file.read_text() == "a b user"
    server.call("Read", READ | {"limit": 1}, conversation="one")
    server.call("Edit", change("a", "1"), conversation="one")
    server.call("Edit", change("b", "2"), conversation="one")
    assert file.read_text() == "1 2 user"


def test_each_conversation_has_its_own_view(server, file):
    server.call("Edit", change("a", "1"), conversation="one")
    server.call("Edit", change("b", "2"), conversation="two")
    assert "Read it again" in server.call("Write", WRITE, conversation="one")["error"]
    assert file.read_text() == "1 2"


def test_a_caller_with_no_conversation_is_held_only_to_what_it_read(server, file):
    server.call("Write", WRITE)
    file.write_text("a b")
    assert "error" not in server.call("Edit", change("a", "1"))
    server.call("Read", READ)
    file.write_text("user")
    assert "Read it again" in server.call("Write", WRITE)["error"]


def test_a_file_that_was_saved_unchanged_or_removed_can_be_written(server, file):
    server.call("Read", READ)
    file.write_text("a b")
    assert "error" not in server.call("Write", WRITE)
    file.unlink()
    assert server.call("Write", WRITE)["created"]


def test_a_save_during_the_approval_is_kept(server, file):
    ticket = server.post("Write", WRITE).json()["ticket"]
    file.write_text("user")
    response = server.post("Write", WRITE, headers={"Sayso-Ticket": ticket})
    assert response.status_code == 409
    assert "Read it again" in response.text
    assert file.read_text() == "user"


@pytest.mark.parametrize("name", ["f", "new"])
def test_a_save_just_before_the_write_is_kept(workspace, file, name):
    proposal = editing.write(Call(Workspace(load_settings(workspace))), name, "agent")
    (workspace / name).write_text("user")
    with pytest.raises(ToolError, match="Read it again"):
        proposal.apply()
    assert (workspace / name).read_text() == "user"


def test_a_file_that_cannot_be_renamed_over_is_written_in_place(workspace, file, monkeypatch):
    def refuse(source, target):
        raise OSError(errno.EBUSY, "Device or resource busy")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", refuse)
        replace_bytes(file, b"new")
    assert (os.listdir(workspace), file.read_text()) == (["f"], "new")


def test_a_full_disk_is_named_and_costs_nothing(server, workspace, file, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert "disk is full" in server.call("Write", WRITE)["error"]
    assert (os.listdir(workspace), file.read_text()) == (["f"], "a b")


@pytest.mark.parametrize("names", [["f"], ["f", "hard"]])
def test_a_write_that_runs_out_of_room_halfway_leaves_the_old_file(workspace, file, names):
    for name in names[1:]:
        (workspace / name).hardlink_to(file)
    script = (
        "import pathlib, resource; from sayso.filesystem.atomic import replace_bytes;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
        "replace_bytes(pathlib.Path('f'), b'x' * 200)"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=workspace, capture_output=True)
    assert b"File too large" in run.stderr
    assert (sorted(os.listdir(workspace)), file.read_text()) == (names, "a b")
