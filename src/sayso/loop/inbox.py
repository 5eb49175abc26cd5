"""The one way in for whatever reaches a conversation beside its prompts."""

from collections import deque
from dataclasses import dataclass, field

from sayso.events import UserMessage


@dataclass(frozen=True)
class Inbox:
    """What waits for the model's next step."""

    attachments: deque[UserMessage] = field(default_factory=deque)  # such as piped input
    typed: deque[str] = field(default_factory=deque)  # by the user, during a turn
