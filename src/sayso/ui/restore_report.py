"""Puts into lines what an undo or a redo did, and what it could not."""

from sayso.protocol.operations.changes import ChangedPath, Changes, RestoreReport, SkippedPath

MAX_LISTED = 40  # of the paths that were restored, or are not covered; conflicts are all named
EFFECTS = {"created": "restored", "deleted": "removed", "modified": "restored", "mode": "mode"}


def report_lines(report: RestoreReport) -> list[str]:
    lines = capped([f"  {EFFECTS[row['kind']]:<8}  {name_of(row)}" for row in report["restored"]])
    lines += capped([f"  {'in git':<8}  {what}" for what in report.get("git", ())])
    if report["conflicts"]:
        lines += ["Conflicts, kept as they are:", *map(with_reason, report["conflicts"])]
    if gaps := gap_lines(report):
        lines += ["Not restored:", *gaps]
    if copies := report.get("copies"):
        lines.append(f"The versions that could not be put back are in {copies}")
    return lines


def gap_lines(report: Changes | RestoreReport) -> list[str]:
    paths = capped([with_reason(row) for row in report["uncovered"]])
    return paths + [f"  {caveat}" for caveat in report["caveats"]]


def with_reason(row: ChangedPath | SkippedPath) -> str:
    return f"  {name_of(row)} ({row['reason']})"


def name_of(row: ChangedPath | SkippedPath) -> str:
    path = row["path"]
    return path if path.isprintable() else repr(path)


def capped(lines: list[str]) -> list[str]:
    more = len(lines) - MAX_LISTED
    return lines if more <= 0 else [*lines[:MAX_LISTED], f"  and {more:,} more"]
