"""What a turn can put to the user, and what comes back. Each front end asks in its own way."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from sayso.events import Answer, ApprovalAsked
from sayso.protocol import Mode


@dataclass(frozen=True)
class QuestionOption:
    label: str
    description: str = ""


@dataclass(frozen=True)
class UserQuestion:
    """The user picks an option, or answers in their own words."""

    question: str
    options: tuple[QuestionOption, ...] = ()
    multiSelect: bool = False  # as models know it


@dataclass(frozen=True)
class ProposedStep:
    title: str
    files: tuple[str, ...] = ()
    risk: Literal["low", "medium", "high", "unknown"] = "unknown"
    check: str = ""  # a command that passes once the step is done


@dataclass(frozen=True)
class ProposedPlan:
    """What the model means to do, once it may change things."""

    plan: str = ""  # the findings and the approach, in Markdown
    steps: tuple[ProposedStep, ...] = ()

    @property
    def text(self) -> str:
        lines = [self.plan.strip(), ""]
        for number, step in enumerate(self.steps, 1):
            lines.append(f"{number}. {step.title}")
            if step.files:
                lines.append(f"   files: {', '.join(step.files)}")
            if step.check:
                lines.append(f"   check: {step.check}")
        return "\n".join(lines).strip()


@dataclass(frozen=True)
class PlanReview:
    """With a mode, the plan is approved, and the work goes on in that mode."""

    mode: Mode | None = None
    feedback: str = ""
    edited: str = ""  # the plan's text, if the user has changed it


Approve = Callable[[ApprovalAsked], Answer | bool | Awaitable[Answer | bool]]


@dataclass(frozen=True)
class User:
    """The ways of asking. Each is None where nobody can be asked that."""

    approve: Approve | None = None
    answer: Callable[[UserQuestion], Awaitable[str]] | None = None  # empty for no answer
    review_plan: Callable[[ProposedPlan], Awaitable[PlanReview]] | None = None
