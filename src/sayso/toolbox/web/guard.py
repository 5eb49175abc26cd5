"""Judges each host that a page leads to, since the gate saw only the first address."""

from dataclasses import dataclass

from sayso.policy.policy import Policy
from sayso.policy.rules import Rules, canonical_host, parse
from sayso.sandbox.streams import addresses_of
from sayso.toolbox.web.addresses import bracketed, is_loopback, is_public
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Tool

VISIT = Tool(lambda url: None, "network", url="url")  # what the policy is asked about


@dataclass(frozen=True)
class HostGuard:
    """Decides which hosts and addresses one tool may connect to, for one caller."""

    tool: str
    call: Call

    def is_own_server(self, host: str, port: int) -> bool:
        return self.call.workspace.part(Policy).is_own_server(f"http://{bracketed(host)}:{port}")

    def require_allowed(self, host: str, approved: bool) -> None:
        """`approved` says that a call for this host has passed the gate."""
        policy = self.call.workspace.part(Policy)
        arguments = {"url": f"http://{bracketed(host)}/"}
        verdict = policy.judge(self.tool, VISIT, arguments, self.call.caller)
        if verdict.effect == "deny":
            raise ToolError(f"{host} is denied by {verdict.rule}.")
        if verdict.effect == "ask" and not approved:
            raise ToolError(f"{host} is not approved. Call {self.tool} with its address to ask.")

    async def addresses(self, host: str, loopback_approved: bool = False) -> list[str]:
        """Connect to these and never to the name, which may resolve differently a second time."""
        if not (resolved := await addresses_of(host)):
            raise ToolError(f"Cannot find {host}. Check its spelling, and the network.")
        loopback_allowed = is_loopback(host) and (loopback_approved or self._is_named(host))
        usable = [
            address
            for address in resolved
            if is_public(address)
            or (loopback_allowed and is_loopback(address))
            or self._is_named(address)
        ]
        if usable:
            return usable
        # A rule for the name would not do: the name's owner chooses where it leads.
        needed = bracketed(host if is_loopback(host) else resolved[0])
        raise ToolError(
            f"{host} leads to a private address. "
            f"The user can allow it with the rule WebFetch(domain:{needed})."
        )

    def _is_named(self, host: str) -> bool:
        """Whether an allow rule spells out this very host, with no wildcard."""
        workspace = self.call.workspace
        rules = (parse(r, workspace.root) for r in workspace.part(Policy).rules(self.call.caller))
        allowing = Rules(rules).about(self.tool, "WebFetch").having("allow")
        return any(canonical_host(rule.pattern) == host for rule in allowing)
