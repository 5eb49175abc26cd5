"""A plan: its steps, and its file."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from sayso.conversation.places import agent_state
from sayso.protocol import UsageError
from sayso.settings import Settings
from sayso.storage import StorageError, locked_folder, read_document, write_document

FORMAT = 1
StepStatus = Literal["pending", "running", "done", "failed", "blocked", "skipped"]


@dataclass
class PlanStep:
    """One turn's worth of a plan."""

    title: str
    files: list[str] = field(default_factory=list)
    risk: str = "unknown"
    check: str = ""  # a command that must pass before the step is done
    status: StepStatus = "pending"
    note: str = ""  # why it failed, or is blocked
    turn: str = ""  # that made its changes, so that the step follows an undo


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
        if step.status in ("failed", "blocked"):
            return step.status
        return "approved" if self.approved else "draft"

    def follow_undo(self, undone: Mapping[str, bool]) -> None:
        """A step whose turn is undone is pending again, until a redo."""
        for step in self.steps:
            if step.turn in undone and step.status in ("done", "pending"):
                step.status = "pending" if undone[step.turn] else "done"

    def save(self, settings: Settings) -> None:
        write_document(_path(settings, self.id), FORMAT, asdict(self))


@contextmanager
def changing_plan(settings: Settings, plan_id: str, reorder: bool = True) -> Iterator[Plan]:
    """The plan as it is stored now, to change in place. Its runner and the user take turns.

    Without `reorder`, a change does not make it the last plan.
    """
    path = _path(settings, plan_id)
    with locked_folder(path.parent):
        if not path.exists():
            raise UsageError(f"Plan {plan_id} has been deleted.")
        plan = load_plan(path)
        before, status = asdict(plan), path.stat()
        yield plan
        if asdict(plan) != before:
            plan.save(settings)
            if not reorder:
                os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def delete_plan(settings: Settings, plan_id: str) -> None:
    with locked_folder(_folder(settings)):
        _path(settings, plan_id).unlink(missing_ok=True)


def recent_plans(settings: Settings, warn: Callable[[str], None]) -> list[Plan]:
    """The last changed first. One that cannot be read is named, and left out."""
    plans = []
    for path in sorted(
        _folder(settings).glob("*.json"), key=lambda path: -path.lstat().st_mtime_ns
    ):
        try:
            plans.append(load_plan(path))
        except OSError as error:
            warn(str(error))
    return plans


def load_plan(path: Path) -> Plan:
    if not path.is_file():
        raise StorageError(f"{path} is not a plan, or is a link to nothing. Remove it.")
    try:
        fields = read_document(path, FORMAT) | {"id": path.stem}
        return TypeAdapter(Plan).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except RecursionError:
        fault = "it nests too deeply"
    raise StorageError(f"{path} is not a plan ({fault}). Mend or remove it.")


def find_plan(
    settings: Settings, wanted: str = "", warn: Callable[[str], None] = lambda text: None
) -> Plan:
    """The plan whose id starts with `wanted`, or with none, the last one."""
    found = [plan for plan in recent_plans(settings, warn) if plan.id.startswith(wanted.lower())]
    if wanted and len(found) > 1:
        raise UsageError(f"{len(found)} plans start with {wanted}. Give more of the id.")
    if not found:
        advice = 'See `sayso plan list`, or `sayso plan "GOAL"`.'
        raise UsageError(f"There is no plan {wanted or 'yet'}. {advice}")
    return found[0]


def _path(settings: Settings, plan_id: str) -> Path:
    return _folder(settings) / f"{plan_id}.json"


def _folder(settings: Settings) -> Path:
    return agent_state(settings) / "plans"
