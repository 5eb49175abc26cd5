"""A plan's steps as Markdown. Such a text is read whole or refused, so no check is ever lost."""

import re
import shlex
import textwrap
from collections import deque
from dataclasses import dataclass, field
from typing import get_args

from sayso.loop.planning import MAX_STEPS
from sayso.protocol import UsageError
from sayso.workflow.plan import PlanStep, StepStatus

RISKS = ("low", "medium", "high")
STATUSES: dict[str, StepStatus] = {status: status for status in get_args(StepStatus)}
STEP = re.compile(
    rf"\s*+(?:[-*] +)?(?:#+ *)?\**(?:step *)?\d+(?:\.\d+[.):]?|[.):])\** +"
    rf"(?:\[(?P<status>{'|'.join(STATUSES)}|x| )\] )?(?P<title>\S.*)",
    re.IGNORECASE,
)
FIELD = re.compile(
    r"[\s*_+•-]*+(?:(?P<files>files?)|(?P<risk>risk)|checks?(?: command)?|verify|verification)"
    r"[*_ ]*:(?:\*\*|__)?(?P<value>.*)",
    re.IGNORECASE,
)
STRAY_CHECK = re.compile(
    r"\bchecks?[*_ ]*(?::|=|[-–—] `)|^[ \t][\s*-]*+(?:tests?|validat\w+|done when)\**:",
    re.IGNORECASE,
)
OTHER_FIELD = re.compile(r"[\s*-]*+\w+\**:\** ")  # such as "why: ..."
NO_FILE = ("", "none", "n/a", "-")
FENCE = re.compile(r"\s*(`{3,}|~{3,})[\w-]*\s*")
BULLET = re.compile(r"\s*[-*+] +")
QUOTED = re.compile(r"`([^`]+)`")
REMARK = re.compile(r"(`[^`]+`)|\s\((?:[^()`]|`[^`]*`)*\)")
NOTHING = re.compile(
    r"[-–—]?|(?:none|n/a|no check|nothing)(?: needed)?(?:\.?|\s*[(,;:–—].*|(?:\.| -) .*)",
    re.IGNORECASE,
)
BESIDE_COMMANDS = re.compile(r"(?:[\s,;.+&]|and|then|run|both|must|should|pass(?:es)?)*", re.I)
NOT_ONE_COMMAND = re.compile(
    r"<<|[\\|&{(]$|^\s|\b(?:if|for|while|until|case)\b|^[^']*'(?:[^']*'[^']*')*[^']*$"
    r'|^[^"]*"(?:[^"]*"[^"]*")*[^"]*$'
)
STOP_ON_FAILURE = "set -e\n"
# A list with no files, risks or checks is a plan only if each item gives an order.
ORDER = re.compile(
    r"""(?:(?:first|then|next|finally),?\ )? (?:re-?)?
    (?:add|adjust|ask|build|bump|call|change|check|clean|commit|configure|confirm|convert|copy|create
    |define|delete|deploy|do|document|drop|edit|enable|ensure|expose|extend|extract|factor|find|fix
    |format|generate|handle|implement|import|inspect|install|introduce|look|make|mend|merge|migrate
    |modify|move|name|open|place|put|read|register|remove|report|review|run|say|set|split|start
    |switch|tell|test|tidy|update|upgrade|use|validate|verify|view|wire|wrap|write)\b""",
    re.IGNORECASE | re.VERBOSE,
)
NOT_A_PLAN = re.compile(r"\?\W*$|\b(?:found|findings|questions?|options|which|prefer)\b", re.I)


class UnreadablePlan(UsageError):
    """A part of the text could be a check, and cannot be read as one."""


@dataclass
class NumberedList:
    """Numbered lines with no prose between them."""

    introduction: str = ""
    steps: list[PlanStep] = field(default_factory=list)
    has_fields: bool = False


def parse_steps(text: str) -> list[PlanStep]:
    """Every numbered line is a step, as when the user has edited them."""
    return _limited([step for listed in _lists_in(text) for step in listed.steps])


def steps_in_reply(reply: str) -> list[PlanStep]:
    """A model also numbers its findings, its questions and the choices that it offers."""
    lists, steps = _lists_in(reply), []
    last_line = reply.strip().rpartition("\n")[2]
    offers_choice = last_line.endswith("?") and bool(re.search(r"(?i)\b(which|prefer)", last_line))
    for listed in lists:
        titles = [step.title for step in listed.steps]
        gives_orders = all(ORDER.match(title) and not title.endswith("?") for title in titles)
        is_aside = offers_choice or NOT_A_PLAN.search(listed.introduction)
        if listed.has_fields or (gives_orders and not is_aside):
            steps += listed.steps
        elif steps and not is_aside and not any(title.endswith("?") for title in titles):
            raise UnreadablePlan(f"It is not clear whether {titles[0]!r:.80} is a step.")
    for step in steps:
        step.status = "pending"
    return _limited(steps)


def as_markdown(steps: list[PlanStep]) -> str:
    lines = []
    for number, step in enumerate(steps, 1):
        check = f" {step.check or 'none'}"
        if step.check and (
            re.search(r"[`\n]|[\\|&:]$", step.check) or NOTHING.fullmatch(step.check)
        ):
            check = "\n" + textwrap.indent(f"````\n{step.check}\n````", "   ")
        lines += [
            f"{number}. [{step.status}] {step.title}",
            f"   files: {', '.join(step.files) or 'none'}",
            f"   risk: {step.risk}",
            f"   check:{check}",
        ]
    return "\n".join(lines)


