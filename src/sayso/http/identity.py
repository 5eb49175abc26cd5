"""The token, and the record by which an agent finds a server that was started by hand."""

import hmac
import secrets
from dataclasses import dataclass
from pathlib import Path

from sayso.settings import Settings
from sayso.storage import StorageError, read_document, write_document

FORMAT = 1
TOKEN_FILE = "token.json"
ID_FILE = "id.json"
NO_TOKEN = "This needs the header `Authorization: Bearer TOKEN`. `sayso token` prints the token."
WRONG_TOKEN = "That token is wrong. Where the server runs, `sayso token` prints the token."


@dataclass(frozen=True)
class Address:
    url: str
    token: str


def lasting_token(settings: Settings) -> str:
    """AGENT_SERVER_TOKEN, or else one that is kept in a file, so that it survives a reload."""
    if not (token := settings.server_token or stored_token(settings)):
        token = secrets.token_urlsafe(32)
        write_document(settings.state / TOKEN_FILE, FORMAT, {"token": token})
    return token


def stored_token(settings: Settings) -> str:
    return str(read_document(settings.state / TOKEN_FILE, FORMAT).get("token", ""))


def stored_workspace_id(state: Path) -> str:
    return str(read_document(state / ID_FILE, FORMAT).get("id", ""))


def token_problem(authorization: str | None, token: str) -> str:
    """Why this header does not hold the token. Empty if it does."""
    scheme, _, offered = (authorization or "").partition(" ")
    if scheme.lower() != "bearer" or not offered.strip():
        return NO_TOKEN
    return "" if hmac.compare_digest(offered.strip().encode(), token.encode()) else WRONG_TOKEN


def proofs(token: str, challenge: str, port: int, workspace: Path) -> dict[str, str]:
    """What only the token's holder can answer on this port, and only in this workspace."""

    def sign(*claim: object) -> str:
        return hmac.new(token.encode(), ascii(claim).encode(), "sha256").hexdigest()

    return {"token": sign(challenge, port), "workspace": sign(challenge, port, str(workspace))}


def identity(settings: Settings, token: str, challenge: str, port: int) -> dict[str, str]:
    """The proofs, and an id that tells this workspace from others at the same address."""
    state = settings.workspace_state
    if not (workspace_id := stored_workspace_id(state)):
        write_document(state / ID_FILE, FORMAT, {"id": (workspace_id := secrets.token_hex(16))})
    return proofs(token, challenge, port, settings.workspace) | {"workspace_id": workspace_id}


def leave_record(settings: Settings, address: Address) -> None:
    write_document(_record(settings), FORMAT, vars(address))


def read_record(settings: Settings) -> Address | None:
    """None also for a record that a dying server left empty or torn: it holds nothing to keep."""
    try:
        record = read_document(_record(settings), FORMAT)
    except StorageError:
        return None
    url, token = record.get("url"), record.get("token")
    return Address(url, token) if isinstance(url, str) and isinstance(token, str) else None


def remove_record(settings: Settings, address: Address) -> None:
    if read_record(settings) == address:  # a later server may have replaced it
        _record(settings).unlink(missing_ok=True)


def _record(settings: Settings) -> Path:
    return settings.workspace_state / "server.json"
