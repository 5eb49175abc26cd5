"""Judges a command line: whether it runs, and at which level of the sandbox."""

import os
import shlex
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from pathlib import PurePath

from sayso.policy import matching
from sayso.policy.bash.programs import FILTERS, Access, access_of
from sayso.policy.bash.script import SimpleCommand
from sayso.policy.bash.targets import paths_of
from sayso.policy.bash.words import Glob, program_of
from sayso.policy.catastrophes import catastrophe
from sayso.policy.command_line import CommandLine, access_needed
from sayso.policy.files import rule_limit, secret_limit
from sayso.policy.hosts import judge_hosts
from sayso.policy.rules import ParsedRule, Rules, exact_command
from sayso.policy.verdicts import PLAN, by_guard, by_mode
from sayso.protocol import Mode
from sayso.protocol.hosts import Host
from sayso.sandbox.sandbox import Sandbox
from sayso.workspace.call import SandboxLevel, Verdict
from sayso.workspace.workspace import Workspace

MAX_SAVED_LINE = 1000
MAX_SEARCHED_LINE = 1000  # for the paths that it may name; a longer one is taken to name any
SANDBOX_LEVELS: dict[Access, SandboxLevel] = {
    Access.READ: "read-only",
    Access.WORKSPACE: "workspace",
    Access.LOCAL_GIT: "local-git",
    Access.GIT: "git",
}


