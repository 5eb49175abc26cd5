"""A plan: its steps, the Markdown that a model or the user writes them in, and its file."""

import re
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from sayso.conversation.places import agent_state
from sayso.protocol import UsageError
from sayso.settings import Settings
from sayso.storage import StorageError, read_document, write_document

FORMAT = 1
MAX_STEPS = 100
RISKS = ("low", "medium", "high")
STEP = re.compile(r" ?(?:#+ *)?\**(?:step *)?\d+[.):]\** +(?:\[\w*\] )?(\S.*)", re.IGNORECASE)
FIELD = re.compile(r"[\s*-]*(files?|risk|check)[* ]*:(?:\*\*)?(.*)", re.IGNORECASE)
NOTHING = ("", "none", "n/a", "-")


@dataclass
class PlanStep:
    """One turn's worth of a plan."""

    title: str
    files: list[str] = field(default_factory=list)
    risk: str = "unknown"
    check: str = ""  # a command that must pass before the step is done
    status: Literal["pending", "running", "done", "failed", "skipped"] = "pending"
    note: str = ""  # why it failed


@dataclass
class Plan:
    """A goal and its steps, as stored between runs."""

    goal: str
    conversation: str  # in which it was made, and runs
    steps: list[PlanStep]
    approved: bool = False
    id: str = field(default_factory=lambda: secrets.token_hex(4))

    @property
    def next_step(self) -> PlanStep | None:
        return next((step for step in self.steps if step.status not in ("done", "skipped")), None)

    @property
    def status(self) -> str:
        if not (step := self.next_step):
            return "done"
        return "failed" if step.status == "failed" else "approved" if self.approved else "draft"

    def save(self, settings: Settings) -> None:
        write_document(_folder(settings) / f"{self.id}.json", FORMAT, asdict(self))


def recent_plans(settings: Settings) -> list[Plan]:
    paths = sorted(_folder(settings).glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
    return [load_plan(path) for path in paths]


def load_plan(path: Path) -> Plan:
    fields = read_document(path, FORMAT)
    try:
        fields["steps"] = [PlanStep(**step) for step in fields["steps"]]
        return Plan(**fields)
    except (TypeError, KeyError) as error:
        raise StorageError(f"{path} is not a plan ({error}). Mend or remove it.") from None


def find_plan(settings: Settings, wanted: str = "") -> Plan:
    """The last plan whose id starts with `wanted`."""
    for plan in recent_plans(settings):
        if plan.id.startswith(wanted.lower()):
            return plan
    which = wanted or "yet"
    raise UsageError(f'There is no plan {which}. See `sayso plan list`, or `sayso plan "GOAL"`.')


def parse_steps(text: str) -> list[PlanStep]:
    steps: list[PlanStep] = []
    in_step = False
    for line in text.splitlines():
        if numbered := STEP.fullmatch(line):
            steps.append(PlanStep(numbered[1].replace("**", "").strip()))
            in_step = True
        elif steps and (named := FIELD.fullmatch(line)):
            _set(steps[-1], named[1].lower(), named[2].strip())
        elif in_step and line[:1].isspace() and line.strip():
            steps[-1].title += f" {line.strip()}"
        elif line.strip():
            in_step = False
    if len(steps) > MAX_STEPS:
        raise UsageError(f"A plan may have {MAX_STEPS} steps, not {len(steps)}. Split the goal.")
    return steps


def as_markdown(steps: list[PlanStep]) -> str:
    lines = []
    for number, step in enumerate(steps, 1):
        lines += [
            f"{number}. [{step.status}] {step.title}",
            f"   files: {', '.join(step.files) or 'none'}",
            f"   risk: {step.risk}",
            f"   check: {step.check or 'none'}",
        ]
    return "\n".join(lines)


def _set(step: PlanStep, name: str, value: str) -> None:
    if name == "risk":
        step.risk = next(
            (r for r in reversed(RISKS) if re.match(rf"\W*{r}", value.lower())), "unknown"
        )
    elif name == "check":
        command = quoted[1] if (quoted := re.match(r"`([^`]+)`", value)) else value
        step.check = "" if command.lower().rstrip(".") in NOTHING else command
    else:
        paths = (path.strip(" `").removeprefix("./") for path in value.split(","))
        step.files = [path for path in paths if path.lower() not in NOTHING]


def _folder(settings: Settings) -> Path:
    return agent_state(settings) / "plans"
