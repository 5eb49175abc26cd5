"""How the user's MCP servers stand, and logging in to one."""

from dataclasses import dataclass
from typing import NotRequired, TypedDict

from sayso.protocol.operations.base import Operation


class McpServerStatus(TypedDict):
    name: str
    scope: str
    transport: str
    tools: list[str]
    problem: str
    prompts: NotRequired[list[str]]  # as commands
    resources: NotRequired[list[str]]  # as URIs
    callback_port: NotRequired[int]  # that a login must use; 0 for any


class McpStatus(TypedDict):
    servers: list[McpServerStatus]
    mistakes: list[str]  # in the lists of servers
    left_out: NotRequired[dict[str, str]]  # why each listed server will not start, by name


@dataclass(frozen=True)
class StartMcpServers(Operation[McpStatus]):
    """Start the user's MCP servers, and say how each stands."""

    route = "mcp"
    wait: bool = False  # for each to answer. Those that are down are started again


class LoginPage(TypedDict):
    url: str


@dataclass(frozen=True)
class BeginMcpLogin(Operation[LoginPage]):
    """The browser is the agent's, so the agent listens at `redirect_uri`."""

    route = "mcp_login"
    name: str
    redirect_uri: str


@dataclass(frozen=True)
class FinishMcpLogin(Operation[McpServerStatus]):
    route = "mcp_login_answer"
    name: str
    query: dict[str, str]  # of the redirect


class LoggedOut(TypedDict):
    revoked: bool  # by the authorisation server too


@dataclass(frozen=True)
class McpLogout(Operation[LoggedOut]):
    route = "mcp_logout"
    name: str
