"""Puts into words what a folder's configuration may do only once it is trusted."""

from sayso.settings.options import SECRET_VARIABLES, Settings, SettingValue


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
    if found.name == "command_variables":  # a value may be a password
        return f"{found.source}: {', '.join(found.value)}"
    is_list = isinstance(found.value, tuple)
    return f"{found.source}: {', '.join(map(str, found.value)) if is_list else found.value}"


def skipped_notice(settings: Settings) -> str:
    """Empty if nothing waits for trust."""
    listed = what_trust_allows(settings)
    skipped = "; ".join(line.partition(": ")[0] for line in listed)
    return skipped and f"Skipped, since this folder is not trusted: {skipped}. See `sayso trust`."


def log_notices(settings: Settings) -> None:
    """For a program with no front end to show them, such as uvicorn or a user's own."""
    import logging

    for notice in filter(None, [*settings.notices, skipped_notice(settings)]):
        logging.getLogger("sayso").warning("%s", notice)
