"""Asks, once, whether a folder's own configuration may take effect."""

from sayso.settings import Settings, trust
from sayso.settings.options import SECRET_VARIABLES, SettingValue
from sayso.ui.frontend import Frontend


def what_trust_allows(settings: Settings) -> list[str]:
    """What waits for a yes. In the home folder, the user's own settings are in force already."""
    values = [found for found in settings.withheld if found not in settings.applied]
    files = [
        f"the code that {path} runs" for path in settings.withheld_files if path.suffix != ".md"
    ]
    if commands := [f"/{path.stem}" for path in settings.withheld_files if path.suffix == ".md"]:
        files.append(f"the allowed-tools of commands: {', '.join(commands)}")
    return [*map(_described, values), *files]


def _described(found: SettingValue) -> str:
    if found.source.startswith(SECRET_VARIABLES):
        return found.source
    is_list = isinstance(found.value, tuple)
    return f"{found.source}: {', '.join(map(str, found.value)) if is_list else found.value}"


async def offer_trust(settings: Settings, frontend: Frontend, may_ask: bool) -> bool:
    """Say whether the user has just trusted the folder."""
    if not (listed := what_trust_allows(settings)):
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
    listed = what_trust_allows(settings)
    skipped = "; ".join(line.partition(": ")[0] for line in listed)
    return skipped and f"Skipped, since this folder is not trusted: {skipped}. See `sayso trust`."
