"""The two ways that a tool server lives: started by hand, or as an agent's child."""

import asyncio
import gc
import json
import os
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from fastapi import FastAPI

from sayso.http.identity import Address, leave_record, remove_record
from sayso.http.listening import http_server
from sayso.settings import Settings, load_settings
from sayso.settings.options import MODEL_KEYS
from sayso.workspace.workspace import Workspace

SHUTDOWN_SECONDS = 5
MAX_THREADS = 512  # with asyncio's own handful, a few slow calls would stall all the others


def without_model_keys(settings: Settings) -> Settings:
    applied = tuple(found for found in settings.applied if found.name not in MODEL_KEYS)
    return replace(settings, applied=applied)


@asynccontextmanager
async def lifespan(workspace: Workspace, address: Address | None) -> AsyncIterator[None]:
    """While it lasts, agents in this workspace are told of `address`."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_THREADS))
    if address:
        leave_record(workspace.settings, address)
    try:
        yield
    finally:
        if address:
            remove_record(workspace.settings, address)
        await workspace.close()


def serve_as_child(create_app: Callable[[Settings, str], FastAPI]) -> None:
    """Serve on the socket that the parent bound, until the parent is gone."""
    orders = json.loads(sys.stdin.readline())
    settings = load_settings(orders["folder"], trust_folder=orders["trusted"])
    settings = replace(settings, workspace=settings.folder / orders["workspace"])
    settings = replace(settings, max_mode=orders["max_mode"], keys_to_redact=orders["redact"])
    settings = replace(settings, mcp_config=orders["mcp_config"], **orders["sandbox"])
    listener = socket.socket(fileno=orders["socket"])
    listener.set_inheritable(False)
    if orders["draft"]:
        from sayso.drafts.entering import enter_draft

        settings = enter_draft(settings, Path(orders["draft"]))
    os.chdir(settings.workspace)  # for the relative paths in the user's own tools
    server = http_server(create_app(settings, orders["token"]), quiet=True)

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns when the pipe closes, after kill -9 too
        server.should_exit = True
        threading.Event().wait(SHUTDOWN_SECONDS)
        os._exit(1)  # a tool's thread is stuck

    threading.Thread(target=stop_with_parent, daemon=True).start()
    gc.freeze()  # what has been imported lives on, so no collection need look at it
    gc.enable()
    server.run(sockets=[listener])
