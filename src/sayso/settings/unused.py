"""What a user has set up that sayso does not follow, and the notices that name it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Unused:
    """Something in a user's set-up that sayso found, and does not follow."""

    kind: str  # such as "setting", "rule" or "hook"
    name: str
    place: Path | str
    reason: str


def notices_of(unused: Iterable[Unused]) -> list[str]:
    """One line for all that a file leaves unused for one reason."""
    names: dict[tuple[Path | str, str], list[str]] = {}
    for item in dict.fromkeys(unused):
        names.setdefault((item.place, item.reason), []).append(f"{item.name:.100}")
    return [
        f"Ignored in {'the workspace' if place == '.' else place}: {', '.join(listed)}. {reason}."
        for (place, reason), listed in names.items()
    ]
