"""Holds the model to `--json-schema`: its last message must be JSON that fits."""

import re
from typing import Any

from sayso.events import Notice, UserMessage
from sayso.loop.guards import Blocked
from sayso.loop.turn import Turn
from sayso.protocol import Json, as_json
from sayso.settings.schemas import schema_faults, strict_json

MAX_TRIES = 3
FENCED = re.compile(
    r"^```(?:json)?[ \t\r]*\n(.*)\n```\s*\Z", re.DOTALL | re.MULTILINE | re.IGNORECASE
)


def format_request(schema: Json) -> str:
    return (
        "Use tools as you need. A program reads your last message, so make it one JSON value and "
        f"nothing else. It must fit this JSON Schema:\n{as_json(schema)}"
    )


def structured(answer: str) -> Any:
    """The JSON in an answer. Models often put a fence around it."""
    fenced = FENCED.search(answer)
    return strict_json(fenced[1] if fenced else answer)


class AnswerFormat:
    """Counts one turn's tries."""

    def __init__(self, turn: Turn) -> None:
        self._turn, self._tries = turn, 0

    def accepts(self, answer: str) -> bool:
        """If not, the model is told why, and must answer again."""
        if (schema := self._turn.role.answer_schema) is None:
            return True
        try:
            faults = "; ".join(schema_faults(schema, structured(answer)))
        except (ValueError, RecursionError) as error:
            faults = f"It is not JSON: {error}"
        if not faults:
            return True
        self._tries += 1
        if self._tries == MAX_TRIES:
            reason = f"The answer does not fit --json-schema, after {MAX_TRIES} tries. {faults}"
            raise Blocked(reason, limit="answer_format")
        self._turn.emit(
            Notice(f"The answer does not fit the schema, so it is asked again. {faults}")
        )
        again = f"That answer does not fit. {faults}\n{format_request(schema)}"
        self._turn.emit(UserMessage(again, "check"))
        return False
