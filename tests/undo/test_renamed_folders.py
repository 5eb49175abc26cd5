import os
import shutil

import pytest

from sayso.conversation.log import Log, recent_logs
from sayso.events import UserMessage
from sayso.settings import load_settings
from support.undoing import everything_in, shell


def conversations_of(folder):
    return [log.id for log in recent_logs(load_settings(folder))]


@pytest.fixture
async def talk(session, workspace):
    """The id of a conversation whose one turn deleted `old`, and made `new`."""
    shell(workspace, "echo old > old")
    await session.run("rm old; echo new > new")
    log = Log.new(load_settings(workspace))
    log.append(UserMessage("Replace it"))
    log.close()
    return log.id


@pytest.mark.parametrize("first_opened", ["the renamed folder", "the new project"])
@pytest.mark.parametrize("name", ["renamed", "archive/renamed"])
async def test_history_follows_a_folder_and_never_reaches_a_new_one(
    session, open_session, workspace, talk, name, first_opened
):
    renamed = workspace.parent / name
    os.renames(workspace, renamed)
    shell(renamed, f"mkdir -p {workspace}; echo new > {workspace}/new")
    if first_opened == "the new project":
        assert session.undo() == {"turn": None}  # of a server that was running all along
        await open_session().run("touch fresh")

    assert conversations_of(renamed) == [talk]
    open_session(folder=renamed).undo()
    assert os.listdir(renamed) == ["old"]
    assert conversations_of(workspace) == []
    while open_session().undo()["turn"]:
        pass
    assert os.listdir(workspace) == ["new"]


async def test_two_folders_that_swap_names_keep_their_own(open_session, workspace, talk):
    (other := workspace.with_name("other")).mkdir()
    await open_session(folder=other).run("touch theirs")
    shell(workspace.parent, "mv project swap; mv other project; mv swap other")

    open_session(folder=workspace).undo()
    open_session(folder=other).undo()
    assert (os.listdir(workspace), os.listdir(other)) == ([], ["old"])
    assert conversations_of(other) == [talk]


async def test_a_new_clone_keeps_the_conversations_and_has_nothing_to_undo(
    open_session, workspace, talk
):
    shutil.rmtree(workspace)
    shell(workspace.parent, "mkdir project; echo new > project/new")
    cloned = everything_in(workspace)

    assert open_session().undo() == {"turn": None}
    assert (everything_in(workspace), conversations_of(workspace)) == (cloned, [talk])


async def test_a_copy_takes_nothing(open_session, workspace, talk):
    copy = shutil.copytree(workspace, workspace.with_name("copy"))
    assert (open_session(folder=copy).undo(), conversations_of(copy)) == ({"turn": None}, [])
    assert conversations_of(workspace) == [talk]
