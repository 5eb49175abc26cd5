"""`sayso models`: the models that the endpoint offers."""

from argparse import Namespace

from sayso.models.base import ListedModel
from sayso.models.choose import choose_model
from sayso.ui.context import Context


async def models(context: Context, arguments: Namespace) -> int:
    # In the REPL, /model may have switched it.
    agent = context.agent if context.has_agent else None
    model = agent.model if agent else choose_model(context.settings, must_be_named=False)
    try:
        listed = await model.others()
    finally:
        await model.disconnect()
    listed = [found for found in listed if (arguments.word or "").lower() in found.name.lower()]
    if arguments.json:
        context.frontend.say_json([found._asdict() for found in listed])
        return 0
    width = max((len(found.name) for found in listed), default=0)
    head = f"  {'Model':<{width}}  {'Window':>9}  USD for 1M tokens in, out"
    rows = [_row(found, width, found.name == model.name) for found in listed]
    context.frontend.say("\n".join([head, *rows]) if rows else "The endpoint lists no such model.")
    return 0


def _row(model: ListedModel, width: int, is_current: bool) -> str:
    window = f"{model.window:,}" if model.window else "-"
    price = ", ".join(f"{round(usd, 4):g}" for usd in model.prices) if model.prices else "-"
    retires = f"  (retires {model.retires})" if model.retires else ""
    return f"{'*' if is_current else ' '} {model.name:<{width}}  {window:>9}  {price}{retires}"
