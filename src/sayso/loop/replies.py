"""Gets the model's next reply into the conversation."""

from dataclasses import replace

from sayso.conversation.compaction import Compactor
from sayso.conversation.conversation import Conversation
from sayso.conversation.tokens import tokens_in
from sayso.events import AssistantMessage, Event, Notice, PromptDropped, TextDelta
from sayso.loop import arithmetic
from sayso.loop.call_names import with_kind
from sayso.loop.turn import Turn
from sayso.models.base import ContextOverflow
from sayso.protocol.operations.changes import GatherEvidence, changed_paths
from sayso.protocol.operations.turns import RunCompactionHooks, Trigger


class Replies:
    """Asks the role's model, within its window and the turn's budget."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        role = turn.role
        self.compactor = Compactor(
            role.model(),
            turn.conversation,
            turn.emit,
            role.budget.check_cost,
            self._changed_files,
            self._hooks_agree,
        )

    async def next(self) -> AssistantMessage:
        turn = self._turn
        value = "" if turn.role.answer_schema else arithmetic.lone_value(turn.conversation)

        def show(event: Event) -> None:
            # While the answer may yet be a bare value, the model's words for it are held back.
            if not (value and isinstance(event, TextDelta)):
                turn.emit(event)

        try:
            reply = await self.compactor.reply(show)
        except ContextOverflow as overflow:
            if not _is_mostly_prompt(turn.conversation):
                raise
            turn.emit(PromptDropped())  # or every later turn would carry it, and fail too
            raise ContextOverflow(
                f"{overflow} The prompt was left out of the conversation."
            ) from None
        if value:
            reply = arithmetic.shortened(reply, value)
            turn.emit(TextDelta(reply.text))
        reply = replace(reply, calls=tuple(with_kind(call, turn) for call in reply.calls))
        turn.emit(reply)
        return reply

    async def _hooks_agree(self, trigger: Trigger, focus: str) -> bool:
        turn = self._turn
        said = await turn.client.ask_if_offered(RunCompactionHooks(trigger, focus), turn.caller)
        if said and said["notice"]:
            turn.emit(Notice(said["notice"]))
        if said and said["objection"]:
            turn.emit(Notice(f"A PreCompact hook stops the summary: {said['objection']}"))
        return not (said and said["objection"])

    async def _changed_files(self) -> list[str]:
        turn = self._turn
        request = GatherEvidence(turn.caller.conversation)  # as in a receipt, it names no caches
        changes = await turn.client.ask_if_offered(request, turn.caller)
        return changed_paths(changes) if changes else []


def _is_mostly_prompt(conversation: Conversation) -> bool:
    prompt_tokens = sum(map(tokens_in, conversation.unanswered))
    return 2 * prompt_tokens > min(conversation.tokens, conversation.window or conversation.tokens)
