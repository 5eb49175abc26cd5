"""A conversation: its log, and the state that a fold over the log gives."""

from collections.abc import Iterable

from sayso.conversation.essentials import Essentials
from sayso.conversation.log import Damaged, Log
from sayso.conversation.rewinding import events_in_force
from sayso.conversation.tokens import tokens_in, trimmed
from sayso.events import (
    ApprovalAnswered,
    ApprovalAsked,
    AssistantMessage,
    CallStarted,
    Compacted,
    Message,
    Prefix,
    PromptDropped,
    Rewound,
    Spent,
    Stored,
    ToolCall,
    ToolResult,
    TurnEnded,
    Usage,
    UserMessage,
)
from sayso.protocol import Rule
from sayso.protocol.labels import Label
from sayso.protocol.result_fields import RECALLED, REMEMBERED

STANDING_LABELS = ("environment", "instructions", "skills")


def label_of(message: Message) -> Label | None:
    """None for the model's messages, and for results."""
    return message.label if isinstance(message, UserMessage) else None


def is_standing(message: Message) -> bool:
    """Whether it outlasts a summary, as the project's instructions must."""
    return label_of(message) in STANDING_LABELS


def holds_memory(message: Message) -> bool:
    if isinstance(message, ToolResult):
        return REMEMBERED in message.result or RECALLED in message.result
    return label_of(message) == "memory"


OUTCOME_UNKNOWN = "The outcome is unknown: it may have run. Check before you repeat it."


