import subprocess

import pytest

from sayso.protocol import Caller
from support.drafting import draft_server


@pytest.fixture(params=["overlay", pytest.param("copy", marks=pytest.mark.slow)])
def kind(request, monkeypatch):
    monkeypatch.setenv("SAYSO_DRAFTS", request.param)
    return request.param


@pytest.fixture
def open_draft(workspace):
    return lambda draft=None, **flags: draft_server(workspace, draft, **flags)


@pytest.fixture
def apply(server):
    def run(draft, *paths, caller=None, **fields):
        caller = caller or Caller(mode="auto")
        return server.ask("draft_apply", caller, draft=draft.id, paths=paths, **fields)

    return run


@pytest.fixture
def git(workspace):
    def run(*words):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
        command = ["git", *identity, *words]
        done = subprocess.run(command, cwd=workspace, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    return run
