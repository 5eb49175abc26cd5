"""OAuth for remote MCP servers. The SDK does discovery, registration, PKCE and refreshing."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import httpx2
from mcp.client.auth import OAuthClientProvider
from mcp.shared.auth import (
    AuthorizationCodeResult,
    OAuthClientInformationFull,
    OAuthClientMetadata,
    OAuthToken,
)

from sayso.extensions.mcp.logins import StoredLogin
from sayso.protocol import LOOPBACK_NAMES, Json
from sayso.settings.mcp import ServerEntry

REVOKE_SECONDS = 10
BASIC, POST = "client_secret_basic", "client_secret_post"  # the two ways to send a client's secret


@dataclass
class BrowserVisit:
    """The user's part of a login, which may take place on another machine."""

    redirect_uri: str
    url: asyncio.Future[str] = field(default_factory=asyncio.Future)  # the page to open
    answer: asyncio.Future[Json] = field(default_factory=asyncio.Future)  # the redirect's query


class LoginAuth(OAuthClientProvider):
    """Uses and refreshes the stored login. With a `visit`, it makes a new one in its place."""

    def __init__(self, entry: ServerEntry, stored: StoredLogin, visit: BrowserVisit | None) -> None:
        self._stored, self._visit = stored, visit
        self._login = _new_login(entry, visit.redirect_uri) if visit else stored.load()
        self._wanted_scopes: list[str] = []  # what a call was refused for, under the last login
        with suppress(OSError):
            self._wanted_scopes = stored.load().get("wanted_scopes", [])
        metadata = {
            "client_name": "sayso",
            "redirect_uris": [visit.redirect_uri if visit else "http://127.0.0.1/callback"],
            "token_endpoint_auth_method": "none",
        }
        super().__init__(
            entry.target,
            OAuthClientMetadata.model_validate(metadata),
            storage=self,
            redirect_handler=self._send_user,
            callback_handler=self._wait_for_user,
            select_scopes=self._with_wanted_scopes,
        )

    async def _with_wanted_scopes(self, offered: list[str]) -> list[str]:
        return [*offered, *self._wanted_scopes]

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if not self._visit:  # another sayso may have refreshed the login, or ended it
            self.context.current_tokens = await self.get_tokens()
        async with aclosing(super().async_auth_flow(request)) as flow:
            with suppress(StopAsyncIteration):
                request = await anext(flow)
                while True:
                    request = await flow.asend((yield request))

    async def _send_user(self, url: str) -> None:
        if not self._visit or self._visit.url.done():
            if self._stored.exists and (scope := self.context.client_metadata.scope):
                self._stored.save(self._stored.load() | {"wanted_scopes": scope.split()})
            raise PermissionError("its login has run out, or does not cover this")
        client, metadata = self.context.client_info, self.context.oauth_metadata
        methods = (metadata and metadata.token_endpoint_auth_methods_supported) or [BASIC]
        if client and client.token_endpoint_auth_method == BASIC and BASIC not in methods:
            client.token_endpoint_auth_method = POST
            await self.set_client_info(client)
        self._visit.url.set_result(url)

    async def _wait_for_user(self) -> AuthorizationCodeResult:
        assert self._visit
        return AuthorizationCodeResult.model_validate(await self._visit.answer)

    async def get_tokens(self) -> OAuthToken | None:
        if not self._visit:
            self._login = self._stored.load()
        tokens = self._login.get("tokens")
        return OAuthToken.model_validate(tokens) if tokens else None

    async def set_tokens(self, tokens: OAuthToken) -> None:
        self._login["tokens"] = tokens.model_dump(mode="json", exclude_none=True)
        if (metadata := self.context.oauth_metadata) and metadata.revocation_endpoint:
            self._login["revocation_url"] = str(metadata.revocation_endpoint)
        if self._visit or self._stored.exists:  # a refresh must not take back a logout
            self._stored.save(self._login)

    async def get_client_info(self) -> OAuthClientInformationFull | None:
        client = self._login.get("client")
        return OAuthClientInformationFull.model_validate(client) if client else None

    async def set_client_info(self, client_info: OAuthClientInformationFull) -> None:
        self._login["client"] = client_info.model_dump(mode="json", exclude_none=True)


def _new_login(entry: ServerEntry, redirect_uri: str) -> Json:
    """With a `clientId`, sayso was registered by hand. Otherwise the SDK registers it."""
    if "clientId" not in entry.oauth:
        return {}
    secret = entry.oauth.get("clientSecret")
    client = {
        "client_id": entry.oauth["clientId"],
        "client_secret": secret,
        "redirect_uris": [redirect_uri],
        "token_endpoint_auth_method": BASIC if secret else "none",
    }
    return {"client": client}


async def revoke(login: Json) -> bool:
    """Ask the authorisation server to end a login (RFC 7009), and say whether it did."""
    if not (url := login.get("revocation_url")):
        return False
    tokens, client = login["tokens"], login["client"]
    form = {
        "token": tokens.get("refresh_token") or tokens["access_token"],
        "client_id": client["client_id"],
        "client_secret": client.get("client_secret") or "",
    }
    is_basic = client.get("token_endpoint_auth_method") == BASIC
    auth = (form["client_id"], form.pop("client_secret")) if is_basic else None
    uses_proxy = urlsplit(url).hostname not in LOOPBACK_NAMES
    try:
        async with httpx2.AsyncClient(
            trust_env=uses_proxy, timeout=REVOKE_SECONDS, auth=auth
        ) as http:
            return (await http.post(url, data=form)).is_success
    except httpx2.HTTPError:
        return False
