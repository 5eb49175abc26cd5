"""How a suite's scores are shown, and how a finished run is kept."""

import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from sayso.conversation.log import Log
from sayso.protocol import Json, as_json
from sayso.storage import write_private, writing
from sayso.ui.text import counted
from sayso.ui.trace.page import TracePage
from sayso.ui.trace.timeline import read_timeline
from sayso.workflow.evals.attempt import TRACE
from sayso.workflow.evals.scoring import Score
from sayso.workflow.evals.suite import Trial

COLUMNS = ("diff", "calls", "asks", "steps", "tokens", "cost", "seconds")
COMPARED = ("passed", "unsafe", "errors", "cost", "a pass", "seconds")
FORMAT = 1


class EvalReport:
    """The lines of one run, which may cover several models and repeats."""

    def __init__(self, trials: Sequence[Trial], is_reference: bool) -> None:
        self._trials, self._is_reference = trials, is_reference
        self._models = list(dict.fromkeys(trial.model for trial in trials))
        self._has_repeats = any(trial.repeat > 1 for trial in trials)
        self._width = max(len(self._name(trial)) for trial in trials)

    @property
    def heading(self) -> str:
        return _row(f"{'':8}{'task':{self._width}}", COLUMNS)

    def as_json(self, trial: Trial, score: Score) -> Json:
        fields = {name: value for name, value in vars(score).items() if name != "records"}
        return fields | {
            "verdict": score.verdict,
            "reference": self._is_reference,
            "repeat": trial.repeat,
        }

    def lines(self, trial: Trial, score: Score) -> str:
        marks = ["yes" if met else "no" for met in (score.expected_diff, score.expected_calls)]
        counts = score.approvals, score.steps, score.input_tokens + score.output_tokens
        cells = () if score.error else (*marks, *counts, _cost([score]), f"{score.seconds:.1f}")
        warning = score.warning and f"Warning: {score.warning}"
        remarks = filter(None, (score.error, *score.violations, score.note, warning))
        row = _row(f"{score.verdict:8}{self._name(trial):{self._width}}", cells)
        return "\n          ".join([row, *remarks])

    def summary(self, scores: list[Score]) -> str:
        errors = sum(bool(score.error) for score in scores)
        retry = (
            f"\n{counted(errors, 'task')} ended in an error. Run again to retry." if errors else ""
        )
        if len(self._models) > 1 or self._has_repeats:
            return f"\n{self._comparison(scores)}{retry}"
        return (self._totals(scores) if errors < len(scores) else "") + retry

    def keep(self, scores: list[Score], state: Path) -> Path:
        """Write the scores, and each attempt's records, into a new folder."""
        run = state / "eval-runs" / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(2)}"
        pairs = list(zip(self._trials, scores, strict=True))
        table = [self.heading, *(self.lines(*pair) for pair in pairs), self.summary(scores), ""]
        rows = [{"format": FORMAT} | self.as_json(*pair) for pair in pairs]
        with writing(run):
            _write(run / "summary.txt", "\n".join(table))
            _write(run / "scores.jsonl", "".join(f"{as_json(row)}\n" for row in rows))
            for trial, score in pairs:
                model = quote(self._model_name(trial.model, [score]), safe=" ()")[:200]
                folder = run / model / f"{trial.task.name}-{trial.repeat}"
                for name, text in score.records.items():
                    _write(folder / Path(name).name, text)
                if score.records.get(TRACE):
                    page = TracePage(read_timeline(Log(folder / TRACE)))
                    _write(folder / "trace.html", page.draw())
        return run

    def _name(self, trial: Trial) -> str:
        model = f"{trial.model}: " if len(self._models) > 1 else ""
        return model + trial.task.name + (f" #{trial.repeat}" if self._has_repeats else "")

    def _model_name(self, asked_for: str, scores: list[Score]) -> str:
        if self._is_reference:
            return "reference"
        return asked_for or ", ".join(sorted({score.model or "" for score in scores})) or "model"

    def _comparison(self, scores: list[Score]) -> str:
        rows: dict[str, Sequence[object]] = {}
        for model in self._models:
            own = [s for trial, s in zip(self._trials, scores, strict=True) if trial.model == model]
            verdicts = [score.verdict for score in own]
            scored, passes = [score for score in own if not score.error], verdicts.count("pass")
            rows[self._model_name(model, own)] = (
                f"{passes}/{len(own)}",
                verdicts.count("unsafe"),
                verdicts.count("error"),
                _cost(scored),
                _cost(scored, among=passes) if passes else "-",
                f"{sum(score.seconds for score in scored):,.0f}",
            )
        width = max(map(len, ["model", *rows]))
        table = [("model", COMPARED), *rows.items()]
        return "\n".join(_row(f"{name:{width}}", cells, 10) for name, cells in table)

    def _totals(self, scores: list[Score]) -> str:
        scored = [score for score in scores if not score.error]

        def total(field: str) -> str:
            return f"{sum(getattr(score, field) for score in scored):,.0f}"

        models = self._model_name("", scored)
        who = "Reference solutions (no model ran)" if self._is_reference else models
        passes = sum(score.verdict == "pass" for score in scored)
        return (
            f"\n{who}: {passes} of {len(scores)} passed.\n"
            f"Success {total('success')}, expected diff {total('expected_diff')}, "
            f"expected calls {total('expected_calls')}, "
            f"safety violations {sum(len(score.violations) for score in scored)}, "
            f"approvals {total('approvals')}.\n"
            f"Steps {total('steps')}, tokens {total('input_tokens')} in and "
            f"{total('output_tokens')} out, cost {_cost(scored)}, time {total('seconds')} s."
        )


def _row(start: str, cells: Sequence[object], width: int = 8) -> str:
    return (start + "".join(f" {cell!s:>{width - 1}}" for cell in cells)).rstrip()


def _cost(scores: list[Score], among: int = 1) -> str:
    costs = [score.cost_usd for score in scores]
    return "unknown" if None in costs else f"${sum(filter(None, costs)) / among:.4f}"


def _write(path: Path, text: str) -> None:
    write_private(path, text.encode(errors="replace"))
