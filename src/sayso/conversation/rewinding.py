"""What a log's rewinds leave of it. Nothing is removed from the log itself."""

from collections.abc import Iterable, Sequence

from sayso.events import (
    AssistantMessage,
    RewindCancelled,
    Rewound,
    Spent,
    Stored,
    TurnEnded,
    UserMessage,
)


def events_in_force(logged: Iterable[Stored]) -> list[Stored]:
    """The events that the conversation now consists of. A rewind that stands is among them."""
    events: list[Stored] = []
    before_rewinds: list[list[Stored]] = []  # those that can still be cancelled
    for event in logged:
        if isinstance(event, RewindCancelled):
            events = before_rewinds.pop() if before_rewinds else events
            continue
        if isinstance(event, Rewound):
            before_rewinds.append(events)
            events = list(events) if event.kept_turns is None else _cut(events, event.kept_turns)
        else:
            before_rewinds.clear()
        events.append(event)
    return events


def first_prompts(events: Sequence[Stored]) -> dict[int, UserMessage]:
    """The prompt that began each turn, by the number of turns before it."""
    prompts: dict[int, UserMessage] = {}
    turns = 0
    for event in events:
        if isinstance(event, TurnEnded):
            turns += 1
        elif isinstance(event, UserMessage) and not event.label:
            prompts.setdefault(turns, event)
    return prompts


def _cut(events: list[Stored], kept_turns: int) -> list[Stored]:
    starts = [0, *(at + 1 for at, event in enumerate(events) if isinstance(event, TurnEnded))]
    start = starts[min(kept_turns, len(starts) - 1)]
    kept, is_first_turn = events[:start], True
    for event in events[start:]:
        match event:
            case AssistantMessage() | Spent():  # it was paid for, and counts towards a cost limit
                kept.append(Spent(event.usage, "rewound"))
            case UserMessage(label="reverted") if is_first_turn:  # of a turn that is kept
                kept.append(event)
            case TurnEnded():
                is_first_turn = False
    return kept
