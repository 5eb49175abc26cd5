"""Commands that build and search the code index."""

from argparse import Namespace
from textwrap import indent

from sayso.events import Waiting
from sayso.protocol import SaysoError
from sayso.protocol.builtin_calls import SEARCH_CODE
from sayso.protocol.operations.status import StepIndex
from sayso.protocol.searches import MAX_RESULTS, reference_question
from sayso.ui.context import Context
from sayso.ui.text import counted

USUAL_RESULTS = 10


async def index(context: Context, arguments: Namespace) -> int:
    files = await _bring_up_to_date(context, arguments.rebuild)
    if arguments.json:
        context.frontend.say_json({"files": files})
    else:
        context.frontend.say(f"The index is up to date with {counted(files, 'file')}.")
    return 0


async def search(context: Context, arguments: Namespace) -> int:
    await _bring_up_to_date(context)
    query = " ".join(arguments.query)
    is_reference = bool(reference_question(query))
    usual_limit = MAX_RESULTS if is_reference else USUAL_RESULTS
    wanted = {"query": query, "limit": usual_limit if arguments.limit is None else arguments.limit}
    if arguments.path:  # from where the user stands, which may be a subfolder
        here = context.settings.folder / arguments.path
        wanted["path"] = str(here) if here.exists() else arguments.path
    result = await context.agent.client.call_unattended(SEARCH_CODE, wanted, context.caller)
    if "error" in result:
        raise SaysoError(result["error"])
    for hit in result["results"]:
        if arguments.json:
            context.frontend.say_json(hit)
        elif is_reference:
            context.frontend.say("{path}:{line}  {symbol}  {text}".format_map(hit))
        else:
            context.frontend.say(f"{hit['path']}:{hit['line']}  {hit['symbol']}".rstrip())
            context.frontend.say(indent(hit["text"], "    ") + "\n")
    if not result["results"]:
        context.frontend.note("Nothing matches.")
    if "note" in result:
        context.frontend.note(result["note"])
    return 0


async def _bring_up_to_date(context: Context, rebuild: bool = False) -> int:
    """Give the number of files. The bar shows only where there is more than a moment's work."""
    progress = await context.ask_server(StepIndex(rebuild=rebuild))
    while progress["waiting"]:
        progress = await context.ask_server(StepIndex(first=False))
        files = progress["files"]
        context.frontend.show(Waiting("Indexing", files - progress["waiting"], files))
    return progress["files"]
