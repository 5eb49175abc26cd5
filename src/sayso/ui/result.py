"""The result object that `--output-format json` prints, and `POST /chat` answers."""

from sayso.events import TurnEnded
from sayso.protocol import Json


def result_object(ended: TurnEnded, conversation_id: str) -> Json:
    usage = dict(vars(ended.usage))
    return {
        "type": "result",
        "status": ended.status,
        "is_error": ended.status != "done",
        "result": ended.answer or ended.reason,
        "reason": ended.reason,
        "receipt": ended.receipt,
        "session_id": conversation_id,
        "num_turns": ended.steps,
        "total_cost_usd": usage.pop("cost_usd"),
        "usage": usage,
    }
