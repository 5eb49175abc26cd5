"""Judges a command line: whether it runs, and inside which fence."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sayso.protocol import Mode, Refusal
from sayso.runtime.call import Fence, Verdict
from sayso.runtime.policy import matching
from sayso.runtime.policy.catastrophes import catastrophe
from sayso.runtime.policy.files import PLAN, guarded_as, rule_limit, secret_limit
from sayso.runtime.policy.programs import FILTERS, LOCAL_ADDRESS, Reach, only_fetches, reach_of
from sayso.runtime.policy.rules import ParsedRule, Rules, exact_command
from sayso.runtime.policy.script import Command, Target, read_script
from sayso.runtime.policy.targets import paths_of, targets_of
from sayso.runtime.policy.words import Glob
from sayso.runtime.sandbox import Sandbox
from sayso.runtime.workspace import Workspace

MAX_BYTES = 128 * 1024  # of one argument, on Linux
MAX_SAVED_LINE = 1000
FENCES: tuple[Fence, ...] = ("read-only", "workspace", "git", "none")  # by reach
OUTSIDE = "so it will run outside the sandbox"


class CommandLine:
    """What is known of one line before it runs, whatever the mode and rules."""

    def __init__(self, workspace: Workspace, name: str, line: str, asks_to_leave: bool) -> None:
        _check(line)
        self.workspace, self.name, self.line = workspace, name, line.strip(" \t\n")
        self.asks_to_leave = asks_to_leave
        self.script = read_script(line, str(workspace.root))
        self.commands = [command for command in self.script.commands if not command.only_wraps]
        targets = [*self.script.redirects, *(t for c in self.commands for t in targets_of(c))]
        self.files = [(target, *paths) for target in targets for paths in paths_of(target)]
        self.reach, self.why = max(self._reaches(), key=lambda pair: pair[0])
        self.leaves = asks_to_leave or self.reach is Reach.OUTSIDE

    def judge(self, mode: Mode, rules: Rules) -> Verdict:
        verdict = self._decide(mode, rules)
        unfenced = mode == "full" or self.leaves or self._sandbox_problem
        fence = "none" if unfenced else FENCES[self.reach]
        verdict = replace(verdict, fence=fence, writes=self.reach > Reach.READ)
        if (
            verdict.effect == "ask"
            and self.leaves
            and mode != "full"
            and OUTSIDE not in verdict.reason
        ):
            return replace(verdict, reason=f"{verdict.reason} It will run outside the sandbox.")
        return verdict

    def rules_to_offer(self) -> Iterator[tuple[str, ...]]:
        """Sets of allow rules that may cover this line, the most useful first."""
        if not self.leaves:
            unfenced = bool(self._sandbox_problem)
            needy = [c for c in self.commands if unfenced or _reach_of(c) > Reach.READ]
            patterns = [matching.narrow_pattern(c) for c in needy if not matching.is_carried(c)]
            if patterns and all(patterns):
                yield tuple(f"Bash({pattern})" for pattern in dict.fromkeys(patterns))
        if len(self.line) <= MAX_SAVED_LINE:
            yield (
                f"{'Unsandboxed' if self.asks_to_leave else 'Bash'}({exact_command(self.line)})",
            )

    @property
    def _sandbox_problem(self) -> str:
        return self.workspace.part(Sandbox).problem

    def _reaches(self) -> Iterator[tuple[Reach, str]]:
        """How far each part reaches, and that in words."""
        yield Reach.READ, "This command only reads."
        if self.script.doubt or any(target.writes for target in self.script.redirects):
            yield Reach.WORKSPACE, "This command can change the workspace."
        for command in self.commands:
            start = [*command.words[:1], *filter(str.isalpha, command.words[1:2])]
            reach, shown = _reach_of(command), f"`{' '.join(start):.60}`"
            if reach is Reach.OUTSIDE:
                yield reach, f"{shown} needs the network or other folders, {OUTSIDE}."
            elif reach is Reach.GIT:
                yield reach, f"{shown} changes git's history or index, which undo does not cover."
            else:
                yield reach, "This command can change the workspace."
        for target, named, real in self.files:
            if what := self._beyond_the_fence(target, named, real):
                yield (
                    Reach.OUTSIDE,
                    f"It writes to {self.workspace.shown(real)}, {what}, {OUTSIDE}.",
                )

    def _beyond_the_fence(self, target: Target, named: Path, real: Path) -> str:
        if target.word.startswith(("/dev/tcp/", "/dev/udp/")):
            return "" if LOCAL_ADDRESS.match(target.word[9:]) else "over the network"
        if not target.writes:
            return ""
        if real.is_relative_to(self.workspace.root):
            # Nobody means to approve the loss of .git itself, so the sandbox is left to stop that.
            is_history = real.name == ".git"
            return "" if is_history else guarded_as(self.workspace, named, real)
        # The sandbox has a /tmp and a /dev of its own. `../z` means neither, wherever it leads.
        from_inside = Path(target.path or "").is_relative_to(self.workspace.root)
        is_private = named.parts[1:2] in (("tmp",), ("dev",)) and not from_inside
        return "" if is_private else "outside the workspace"

    def _decide(self, mode: Mode, rules: Rules) -> Verdict:
        if harm := catastrophe(self.line, self.script, self.workspace.root):
            reason = f"This command would {harm}, which no mode allows."
            return Verdict("deny", "built-in: catastrophic commands", reason)
        limits = list(self._limits(mode, rules))
        if denial := next((limit for limit in limits if limit.effect == "deny"), None):
            return denial
        if mode == "plan" and not self._changes_nothing():
            return PLAN
        if limits:
            return limits[0]

        allowing = rules.about(self.name, "bash", "unsandboxed").having("allow")
        allowing = [r for r in allowing if r.tool == "unsandboxed" or not self.asks_to_leave]
        if rule := next((r for r in allowing if r.pattern == exact_command(self.line)), None):
            return rule.verdict("This command")
        doubt = self._doubt(rules)
        has_limits = rules.about(self.name, "bash").having("deny", "ask")
        if doubt and (has_limits or not (mode == "full" or any(not r.pattern for r in allowing))):
            return Verdict("ask", "built-in: unclear commands", f"It cannot be checked: {doubt}.")
        if mode == "full":
            return Verdict("allow", "mode full")
        if (used := self._covering_rules(mode, rules)) is not None:
            return Verdict("allow", "; ".join(dict.fromkeys(map(str, used))) or f"mode {mode}")
        if self._sandbox_problem:
            reason = f"There is no sandbox, so this would run unconfined. {self._sandbox_problem}"
            return Verdict("ask", "built-in: no sandbox", reason)
        asked = f"The model asks for the network, or to write anywhere, {OUTSIDE}."
        return Verdict("ask", f"mode {mode}", asked if self.asks_to_leave else self.why)

    def _limits(self, mode: Mode, rules: Rules) -> Iterator[Verdict]:
        """Every deny or ask that a part of the line meets."""
        own = rules.about(self.name, "bash", *(["unsandboxed"] if self.leaves else []))
        for command in self.script.commands:
            if rule := own.limit(*matching.every_spelling(command)):
                yield rule.verdict(f"`{' '.join(command.words):.100}`")
        if rule := own.limit(self.line):
            yield rule.verdict("This command")
        is_masked = mode != "full" and not self.leaves and not self._sandbox_problem
        for target, named, real in self.files:
            exists = os.path.isfile(real)
            # The sandbox hides a secret from `grep x *`, and the rest is worth running.
            if exists and not (is_masked and isinstance(target.word, Glob)):
                yield from filter(None, [secret_limit(self.workspace, named, real)])
            if target.writes or os.path.exists(real):
                yield from filter(None, [rule_limit(rules, named, real, target.writes)])

    def _changes_nothing(self) -> bool:
        if self.script.doubt or any(target.writes for target in self.script.redirects):
            return False
        return all(_reach_of(c) is Reach.READ or only_fetches(c.words) for c in self.commands)

    def _doubt(self, rules: Rules) -> str:
        for rule in rules.about(self.name, "bash").having("deny", "ask"):
            if any(matching.may_match(rule, command) for command in self.script.commands):
                return f"once bash has expanded it, it may be what {rule.rule.text} covers"
        return self.script.doubt

    def _covering_rules(self, mode: Mode, rules: Rules) -> list[ParsedRule] | None:
        """The allow rules that the line needs, or None if some part of it has no leave to run."""
        is_fenced = not (self.leaves or self._sandbox_problem)
        if is_fenced and self.reach <= (Reach.WORKSPACE if mode == "auto" else Reach.READ):
            return []
        allowing = rules.about(self.name, "bash", "unsandboxed").having("allow")
        sufficient = [rule for rule in allowing if rule.tool == "unsandboxed" or not self.leaves]
        if whole_tool := next((rule for rule in sufficient if not rule.pattern), None):
            return [whole_tool]

        used: list[ParsedRule | None] = []
        for command in self.commands:
            fitting = [r for r in allowing if r in sufficient or self._names_its_reach(r, command)]
            rule = matching.rule_for(command, fitting)
            if rule or not (_reach_of(command) is Reach.READ and (is_fenced or _filters(command))):
                used.append(rule)
        for target in self.script.redirects:
            if target.writes and not (is_fenced and mode == "auto"):
                real = [str(real) for _, real in paths_of(target)]
                used.append(rules.about("edit").find("allow", *real) if real else None)
        strays = any(self._beyond_the_fence(*file) for file in self.files)
        needs_more = strays and any(rule and rule.tool != "unsandboxed" for rule in used)
        return None if None in used or not used or needs_more else list(filter(None, used))

    def _names_its_reach(self, rule: ParsedRule, command: Command) -> bool:
        """`Bash(git push *)` is leave to use the network. `Bash(git *)` is not."""
        if self.asks_to_leave:
            return False
        if _reach_of(command) is Reach.GIT:
            return True
        return reach_of(matching.leading_words(rule)) is Reach.OUTSIDE


def _reach_of(command: Command) -> Reach:
    return max(reach_of(command.words), Reach.WORKSPACE if command.assignments else Reach.READ)


def _filters(command: Command) -> bool:
    """Whether a reader is safe with no sandbox: the files that it reads have all been judged."""
    return command.words[0] in FILTERS and all(type(word) is str for word in command.words)


def _check(line: str) -> None:
    try:
        if len(os.fsencode(line)) >= MAX_BYTES:
            raise Refusal(400, "The command is over 128 KiB. Write it to a file, and run that.")
    except UnicodeError:
        raise Refusal(400, "The command is not valid Unicode. Use printf for odd bytes.") from None
    if "\0" in line:
        raise Refusal(400, "A command cannot hold a NUL character. Use printf '\\0' to make one.")
