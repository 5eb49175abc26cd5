import json
from typing import NamedTuple

import pytest

from sayso.events import CallStarted, TextDelta
from sayso.models.base import Endpoint
from sayso.models.guided.model import GuidedModel


class Turn(NamedTuple):
    calls: list
    answer: str

    @property
    def names(self):
        return [name for name, _ in self.calls]


@pytest.fixture
def small_model(endpoint):
    return GuidedModel(Endpoint(f"{endpoint.url}/v1", "small"))


@pytest.fixture
def script(endpoint):
    """A pair is a move, and a string is sent as it stands."""

    def as_text(answer):
        if isinstance(answer, tuple):
            return json.dumps({"name": answer[0], "arguments": answer[1]})
        return answer

    return lambda *answers: endpoint.script(*map(as_text, answers))


@pytest.fixture
def ask(endpoint, script, small_model, make_agent):
    """A turn in which the model gives exactly these answers, and then says "Done."."""

    async def turn(request, *answers, **settings):
        if settings or not turn.agent:
            turn.agent = make_agent(small_model, **{"mode": "auto"} | settings)
        script(*answers, ("reply", {"text": "Done."}))
        events = []
        ended = await turn.agent.run(request, events.append)
        assert ended.status == "done", ended.reason
        assert not endpoint.steps
        assert "".join(e.text for e in events if isinstance(e, TextDelta)).endswith(ended.answer)
        calls = [event.call for event in events if isinstance(event, CallStarted)]
        return Turn([(call.name, call.arguments) for call in calls], ended.answer)

    turn.agent = None
    return turn
