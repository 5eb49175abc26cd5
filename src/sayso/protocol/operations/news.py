"""What has happened on the server while no call was running."""

from dataclasses import dataclass
from typing import TypedDict

from sayso.protocol.operations.base import Operation


class UserNews(TypedDict):
    text: str
    more_may_come: bool  # a background job is still running


@dataclass(frozen=True)
class TakeNews(Operation[UserNews]):
    """What the user has not heard yet. The model's news comes with its results and prompts."""

    route = "news"
