"""`--pick`: asks about each hunk of a draft."""

from collections.abc import Sequence

from sayso.protocol import UsageError
from sayso.protocol.operations.drafts import DraftFile, Pick
from sayso.ui.frontend import Frontend
from sayso.ui.restore_report import name_of

QUESTION = "Apply this? [y]es, [n]o, [a]ll or [d]rop the rest of this file, [q]uit: "
ANSWERS = ("yes", "no", "all", "drop", "quit")


async def pick(frontend: Frontend, files: Sequence[DraftFile]) -> dict[str, Pick]:
    """What was chosen before a quit counts, as in `git add -p`."""
    picks: dict[str, Pick] = {}
    for file in files:
        head = f"--- a/{name_of(file)}\n+++ b/{name_of(file)}\n"
        pieces = [head + hunk for hunk in file["hunks"]] or [file["diff"]]
        chosen, answer = [], ""
        for number, piece in enumerate(pieces):
            if answer not in ("all", "drop", "quit"):
                answer = await _ask(frontend, piece.rstrip("\n"))
            if answer in ("yes", "all"):
                chosen.append(number)
        if chosen:
            is_whole = len(chosen) == len(pieces)
            picks[file["path"]] = Pick(file["version"], None if is_whole else tuple(chosen))
        if answer == "quit":
            break
    return picks


async def _ask(frontend: Frontend, piece: str) -> str:
    while True:
        if frontend.can_ask:
            typed = await frontend.ask(QUESTION, piece)
        else:  # a script pipes its answers in
            frontend.note(f"{piece}\n{QUESTION}")
            typed = await frontend.next_line()
        if typed is None:
            raise UsageError("Nothing was applied, since the answers ended before the hunks did.")
        typed, piece = typed.strip().lower(), ""
        if answer := next((each for each in ANSWERS if typed in (each, each[0])), ""):
            return answer
