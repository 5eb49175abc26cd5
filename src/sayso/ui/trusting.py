"""Asks, once, whether a folder's own configuration may take effect."""

from sayso.settings import Settings, trust
from sayso.settings.withheld import skipped_notice, what_trust_allows
from sayso.ui.frontend import Frontend


async def offer_trust(settings: Settings, frontend: Frontend, command: str | None) -> bool:
    """Say whether the user has just trusted the folder. A command never stops to ask."""
    if command == "trust" or not (listed := what_trust_allows(settings)):
        return False
    if not command and frontend.can_ask:
        about = "\n  ".join(
            ["This folder's configuration can redirect traffic or run code:", *listed]
        )
        if await frontend.confirm("Trust it, until it changes?", about):
            trust.remember(settings)
            return True
    frontend.note(skipped_notice(settings))
    return False