class CommandJudge:
    """Reads one command line once, and judges it under any mode and rules."""

    def __init__(
        self, workspace: Workspace, name: str, text: str, asks_to_leave: bool, hosts: list[Host]
    ) -> None:
        self.workspace, self.name, self.asks_to_leave = workspace, name, asks_to_leave
        self.line = CommandLine(workspace, text)
        self.hosts = list(dict.fromkeys([*hosts, *self.line.hosts]))
        self.leaves = asks_to_leave or self.line.access is Access.OUTSIDE
        # No Bash rule covers an outside write: its target may be a link by now.
        self.needs_unsandboxed_rule = asks_to_leave or bool(
            self.line.outside_writes or self.line.signs
        )

    def judge(self, mode: Mode, rules: Rules) -> Verdict:
        if mode == "plan" and self._can_be_tried():
            return self._placed(leaves=False)._verdict(mode, rules)
        if self.line.downloads and not self.leaves:
            # A rule that names the command, as Bash(pip install *) does, lets it leave.
            outside = self._placed(leaves=True)._verdict(mode, rules)
            if outside.effect == "allow" or mode == "full" or not self._is_sandboxed:
                return outside
        return self._verdict(mode, rules)

    def rules_to_offer(self) -> Iterator[tuple[str, ...]]:
        """Sets of allow rules that may cover this line, the most useful first."""
        for_hosts = tuple(dict.fromkeys(host.rule for host in self.hosts if self._is_sandboxed))
        if for_hosts:
            yield for_hosts
        if self.line.downloads and self._is_sandboxed:
            return  # a Bash rule would take it out of the sandbox
        if not self.leaves:
            needy = filter(self._needs_a_rule, self.line.commands)
            patterns = [
                matching.narrow_pattern(c) for c in needy if not matching.is_run_by_wrapper(c)
            ]
            if patterns and all(patterns):
                yield tuple(f"Bash({pattern})" for pattern in dict.fromkeys(patterns))
        if len(self.line.text) <= MAX_SAVED_LINE:
            kind = "Unsandboxed" if self.needs_unsandboxed_rule else "Bash"
            yield (f"{kind}({exact_command(self.line.text)})",)

    def _placed(self, leaves: bool) -> "CommandJudge":
        other = copy(self)
        other.leaves = leaves
        return other

    def _can_be_tried(self) -> bool:
        """Whether plan mode runs the line with its writes thrown away. Git may only read."""
        has_ceiling = self.workspace.settings.max_mode in ("plan", "ask")
        git = (c for c in self.line.commands if program_of(c.words) == "git")
        writes_git = any(access_needed(command) > Access.WORKSPACE for command in git)
        if has_ceiling or writes_git or self.asks_to_leave:
            return False
        return not self.workspace.part(Sandbox).problem

    def _verdict(self, mode: Mode, rules: Rules) -> Verdict:
        is_confined = mode != "full" and self._is_sandboxed
        verdict = self._decide(mode, rules)
        if verdict.effect == "ask" and self.leaves:
            verdict = replace(verdict, reason=f"{verdict.reason} It will run outside the sandbox.")
        for_hosts = verdict.effect != "deny" and judge_hosts(self.hosts, mode, rules)
        # Outside the sandbox every host is in reach, so only a rule of the user's speaks of one.
        if for_hosts and (is_confined or for_hosts.decided_by == "rule"):
            also = f" {verdict.reason}" if verdict.effect == for_hosts.effect else ""
            verdict = replace(for_hosts, reason=for_hosts.reason + also)

        only_reads = self.line.access is Access.READ
        if not is_confined:
            return replace(verdict, sandbox_level="none", writes=not only_reads)
        if mode == "plan" and not only_reads:
            return replace(verdict, sandbox_level="throwaway")
        level = SANDBOX_LEVELS[self.line.access]
        return replace(verdict, sandbox_level=level, writes=not only_reads)

    @property
    def _is_sandboxed(self) -> bool:
        return not (self.leaves or self.workspace.part(Sandbox).problem)

    def _decide(self, mode: Mode, rules: Rules) -> Verdict:
        line = self.line
        if harm := catastrophe(line.text, line.script, self.workspace.root):
            reason = f"This command would {harm}, which no mode allows."
            return by_guard("deny", "catastrophic commands", reason)
        rules = rules if self._is_sandboxed else rules.unconfined()
        own = rules.about(self.name, "bash", *(["unsandboxed"] if self.leaves else []))
        limits = [*self._command_limits(own), *self._file_limits(mode, rules)]
        if not any(limit.effect == "deny" for limit in limits):
            limits += self._git_output_limits(rules)
        if denial := next((limit for limit in limits if limit.effect == "deny"), None):
            return denial
        is_tried = mode == "plan" and self._can_be_tried()
        if mode == "plan" and not (is_tried or line.changes_nothing):
            return PLAN
        if limits:
            return limits[0]

        kinds = () if self.needs_unsandboxed_rule else (self.name, "bash")
        allowing = rules.about("unsandboxed", *kinds).having("allow")
        if rule := next((r for r in allowing if r.pattern == exact_command(line.text)), None):
            return rule.verdict("This command")
        anything_goes = mode == "full" or any(not rule.pattern for rule in allowing)
        if (is_tried or mode == "auto") and self._is_sandboxed:
            # The sandbox holds whatever it turns out to be, but knows nothing of path rules.
            anything_goes = anything_goes or not self._may_break_a_path_rule(rules)
        if doubt := self._doubt(own.having("deny", "ask"), anything_goes):
            return by_guard("ask", "unclear commands", f"It cannot be checked: {doubt}.")
        if is_tried:
            return by_mode("allow", mode)
        used = [] if mode == "full" else self._covering_rules(mode, allowing, rules.about("edit"))
        if used:
            return Verdict("allow", "; ".join(dict.fromkeys(map(str, used))))
        if used is not None:
            return by_mode("allow", mode)
        if problem := self.workspace.part(Sandbox).problem:
            reason = f"There is no sandbox, so this would run unconfined. {problem}"
            return by_guard("ask", "no sandbox", reason)
        asked = "The model asks that this command may use the network and write anywhere."
        return by_mode("ask", mode, asked if self.asks_to_leave else line.why)

    def _command_limits(self, own: Rules) -> Iterator[Verdict]:
        for command in self.line.script.commands:
            if rule := own.limit(*matching.every_spelling(command)):
                yield rule.verdict(f"`{' '.join(command.words):.100}`")
        if rule := own.limit(self.line.text):
            yield rule.verdict("This command")

    def _file_limits(self, mode: Mode, rules: Rules) -> Iterator[Verdict]:
        for target, named, real in self.line.files:
            # The sandbox hides a secret from `grep x *`, and the rest is worth running.
            is_masked = isinstance(target.word, Glob) and mode != "full" and self._is_sandboxed
            is_there = os.path.isfile(real) and not is_masked
            if is_there and (limit := secret_limit(self.workspace, named, real)):
                yield limit
            is_touched = target.writes or target.from_history or os.path.exists(real)
            if is_touched and (limit := rule_limit(rules, named, real, target.writes)):
                yield limit

    def _git_output_limits(self, rules: Rules) -> Iterator[Verdict]:
        """Git is only asked for its files where a rule could cover one."""
        reading = Rules(r for r in rules.about("read").having("deny", "ask") if r.pattern)
        if not reading.having("deny", "ask"):
            return
        for top, name in self.line.printed_by_git:
            if rule := reading.limit(f"{top}/{name}"):
                verdict = rule.verdict(f"{name}, which git may print here,")
                folders = (f for f in PurePath(name).parents[-2::-1] if rule.matches(f"{top}/{f}"))
                without = shlex.quote(f":(top,exclude){next(folders, name)}")
                advice = f"After --, name the paths that you need, or leave it out: {without}."
                yield replace(verdict, reason=f"{verdict.reason} {advice}")
                if verdict.effect == "deny":
                    return

    def _may_break_a_path_rule(self, rules: Rules) -> bool:
        """Where only a program is unknown, it is taken to change each file that the line names."""
        script = self.line.script
        if not (script.doubt and rules.about("read", "edit").having("deny", "ask")):
            return False
        if script.hides_words or len(self.line.text) > MAX_SEARCHED_LINE:
            return True
        return any(rule_limit(rules, named, real, writes=True) for named, real in self.line.names())

    def _doubt(self, limits: list[ParsedRule], anything_goes: bool) -> str:
        for rule in limits:
            if any(matching.may_match(rule, command) for command in self.line.script.commands):
                return f"once bash has expanded it, it may be what {rule.rule.text} covers"
        return "" if anything_goes and not limits else self.line.script.doubt

    def _covering_rules(
        self, mode: Mode, allowing: list[ParsedRule], editing: Rules
    ) -> list[ParsedRule] | None:
        """The allow rules that the line needs, or None if no rule covers some part of it."""
        may_edit = self._is_sandboxed and mode == "auto"
        free_up_to = Access.LOCAL_GIT if may_edit else Access.READ
        if self._is_sandboxed and self.line.access <= free_up_to:
            return []
        for rule in allowing:
            if not rule.pattern and (rule.tool == "unsandboxed" or not self.leaves):
                return [rule]

        used: list[ParsedRule | None] = []
        for command in self.line.commands:
            found = matching.rule_for(command, [r for r in allowing if self._fits(r, command)])
            if found or self._needs_a_rule(command):
                used.append(found)
        for target in () if may_edit else self.line.outputs:
            paths = [str(real) for _, real in paths_of(target)]
            is_coverable = paths and not self.line.outside_writes
            used.append(editing.find("allow", *paths) if is_coverable else None)
        return list(filter(None, used)) if used and all(used) else None

    def _fits(self, rule: ParsedRule, command: SimpleCommand) -> bool:
        """`Bash(git push *)` permits use of the network. `Bash(git *)` does not."""
        is_git = access_needed(command) in (Access.LOCAL_GIT, Access.GIT)
        if rule.tool == "unsandboxed" or not self.leaves or is_git:
            return True
        return access_of(matching.leading_words(rule)) is Access.OUTSIDE

    def _needs_a_rule(self, command: SimpleCommand) -> bool:
        """With no sandbox, a reader goes free only if each file that it reads has been judged."""
        if access_needed(command) is not Access.READ:
            return True
        is_filter = command.words[0] in FILTERS and all(type(w) is str for w in command.words)
        return not (self._is_sandboxed or is_filter)
