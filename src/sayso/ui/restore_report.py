"""Puts into lines what an undo or a redo did, and what it could not."""

from sayso.protocol.operations.changes import ChangedPath, Changes, RestoreReport, SkippedPath

MAX_LISTED = 40  # of the paths that were restored, or are not covered; conflicts are all named
EFFECTS = {"created": "restored", "deleted": "removed", "modified": "restored", "mode": "mode"}


def report_lines(report: RestoreReport) -> list[str]:
    lines = _capped([f"  {EFFECTS[row['kind']]:<8}  {_name(row)}" for row in report["restored"]])
    lines += _capped([f"  {'in git':<8}  {what}" for what in report.get("git", ())])
    if report["conflicts"]:
        lines += ["Conflicts, kept as they are:", *map(_with_reason, report["conflicts"])]
    if gaps := gap_lines(report):
        lines += ["Not restored:", *gaps]
    if copies := report.get("copies"):
        lines.append(f"The versions that could not be put back are in {copies}")
    return lines


def gap_lines(report: Changes | RestoreReport) -> list[str]:
    paths = _capped([_with_reason(row) for row in report["uncovered"]])
    return paths + [f"  {caveat}" for caveat in report["caveats"]]


def _with_reason(row: ChangedPath | SkippedPath) -> str:
    return f"  {_name(row)} ({row['reason']})"


def _name(row: ChangedPath | SkippedPath) -> str:
    path = row["path"]
    return path if path.isprintable() else repr(path)


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - MAX_LISTED
    return lines if more <= 0 else [*lines[:MAX_LISTED], f"  and {more:,} more"]
