"""Who works in a turn. The main agent and a sub-agent run one loop, and differ only in this."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sayso.client.drafts import Draft
from sayso.client.tools import ToolClient
from sayso.events import ToolCall
from sayso.loop.budget import Budget
from sayso.loop.inbox import Inbox
from sayso.loop.user import User
from sayso.models.base import Model
from sayso.protocol import Caller, Json, Mode, Rule
from sayso.settings import Settings

if TYPE_CHECKING:
    from sayso.loop.agent_tools import AgentTool
    from sayso.loop.turn import Turn

TurnWork = Callable[["Turn", str], Awaitable[str]]  # from a prompt to an answer


@dataclass(frozen=True)
class TurnCheck:
    """A command that must pass before the turn is done."""

    command: str
    by_user: bool  # they wrote it, so it needs no approval
    always: bool  # it runs even after a mere question


@dataclass(frozen=True)
class Role:
    """A prompt, a model and tools, and the limits that they work within."""

    system_prompt: str
    model: Callable[[], Model]  # called on first need
    agent_tools: tuple["AgentTool", ...]
    work: TurnWork  # the loop, which its sub-agents run too
    client: ToolClient
    caller: Caller  # how the server knows it. Its rules are added to the user's
    settings: Callable[[], Settings]  # as they are now: the mode may change in mid-turn
    set_mode: Callable[[Mode], None]
    budget: Budget
    user: User
    inbox: Inbox
    checks: tuple[TurnCheck, ...]
    gives_receipt: bool
    max_steps: int | None = None  # of its own, within the budget
    draft: Draft | None = None  # that its turns are recorded with
    one_question: asyncio.Lock = field(default_factory=asyncio.Lock)  # held while the user is asked
    one_apply: asyncio.Lock = field(default_factory=asyncio.Lock)  # while a draft's changes come in
    refused: list[ToolCall] = field(default_factory=list)  # its sub-agents add theirs
    allowed: dict[Rule, None] = field(default_factory=dict)  # the main conversation's
    answer_schema: Json | None = None  # what its answer must fit
