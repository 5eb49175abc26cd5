"""The result object that `--output-format json` prints, and `POST /chat` answers."""

from sayso.events import Limit, TurnEnded
from sayso.protocol import Json

# By the names that Claude Code gives them.
SUBTYPES: dict[Limit, str] = {
    "": "error_during_execution",
    "steps": "error_max_turns",
    "cost": "error_max_budget_usd",
    "answer_format": "error_max_structured_output_retries",
}


def result_object(ended: TurnEnded, conversation_id: str) -> Json:
    usage = dict(vars(ended.usage))
    is_error = ended.status != "done"
    return {
        "type": "result",
        "subtype": SUBTYPES[ended.limit] if is_error else "success",
        "status": ended.status,
        "is_error": is_error,
        "result": ended.answer or ended.reason,
        "reason": ended.reason,
        "errors": [ended.reason] if is_error else [],
        "receipt": ended.receipt,
        "changed_files": None if ended.status == "interrupted" else ended.changed,
        "permission_denials": [
            {"tool_name": call.name, "tool_use_id": call.id, "tool_input": call.arguments}
            for call in ended.refused
        ],
        "draft_id": ended.draft or None,
        "session_id": conversation_id,
        "num_turns": ended.steps,
        "duration_ms": ended.duration_ms,
        "duration_api_ms": ended.model_ms,
        "total_cost_usd": usage.pop("cost_usd"),
        "usage": usage,
    }