class Conversation:
    """What has been said so far. It changes only through `record`, so a log rebuilds it."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.id = log.id
        self.prefix: Prefix | None = None
        self.messages: list[Message] = []  # as the model is to see them
        self.summarised: list[Message] = []  # those of memory that a summary has replaced
        self.requests: list[UserMessage] = []  # what the user has typed in the open turn
        self.last_model = self.last_mode = ""  # of the last prompt that a model got
        self.draft = ""  # the one that its last prompt was worked on in
        self.turns = 0  # that have ended
        self.was_cut_off = False  # whether sayso had died in the last turn, when this was opened
        self.briefed = False  # whether the model still has the project's instructions
        self.usage = Usage()
        self.known_cost_usd = 0.0  # leaves out replies whose price is unknown
        self.warnings: list[str] = []  # from reading the log, and not yet shown
        self.unanswered: list[UserMessage] = []  # the open turn's, since the model last replied
        self.essentials = Essentials()
        self.window: int | None = None  # of the model that was last asked
        self.allowed: dict[Rule, None] = {}  # by the user, for as long as this goes on
        self._asked: ApprovalAsked | None = None
        self._estimated_tokens = self._reported_tokens = 0
        self._calls: tuple[ToolCall, ...] = ()  # of the last reply, until all have results
        self._started: set[str] = set()
        self._results: dict[str, ToolResult] = {}

    @classmethod
    def resume(cls, log: Log) -> "Conversation":
        if log.path.exists():
            log.require_readable()
        log.claim()
        conversation = cls(log)
        try:
            for event in events_in_force(log.events()):
                conversation._fold(event)
            conversation._close_open_turn()
        except OSError:
            log.close()
            raise
        return conversation

    @classmethod
    def copy(cls, events: Iterable[Stored], log: Log) -> "Conversation":
        conversation = cls(log)
        for event in (e for e in events_in_force(events) if not isinstance(e, Rewound)):
            if isinstance(event, Damaged):
                conversation._fold(event)  # its warning is shown, and the copy is whole
            else:
                conversation.record(event)
        conversation._close_open_turn()
        return conversation

    @property
    def tokens(self) -> int:
        """How full the window is. A server that truncates in silence reports too few."""
        return max(self._estimated_tokens, self._reported_tokens)

    @property
    def tool_names(self) -> list[str]:
        return [tool.name for tool in self.prefix.tools] if self.prefix else []

    def is_in_force(self, message: UserMessage) -> bool:
        """Whether it is standing, and the very last that the model was told of its kind."""
        same_kind = (m for m in reversed(self.messages) if label_of(m) == message.label)
        return is_standing(message) and next(same_kind, None) == message

    def record(self, event: Stored) -> None:
        self.log.append(event)
        self._fold(event)

    def missing_results(self, why: str) -> list[ToolResult]:
        """A result for each call that will now never get its own. No call is run again."""
        unknown = f"{why} {OUTCOME_UNKNOWN}"
        return [
            ToolResult(call.id, call.name, {"error": unknown}, "unknown")
            if call.id in self._started
            else ToolResult(call.id, call.name, {"error": f"{why} It did not run."}, "not_run")
            for call in self._calls
            if call.id not in self._results
        ]

    def _close_open_turn(self) -> None:
        for result in self.missing_results("sayso was stopped."):
            self.record(result)
        if self.requests:
            self.was_cut_off = True
            self.record(TurnEnded("interrupted", reason="sayso stopped during this turn."))

    def _fold(self, event: Stored) -> None:
        self.essentials.take(event)
        match event:
            case Prefix():
                self._estimated_tokens -= tokens_in(self.prefix) if self.prefix else 0
                self.prefix = event
                self._estimated_tokens += tokens_in(event)
            case UserMessage():
                self._add(event)
                if not is_standing(event):
                    self.unanswered.append(event)
                if not event.label:
                    self.requests.append(event)
                    self.draft = event.draft
                if event.mode:
                    self.last_model, self.last_mode = event.model, event.mode
            case AssistantMessage():
                self._add(event)
                self._spend(event.usage)
                self._reported_tokens = event.usage.input_tokens + event.usage.output_tokens
                self._calls, self.unanswered = event.calls, []
                self.briefed = self.briefed or bool(event.model)
            case CallStarted():
                self._started.add(event.call.id)
            case ApprovalAsked():  # it cannot run until the user says yes
                self._started.discard(event.call.id)
                self._asked = event
            case ApprovalAnswered() if event.answer.approves:
                self._started.add(event.call_id)
                if event.answer.choice == "conversation" and self._asked:
                    self.allowed.update(dict.fromkeys(self._asked.approval.conversation_rules))
            case ToolResult():
                self._results[event.call_id] = event
                if all(call.id in self._results for call in self._calls):
                    self._settle()
            case Compacted():
                self._compact(event)
            case PromptDropped():
                dropped = set(map(id, self.unanswered))
                self._set_messages([m for m in self.messages if id(m) not in dropped])
            case Rewound() if event.kept_turns is not None:
                self.briefed = False  # a subfolder's instructions may have gone with those turns
            case Spent():
                self._spend(event.usage)
            case TurnEnded():
                self.turns += 1
                self.requests, self.unanswered = [], []
            case Damaged():
                self.warnings.append(event.text)

    def _add(self, message: Message) -> None:
        if self._calls and not isinstance(message, ToolResult):  # a damaged line held a result
            lost = self.missing_results("Its result was lost.")
            self._results |= {result.call_id: result for result in lost}
            self._settle()
        self.messages.append(message)
        self._estimated_tokens += (tokens := tokens_in(message))
        self._reported_tokens += tokens

    def _settle(self) -> None:
        """Results are logged as they finish, and shown to the model in the order of the calls."""
        for call in self._calls:
            self._add(self._results[call.id])
        self._calls, self._started, self._results = (), set(), {}

    def _spend(self, usage: Usage) -> None:
        self.usage += usage
        self.known_cost_usd += usage.cost_usd or 0

    def _compact(self, event: Compacted) -> None:
        old, recent = self.messages[: event.count], self.messages[event.count :]
        if event.summary:
            requests = [m for m in old if any(m is request for request in self.requests)]
            latest = {label_of(m): m for m in old if is_standing(m)}.values()
            summary = UserMessage(f"{event.summary}\n\n{event.kept}".rstrip(), "summary")
            self._set_messages([*latest, summary, *requests, *recent])
            self.summarised += filter(holds_memory, old)
            self.briefed = False
        else:
            self._set_messages([*map(trimmed, old), *recent])

    def _set_messages(self, messages: list[Message]) -> None:
        self.messages = messages
        parts = [self.prefix, *self.messages]
        self._estimated_tokens = sum(tokens_in(part) for part in parts if part)
        self._reported_tokens = 0
