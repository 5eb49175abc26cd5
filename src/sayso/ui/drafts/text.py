"""The words for a draft's size, and for what an apply did."""

from collections.abc import Sequence

from sayso.protocol.operations.changes import SkippedPath
from sayso.protocol.operations.drafts import ApplyReport, DraftFile
from sayso.ui.restore_report import capped, name_of, with_reason
from sayso.ui.text import counted


def size_of(files: Sequence[DraftFile]) -> str:
    if not files:
        return "no changes"
    added, removed = sum(f["added"] for f in files), sum(f["removed"] for f in files)
    return f"{counted(len(files), 'file')} +{added:,} -{removed:,}"


def left_out_lines(left_out: Sequence[SkippedPath]) -> list[str]:
    """One for each reason."""
    names: dict[str, list[str]] = {}
    for row in left_out:
        names.setdefault(row["reason"], []).append(name_of(row))
    return [f"Left out ({why}): {', '.join(capped(paths))}" for why, paths in names.items()]


def applied_text(draft_id: str, report: ApplyReport, command: str, branch: str = "") -> str:
    """`command` is how a command starts here: "sayso " or "/"."""
    drafts = f"{command}drafts apply {draft_id}"
    if report["conflicts"]:
        lines = [f"Nothing was changed, since draft {draft_id} conflicts with your own changes:"]
        lines += map(with_reason, report["conflicts"])
        lines.append(
            f"`{drafts} --resolve` has the model settle them in the draft. "
            "Or name the paths to apply, or use --pick or --branch NAME."
        )
        return "\n".join(lines)
    if branch:
        lines = [f"Made the branch {branch} of draft {draft_id}. The folder is as it was."]
    elif report["applied"]:
        lines = [f"Applied draft {draft_id}. `{command}undo` takes it back."]
    else:
        lines = [f"Draft {draft_id} has nothing that the folder lacks."]
    lines += capped([f"  {row['kind']:<8}  {name_of(row)}" for row in report["applied"]])
    lines += left_out_lines(report["left_out"])
    if report.get("has_commits"):
        lines.append(f"Its commits stay in the draft. `{drafts} --branch NAME` takes them.")
    return "\n".join(lines)
