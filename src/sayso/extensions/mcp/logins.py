"""The stored OAuth login to one MCP server. It lies in the state folder, which is secret."""

import hashlib

from sayso.protocol import Json
from sayso.storage import read_document, write_document
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

FORMAT = 1
SECRET_FIELDS = (
    ("tokens", "access_token"),
    ("tokens", "refresh_token"),
    ("client", "client_secret"),
)


class StoredLogin:
    """Kept by URL, so a project cannot get a token by giving its own server the same name."""

    def __init__(self, workspace: Workspace, url: str) -> None:
        key = hashlib.sha256(url.encode(errors="backslashreplace")).hexdigest()[:32]
        self._path = workspace.settings.state / "mcp-logins" / f"{key}.json"
        self._redactor = workspace.part(Secrets).redactor

    @property
    def exists(self) -> bool:
        return self._path.exists()

    def load(self) -> Json:
        """Its `tokens`, `client`, `revocation_url` and `wanted_scopes`. Empty with no login."""
        return self._hide(read_document(self._path, FORMAT))

    def save(self, login: Json) -> None:
        write_document(self._path, FORMAT, self._hide(login))

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def _hide(self, login: Json) -> Json:
        for part, name in SECRET_FIELDS:
            if value := (login.get(part) or {}).get(name):
                self._redactor.learn("MCP_TOKEN", value)
        return login
