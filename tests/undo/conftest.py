import pytest

from sayso.undo import tree
from support.undoing import Session


@pytest.fixture
async def open_session(workspace):
    sessions = []

    def open_one(conversation="talk", folder=workspace):
        sessions.append(Session(folder, conversation))
        return sessions[-1]

    yield open_one
    for session in sessions:
        await session.close()


@pytest.fixture
def session(open_session):
    return open_session()


@pytest.fixture(params=["checking every file", "asking the watcher"])
def either_way(request, monkeypatch):
    if request.param == "asking the watcher":
        monkeypatch.setattr(tree, "WATCH_FROM_FILES", 0)
