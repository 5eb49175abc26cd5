"""A real draft server beside the real folder's, for tests to drive as curl would."""

import os
import stat
from contextlib import contextmanager

import httpx

from sayso.client.drafts import Draft
from sayso.client.launcher import ToolServer
from sayso.protocol.builtin_calls import command_output
from sayso.settings import load_settings
from support.serving import Server


@contextmanager
def draft_server(workspace, draft=None, **flags):
    """Its `id` is the draft's, and its `sh` runs a command in it."""
    settings = load_settings(workspace, **flags)
    draft = draft or Draft.new(settings)
    child = ToolServer(settings, draft=draft)
    headers = {"Authorization": f"Bearer {child.address.token}"}
    url = child.address.url
    try:
        with httpx.Client(
            base_url=url, headers=headers, timeout=60, trust_env=False, verify=False
        ) as http:
            server = Server(url, http, settings)
            server.draft, server.id = draft, draft.id
            server.sh = lambda command, mode="full": _run(server, command, mode)
            yield server
    finally:
        child.close()
        child.wait()


def _run(server, command, mode):
    result = server.call("Bash", {"command": command}, mode=mode)
    assert result["exit_code"] == 0, result
    return command_output(result)


def tree_of(folder):
    """Each path's mode, with its bytes or its link's target."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (os.path.join(parent, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            contents = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    contents = file.read()
            found[os.path.relpath(path, folder)] = mode, contents
    return found
