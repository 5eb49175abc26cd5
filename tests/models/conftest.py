from contextlib import ExitStack

import pytest

from sayso.events import Notice, TextDelta, ThinkingDelta, UserMessage
from sayso.models.base import Request
from sayso.models.choose import choose_model
from sayso.models.wire import transport
from sayso.protocol import ToolSpec
from sayso.settings import load_settings
from support.providers import KEY
from support.serving import serving

STRINGS = {"pattern": {"type": "string"}, "limit": {"type": "integer"}}
TOOLS = (ToolSpec("Glob", "Find files.", {"type": "object", "properties": STRINGS}),)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_WAIT_SECONDS", 0.001)


@pytest.fixture
def start(home, monkeypatch):
    """Starts a provider's mock, and gives it a profile of its name in the user's config.toml."""
    with ExitStack() as servers:

        def start_one(kind):
            mock = kind()
            mock.url = servers.enter_context(serving(mock.app))
            monkeypatch.setenv("MOCK_KEY", KEY)
            with (home / "config.toml").open("a") as config:
                config.write(
                    f'[profiles.{mock.name or "plain"}]\nbase_url = "{mock.url}/v1"\n'
                    f'model = "{mock.model}"\nkey_variable = "MOCK_KEY"\n'
                )
            return mock

        yield start_one


class Asker:
    """A model as the settings choose it, and the events of its replies."""

    def __init__(self, model):
        self.model, self.events = model, []

    async def __call__(self, *messages, tools=TOOLS):
        request = Request("Be brief.", messages or [UserMessage("Go.")], tools, "conversation-1")
        try:
            await self.model.context_window()
            return await self.model.reply(request, self.events.append)
        finally:
            await self.model.disconnect()

    @property
    def shown(self):
        return "".join(event.text for event in self.events if isinstance(event, TextDelta))

    @property
    def thought(self):
        return "".join(event.text for event in self.events if isinstance(event, ThinkingDelta))

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]


@pytest.fixture
def asker(workspace):
    return lambda name=None, **flags: Asker(choose_model(load_settings(workspace, **flags), name))


@pytest.fixture
def ask(endpoint, asker):
    return asker()
