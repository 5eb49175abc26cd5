"""Asks, once, whether a folder's own configuration may take effect."""

from sayso.settings import Settings, trust
from sayso.settings.options import SECRET_VARIABLES
from sayso.ui.frontend import Frontend


def what_trust_allows(settings: Settings) -> list[str]:
    values = [
        found.source
        if found.source.startswith(SECRET_VARIABLES)
        else f"{found.source}: {found.value}"
        for found in settings.withheld
    ]
    return values + [f"the code that {path} runs" for path in trust.runnable_files(settings.folder)]


async def offer_trust(settings: Settings, frontend: Frontend, may_ask: bool) -> bool:
    """Say whether the user has just trusted the folder."""
    if settings.trusted or not (listed := what_trust_allows(settings)):
        return False
    if may_ask and frontend.can_ask:
        about = "\n  ".join(
            ["This folder's configuration can redirect traffic or run code:", *listed]
        )
        if await frontend.confirm("Trust it, until it changes?", about):
            trust.remember(settings)
            return True
    frontend.note(skipped_notice(settings))
    return False


def skipped_notice(settings: Settings) -> str:
    """Empty if nothing waits for trust."""
    listed = [] if settings.trusted else what_trust_allows(settings)
    skipped = "; ".join(line.partition(": ")[0] for line in listed)
    return skipped and f"Skipped, since this folder is not trusted: {skipped}. See `sayso trust`."
