"""Where the agent keeps conversations and plans: apart, for each workspace that it reaches."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from sayso.http.identity import FORMAT, stored_workspace_id
from sayso.settings import Settings
from sayso.settings.moved_folders import follow_at_start
from sayso.storage import read_document, write_document

ASK_SECONDS = 3


def agent_state(settings: Settings) -> Path:
    if settings.workspace != settings.folder:  # whose state was followed as the settings loaded
        follow_at_start(settings.state, settings.workspace)
    if not settings.server_url:
        return settings.workspace_state
    return _state_for(settings.server_url, settings.workspace_state)


@cache
def _state_for(url: str, local: Path) -> Path:
    """The address cannot tell: tomorrow the same tunnel's port may lead to another machine."""
    last_met = read_document(local / "servers.json", FORMAT)
    workspace_id = _id_served_at(url) or last_met.get(url, url)
    if workspace_id != last_met.get(url, url):
        write_document(local / "servers.json", FORMAT, last_met | {url: workspace_id})
    if workspace_id == stored_workspace_id(local):
        return local
    return local / "remote" / hashlib.sha256(ascii(workspace_id).encode()).hexdigest()[:16]


def _id_served_at(url: str) -> str:
    """Empty if the server is down, or is not sayso's."""
    import httpx

    secure = url.startswith("https:")
    with suppress(httpx.HTTPError, OSError, ValueError, LookupError, TypeError):
        answer = httpx.get(
            f"{url}/identity?challenge=", trust_env=secure, verify=secure, timeout=ASK_SECONDS
        )
        return str(answer.json()["workspace_id"])
    return ""
