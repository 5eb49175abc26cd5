"""`sayso trace`: a conversation as a timeline of prompts, model calls and tool calls."""

import json
import os
from argparse import Namespace
from functools import partial
from pathlib import Path

from sayso.conversation.log import WHOLE_ID, find_log, recent_logs
from sayso.protocol import SaysoError
from sayso.storage import private_folder
from sayso.ui.context import Context
from sayso.ui.trace.as_json import timeline_json
from sayso.ui.trace.evidence import add_evidence
from sayso.ui.trace.page import TracePage
from sayso.ui.trace.timeline import read_timeline


async def trace(context: Context, arguments: Namespace) -> int:
    wanted, target = arguments.id, arguments.html
    if target and not wanted and _is_id(context, target):  # as in `trace --html ID`
        wanted, target = target, ""
    log = find_log(context.settings, wanted)
    timeline = read_timeline(log)
    try:
        await add_evidence(timeline, context)
    except SaysoError as error:
        context.frontend.note(f"The deciding rules and commands' changes are left out. {error}")
    if target is None:
        context.frontend.say(json.dumps(timeline_json(timeline), indent=2, default=vars))
    elif target == "-":
        context.frontend.say(TracePage(timeline).draw())
    else:
        # The page holds the user's code, so by default it lies beside the log, as private as that.
        path = Path(target).expanduser() if target else log.path.with_suffix(".html")
        _write(path, TracePage(timeline).draw())
        context.frontend.say(str(path))
    return 0


def _write(path: Path, page: str) -> None:
    """In place, since the user may have named a link or a device, such as /dev/stdout."""
    private_folder(path.parent)
    with open(path, "wb", opener=partial(os.open, mode=0o600)) as file:
        file.write(page.encode())


def _is_id(context: Context, word: str) -> bool:
    """A whole id counts even if it is unknown, so that a mistyped one makes no file."""
    word = word.strip().lower()
    is_known = any(log.id.startswith(word) for log in recent_logs(context.settings))
    return is_known or bool(WHOLE_ID.fullmatch(word))
