"""Decides whether a call runs, asks or is denied: by deny, ask and allow rules, then by mode."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from urllib.parse import urlsplit

from sayso.policy.conditions import is_within_tools
from sayso.policy.drafts import beyond_draft
from sayso.policy.files import judge_file
from sayso.policy.hosts import asked_hosts
from sayso.policy.risks import judge_by_risk
from sayso.policy.rules import Rules, host_of, in_each_folder, parse
from sayso.policy.saved import SavedRules
from sayso.policy.verdicts import by_guard
from sayso.policy.visibility import temp_view
from sayso.protocol import EFFECTS, MODES, Caller, Json, Mode, Refusal, Rule, UsageError
from sayso.protocol.hosts import Host
from sayso.sandbox.sandbox import Sandbox
from sayso.storage import StorageError
from sayso.workspace.call import Verdict
from sayso.workspace.secrets import Secrets
from sayso.workspace.temp import TEMP_VIEW
from sayso.workspace.tool import Tool
from sayso.workspace.workspace import Workspace

Judge = Callable[[Mode, Rules], Verdict]
MAX_TURNS = 1000  # whose own rules are kept


class Policy:
    """Judges each call in one workspace. It runs nothing, and asks nobody."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.saved = SavedRules(workspace)
        # By conversation: the page that its browser shows, and each site that it may reach.
        self.browsed: dict[str, list[str]] = {}
        self._for_turns: dict[tuple[str, str], list[Rule]] = {}  # by conversation and turn

    def judge(
        self, name: str, tool: Tool, arguments: Json, caller: Caller, allowed_by: str = ""
    ) -> Verdict:
        """`allowed_by` is a hook. It answers what the mode would ask, and overrules nothing."""
        settings, tools = self.workspace.settings, caller.tools
        if tools is not None and not is_within_tools(self.workspace, name, tool, arguments, tools):
            reason = f"This call is not among your tools, which are: {', '.join(tools) or 'none'}."
            return by_guard("deny", "the caller's list of tools", reason)
        mode = self.mode_of(caller)
        rules = self.in_force(caller)
        judge, offers = self._judge_of(name, tool, arguments, caller)
        verdict = judge(mode, rules)
        is_routine = verdict.decided_by == "mode" and verdict.sandbox_level != "none"
        if allowed_by and verdict.effect == "ask" and is_routine:
            verdict = replace(verdict, effect="allow", rule=allowed_by, decided_by="hook")
        if settings.draft and (asking := beyond_draft(self.workspace, tool, arguments, verdict)):
            return asking
        if verdict.effect == "ask":
            offers = [verdict.always] if verdict.always else offers
            allowing = (texts for texts in offers if self._would_help(texts, judge, mode, rules))
            held = {each.rule.text for each in rules.having("allow") if not each.confined}
            return replace(verdict, always=tuple(t for t in next(allowing, ()) if t not in held))
        if verdict.effect == "allow" and settings.max_mode != "full":
            ceiling = judge(settings.max_mode, self.under_ceiling(caller))
            if ceiling.effect != "allow":
                flag = f"--max-mode {settings.max_mode}"
                return replace(ceiling, rule=flag, always=(), decided_by="ceiling")
        return verdict

    def mode_of(self, caller: Caller) -> Mode:
        """The mode that the caller asks for, as far as this server's ceiling allows."""
        settings = self.workspace.settings
        mode = min(caller.mode or settings.mode, settings.max_mode, key=MODES.index)
        return "auto" if mode == "full" and settings.no_full_mode else mode

    def under_ceiling(self, caller: Caller) -> Rules:
        """The rules in force, less the caller's own allow rules if --max-mode sets a ceiling."""
        if self.workspace.settings.max_mode != "full":
            own_limits = tuple(rule for rule in caller.rules if rule.effect != "allow")
            caller = replace(caller, rules=own_limits, turn="")
        return self.in_force(caller)

    @contextmanager
    def seen_by(self, caller: Caller) -> Iterator[None]:
        """Within this, /tmp means to the policy and the tools what it means to the commands."""
        rules = cache(partial(self.under_ceiling, caller))
        view = temp_view(self.workspace, caller.conversation, self.mode_of(caller), rules)
        earlier = TEMP_VIEW.set(view)
        try:
            yield
        finally:
            TEMP_VIEW.reset(earlier)

    def rules(self, caller: Caller) -> list[Rule]:
        """Every rule in force, in the order that they are checked."""
        return [parsed.rule for parsed in self.in_force(caller).having(*EFFECTS)]

    def in_force(self, caller: Caller) -> Rules:
        try:
            saved = self.saved.load()
        except StorageError as error:
            raise Refusal(400, str(error)) from None
        for_turn = self._for_turns.get((caller.conversation, caller.turn), [])
        limits = [rule for rule in for_turn if rule.effect != "allow"]
        found = dict.fromkeys([*self.workspace.settings.rules, *caller.rules, *limits, *saved])
        in_order = sorted(found, key=lambda rule: EFFECTS.index(rule.effect))
        grants = self._confined(rule for rule in for_turn if rule.effect == "allow")
        return self._parsed(in_order) + self._confined_by_settings + grants

    def add_for_turn(self, caller: Caller, rules: Iterable[Rule]) -> None:
        """The rules of a command or a skill. Those that allow hold only in the sandbox."""
        if caller.turn:
            self._for_turns.setdefault((caller.conversation, caller.turn), []).extend(rules)
        if len(self._for_turns) > MAX_TURNS:
            del self._for_turns[next(iter(self._for_turns))]

    @cached_property
    def _confined_by_settings(self) -> Rules:
        return self._confined(self.workspace.settings.confined_rules)

    def _confined(self, rules: Iterable[Rule]) -> Rules:
        usable = []
        for rule in dict.fromkeys(rules):
            with suppress(UsageError):  # it then allows nothing
                usable.append(replace(parse(rule, self.workspace.root), confined=True))
        return Rules(usable)

    def read_filter(self, caller: Caller) -> Callable[[Path], bool]:
        """Whether a real path may be shown unasked, as by a search, a mention or the index."""
        is_secret = self.workspace.part(Secrets).is_secret
        reading = self.in_force(caller).about("read", "glob", "grep")
        limits = [
            rule for rule in reading.having("deny", "ask") if rule.pattern or rule.names("read")
        ]
        if not limits:
            return lambda path: not is_secret(path)
        return lambda path: not (is_secret(path) or any(r.matches(str(path)) for r in limits))

    def _parsed(self, rules: Iterable[Rule]) -> Rules:
        try:
            return Rules(in_each_folder(rule, self.workspace.folders) for rule in rules)
        except UsageError as error:
            raise Refusal(400, str(error)) from None

    def _judge_of(
        self, name: str, tool: Tool, arguments: Json, caller: Caller
    ) -> tuple[Judge, Iterable[tuple[str, ...]]]:
        """What judges this kind of call, and the sets of rules that "always" might save."""
        if tool.command:
            from sayso.policy.commands import CommandJudge

            leaves = bool(arguments.get(tool.outside))
            hosts = asked_hosts(arguments.get(tool.hosts) or ())
            command = CommandJudge(self.workspace, name, arguments[tool.command], leaves, hosts)
            return command.judge, command.rules_to_offer()
        if tool.path and tool.risk in ("read", "write"):
            path, writes = str(arguments[tool.path] or "."), tool.risk == "write"
            name = tool.stands_for(arguments).name if tool.stands_for else name
            judge = partial(judge_file, self.workspace, name, path, writes)
            return partial(judge, follows_links=tool.follows_links), ()
        host = host_of(str(arguments[tool.url] or "")) if tool.url else ""
        domain = f"[{host}]" if ":" in host else host
        offer = f"WebFetch(domain:{domain})" if host else name
        subject = str(arguments.get(tool.subject) or "") if tool.subject else host
        places = [str(arguments[tool.url] or "")] if tool.url else []
        places += self.browsed.get(caller.conversation, ()) if tool.acts_on_page else ()
        is_own = bool(places) and all(map(self.is_own_server, places))
        return partial(judge_by_risk, name, tool, subject, is_own), [(offer,)]

    def is_own_server(self, url: str) -> bool:
        """Whether it leads to a server that a background command runs in the sandbox."""
        with suppress(ValueError):
            host = Host.parse(urlsplit(url.strip() if "://" in url else f"//{url.strip()}").netloc)
            ports = self.workspace.part(Sandbox).relayed_ports if host.name == "localhost" else ()
            return host.port in ports
        return False

    def _would_help(self, texts: tuple[str, ...], judge: Judge, mode: Mode, rules: Rules) -> bool:
        if any(self.workspace.part(Secrets).redact(text) != text for text in texts):
            return False
        with suppress(Refusal):
            offered = self._parsed(Rule("allow", text, "") for text in texts)
            after = judge(mode, rules + offered)
            # A host that is allowed is one question less, even where the command itself asks.
            settles_hosts = not after.hosts and all(t.startswith("Network(") for t in texts)
            return after.effect == "allow" or (settles_hosts and bool(judge(mode, rules).hosts))
        return False