def as_one_check(script: str) -> str:
    """A shell gives the status of its last line alone, and every line must pass."""
    script = textwrap.dedent(script).strip()
    lines = [line.rstrip().removeprefix("$ ") for line in script.split("\n") if line.strip()]
    lines = [line for line in lines if not line.startswith("#")]
    if len(lines) < 2 or script.startswith(STOP_ON_FAILURE):
        return script if len(lines) > 1 else "".join(lines)
    if any(NOT_ONE_COMMAND.search(line) for line in lines):
        return STOP_ON_FAILURE + script
    return _all_of(lines)


def _all_of(commands: list[str]) -> str:
    return commands[0] if len(commands) == 1 else " && ".join(map(_grouped, commands))


def _grouped(command: str) -> str:
    """So that `&&` applies to all of it."""
    if "#" in command or "\n" in command:  # a shell ignores `set -e` on the left of `&&`
        return f"bash -c {shlex.quote(command)}"
    return f"({command})" if ";" in command or "||" in command else command


def _lists_in(text: str) -> list[NumberedList]:
    lists, lines = [NumberedList()], deque(text.removeprefix("\ufeff").splitlines())
    step: PlanStep | None = None
    while lines:
        line = lines.popleft()
        if step and (named := FIELD.fullmatch(line)):
            next(each for each in reversed(lists) if each.steps).has_fields = True
            _read_field(step, named, lines)
        elif numbered := STEP.fullmatch(line):
            status = STATUSES.get((numbered["status"] or "").lower(), "pending")
            step = PlanStep(numbered["title"].replace("**", "").strip(), status=status)
            lists[-1].steps.append(step)
            _require_no_check(line, unless=numbered["status"] in STATUSES)
        elif line.strip() and not FENCE.fullmatch(line):
            _require_no_check(line)
            if step and lists[-1].steps and (line[0].isspace() or BULLET.match(line)):
                step.title += f" {line.strip()}"
            elif lists[-1].steps:
                lists.append(NumberedList(line))
            else:
                lists[-1].introduction = line
    return [listed for listed in lists if listed.steps]


def _require_no_check(line: str, unless: bool = False) -> None:
    if STRAY_CHECK.search(line) and not unless:
        raise UnreadablePlan(f"Put this check on a line of its own, under its step: {line:.200}")


def _read_field(step: PlanStep, named: re.Match[str], following: deque[str]) -> None:
    value = named["value"].strip()
    if named["files"] or named["risk"]:
        _require_no_check(value)
    if named["risk"]:
        risks = (risk for risk in RISKS if re.match(rf"\W*{risk}", value.lower()))
        step.risk = next(risks, "unknown")
    elif named["files"]:
        listed = value.split(",") if value else _items_below(following)
        paths = (path.strip(" `").removeprefix("./") for path in listed)
        step.files += [path for path in paths if path.lower().rstrip(".") not in NO_FILE]
    elif commands := _commands_in(value, following):
        step.check = _all_of([step.check, *commands] if step.check else commands)


def _commands_in(value: str, following: deque[str]) -> list[str]:
    """Those of one `check:` line, and of the lines below that belong to it."""
    if FENCE.fullmatch(value):
        following.appendleft(value)
        value = ""
    if not value or value.endswith(":"):
        while following and not following[0].strip():
            following.popleft()
        if following and (fence := FENCE.fullmatch(following[0])):
            return [*_inline_commands(value if "`" in value else ""), _fenced(fence[1], following)]
        if not (items := _items_below(following)):
            _require_nothing_below(following, or_prose=True)
        return [command for item in items for command in _inline_commands(item)]
    while following and value.endswith(("\\", "&&", "|")):
        value = value.removesuffix("\\").rstrip() + " " + following.popleft().strip()
    commands = _inline_commands(value)
    _require_nothing_below(following)
    return commands


def _inline_commands(value: str) -> list[str]:
    plain = REMARK.sub(lambda found: found[1] or "", value)
    if "`" not in plain:
        return [] if NOTHING.fullmatch(value.strip("*_")) else [value]
    if not all(map(BESIDE_COMMANDS.fullmatch, QUOTED.split(plain.strip("*"))[::2])):
        raise UnreadablePlan(f"A check is commands alone, and this has other words: {value:.200}")
    return [command for command in QUOTED.findall(plain) if not NOTHING.fullmatch(command)]


def _fenced(fence: str, following: deque[str]) -> str:
    following.popleft()
    script: list[str] = []
    while following:
        if (line := following.popleft()).strip() == fence:
            return as_one_check("\n".join(script))
        script.append(line)
    raise UnreadablePlan(f"A check's block has no closing {fence}.")


def _items_below(following: deque[str]) -> list[str]:
    items = []
    while following and _belongs_to_field(following[0]):
        items.append(re.sub(r"^[-*+] +", "", following.popleft().strip()))
    return items


def _belongs_to_field(line: str) -> bool:
    is_inner = line[:1].isspace() or BULLET.match(line)
    return bool(is_inner and line.strip() and not (STEP.fullmatch(line) or FIELD.fullmatch(line)))


def _require_nothing_below(following: deque[str], or_prose: bool = False) -> None:
    line = following[0] if following else ""
    is_prose = or_prose and line and not (STEP.fullmatch(line) or FIELD.fullmatch(line))
    if is_prose or (_belongs_to_field(line) and not OTHER_FIELD.match(line)):
        raise UnreadablePlan(
            f"It is not clear whether this is part of a check: {line.strip():.200}"
        )


def _limited(steps: list[PlanStep]) -> list[PlanStep]:
    if len(steps) > MAX_STEPS:
        raise UnreadablePlan(
            f"A plan may have {MAX_STEPS} steps, not {len(steps)}. Split the goal."
        )
    return steps
