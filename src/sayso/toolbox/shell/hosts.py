"""Decides each connection of a sandboxed command, and writes it to the audit log."""

import asyncio
import re
import shlex
from contextlib import suppress
from ipaddress import ip_address, ip_network

from sayso.gate.audit import AuditEntry, AuditLog
from sayso.policy.hosts import judge_host, spelling_out
from sayso.policy.policy import Policy
from sayso.policy.rules import Rules, parse
from sayso.protocol import Refusal, Rule
from sayso.protocol.hosts import Host
from sayso.protocol.operations.oversight import Decision
from sayso.sandbox.proxy import ProxyError
from sayso.sandbox.streams import addresses_of
from sayso.toolbox.web.addresses import is_public
from sayso.workspace.call import Call

MAX_REFUSALS_KEPT = 20
# No machine has such an address. Proxies that answer DNS give them out for public names.
STAND_IN_NETWORKS = tuple(
    map(ip_network, ("198.18.0.0/15", "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"))
)
SAYSO_PROGRAM = re.compile(r".*/bin/sayso|sayso\.(main|server)|.*run_module\('sayso\.server'.*")


class CommandHosts:
    """What one command may reach: what rules allow at that moment, and what the user approved."""

    def __init__(self, call: Call) -> None:
        self._call, self._policy = call, call.workspace.part(Policy)
        self._mode = self._policy.mode_of(call.caller)
        approved = (Rule("allow", f"Network({text})", "the user") for text in call.hosts)
        self._approved = Rules(parse(rule, call.workspace.root) for rule in approved)
        self._own_ports: dict[int, bool] = {}
        self.refusals: dict[Host, str] = {}
        named = [Host.parse(rule.pattern or "*") for rule in self._allowing().having("allow")]
        self.local_ports = sorted({h.port for h in named if h.name == "localhost" and h.port})
        self.allows_any_host = any(host.name != "localhost" for host in named)

    async def addresses(self, host: Host) -> list[str]:
        try:
            decision, rule = self._permit(host)
            # Only now, since a look-up would itself carry a name out of this machine.
            found = await self._checked(host, await _resolve(host))
        except ProxyError as refusal:
            if len(self.refusals) < MAX_REFUSALS_KEPT:
                self.refusals[host] = str(refusal)
            self._log(host, "deny", "built-in: the network", {"error": str(refusal)})
            raise
        self._log(host, decision, rule, {"addresses": found})
        return found

    def _rules(self) -> Rules:
        try:
            return self._policy.under_ceiling(self._call.caller).unconfined().about("network")
        except Refusal as refusal:
            raise ProxyError(403, str(refusal)) from None

    def _allowing(self) -> Rules:
        return self._approved if self._mode == "plan" else self._rules() + self._approved

    def _permit(self, host: Host) -> tuple[Decision, str]:
        verdict = judge_host(host, "auto" if self._mode == "full" else self._mode, self._rules())
        if verdict.effect == "allow":
            return "allow", verdict.rule
        if verdict.effect == "deny":
            raise ProxyError(403, verdict.reason)
        if judge_host(host, "auto", self._approved).effect == "allow":
            return "approved", "the user"
        raise ProxyError(403, f"The sandbox stopped a connection to {host}. {_way_to(host)}")

    async def _checked(self, host: Host, addresses: list[str]) -> list[str]:
        """A name's owner chooses where it leads, so a private address needs a rule of its own."""
        usable, named = [], spelling_out(self._allowing())
        for address in addresses:
            at = Host.named(address, host.port)
            if self._rules().find("deny", str(at)):
                raise ProxyError(403, f"{host} leads to {at}, which a rule denies.")
            if at.is_loopback and await self._is_saysos(at.port or 0):
                raise ProxyError(403, f"{host} is one of sayso's own ports, which no rule opens.")
            if _is_on_the_internet(address) or named.find("allow", str(at)):
                usable.append(address)
        if addresses and not usable:
            at = Host.named(addresses[0], host.port)
            raise ProxyError(403, f"{host} leads to the private address {at}. {_way_to(at)}")
        return usable

    async def _is_saysos(self, port: int) -> bool:
        if port not in self._own_ports:
            self._own_ports[port] = await asyncio.to_thread(_is_held_by_a_sayso, port)
        return port in self._call.workspace.own_ports or self._own_ports[port]

    def _log(self, host: Host, decision: Decision, rule: str, result: dict[str, object]) -> None:
        caller, where = self._call.caller, {"host": host.name, "port": host.port}
        entry = AuditEntry("Network", where, caller.conversation, caller.turn, caller.call)
        entry.risk, entry.decision, entry.rule, entry.result = "network", decision, rule, result
        self._call.workspace.part(AuditLog).write(entry)


def _way_to(host: Host) -> str:
    return (
        f'To ask the user, run it again with "{host}" in hosts. '
        f"They can allow it with --allowedTools {shlex.quote(host.rule)}."
    )


async def _resolve(host: Host) -> list[str]:
    if host.name == "localhost":
        return ["127.0.0.1", "::1"]
    return await addresses_of(host.name)  # with none, the user's own proxy may still know it


def _is_on_the_internet(address: str) -> bool:
    return is_public(address) or any(ip_address(address) in net for net in STAND_IN_NETWORKS)


def _is_held_by_a_sayso(port: int) -> bool:
    """Another one, such as the agent with its embedded model, or another workspace's server."""
    import psutil

    for process in psutil.process_iter(["cmdline"]):
        if any(map(SAYSO_PROGRAM.fullmatch, (process.info["cmdline"] or ())[:4])):
            with suppress(psutil.Error):
                sockets = process.net_connections("tcp")
                if any(s.status == psutil.CONN_LISTEN and s.laddr.port == port for s in sockets):
                    return True
    return False
