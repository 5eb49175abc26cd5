"""Judges the hosts that a sandboxed command asks for, or connects to."""

from collections.abc import Iterable
from dataclasses import replace

from sayso.policy.rules import Rules
from sayso.policy.verdicts import by_guard, by_mode
from sayso.protocol import Mode, Refusal
from sayso.protocol.hosts import Host
from sayso.workspace.call import Verdict

MAX_HOSTS = 50


def asked_hosts(texts: Iterable[str]) -> list[Host]:
    """Those of Bash's `hosts`, or a 400."""
    hosts = []
    for text in texts:
        try:
            hosts.append(host := Host.parse(text))
            if host.is_loopback and not host.port:
                raise ValueError("a port of this machine, like localhost:5432")
        except ValueError as expected:
            raise Refusal(400, f"hosts holds {text!r:.100}. Each must be {expected}.") from None
    if len(hosts) > MAX_HOSTS:
        raise Refusal(400, f"hosts takes at most {MAX_HOSTS} hosts. Ask for those that you need.")
    return hosts


def judge_host(host: Host, mode: Mode, rules: Rules) -> Verdict:
    own = rules.unconfined().about("network")
    if limit := own.limit(str(host)):
        return limit.verdict(str(host))
    if mode == "full":
        return by_mode("allow", mode)
    allowing = Rules(rule for rule in own.having("allow") if mode != "plan")
    # A wildcard is for the internet. A port of this machine has to be named.
    if host.is_loopback:
        allowing = spelling_out(allowing)
    if rule := allowing.find("allow", str(host)):
        return rule.verdict(str(host))
    return by_guard("ask", "the network", f"This command asks to reach {host}.")


def judge_hosts(hosts: Iterable[Host], mode: Mode, rules: Rules) -> Verdict | None:
    """What stands in the way of a command that needs them all, if anything does."""
    verdicts = {host: judge_host(host, mode, rules) for host in hosts}
    if denial := next((v for v in verdicts.values() if v.effect == "deny"), None):
        return denial
    asked = [host for host, verdict in verdicts.items() if verdict.effect == "ask"]
    if not asked:
        return None
    names = tuple(map(str, asked))
    reason = f"This command asks to reach {', '.join(names)}."
    return replace(verdicts[asked[0]], reason=reason, hosts=names)


def spelling_out(rules: Rules) -> Rules:
    """The allow rules that name one host, with no wildcard."""
    return Rules(rule for rule in rules.having("allow") if rule.pattern and "*" not in rule.pattern)
