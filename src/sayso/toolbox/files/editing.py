"""Write and Edit."""

import re
from collections.abc import Iterator
from itertools import islice

from sayso.filesystem.text import BOM, is_binary, plain, restyled, spliced
from sayso.protocol import Example
from sayso.toolbox.cuts import refuse_new_markers
from sayso.toolbox.files.access import PathArgument, TextArgument
from sayso.toolbox.files.changes import EditedFile
from sayso.toolbox.files.encodings import EncodingArgument, is_utf8, not_utf8, require_text
from sayso.toolbox.files.lookalikes import odd_characters
from sayso.toolbox.files.nearest import nearest_lines
from sayso.toolbox.files.notebooks import HOW_TO_EDIT, is_notebook
from sayso.workspace.call import Call, Proposal, ToolError
from sayso.workspace.tool import Guide

MAX_NAMED_LINES = 20
UNSEEN_LINES, UNSEEN_CHARACTERS = 10, 1000  # the most that a Write may drop unread

WRITE = Guide(
    (
        Example(
            "Save the words buy milk in sayso-example.txt.",
            {"file_path": "sayso-example.txt", "content": "buy milk\n"},
        ),
        Example(
            "Make a script bin/answer.py that prints 42.",
            {"file_path": "bin/answer.py", "content": "print(42)\n"},
        ),
    ),
    returns=("file_path", "created", "diff"),
)
EDIT = Guide(
    (
        Example(
            "In sayso-example.txt, change milk to bread.",
            {"file_path": "sayso-example.txt", "old_string": "milk", "new_string": "bread"},
        ),
        Example(
            "Rename qty to quantity all through cart.js.",
            {
                "file_path": "cart.js",
                "old_string": "qty",
                "new_string": "quantity",
                "replace_all": True,
            },
        ),
    ),
    returns=("file_path", "replacements", "diff"),
)


def write(call: Call, file_path: PathArgument, content: TextArgument) -> Proposal:
    """Create a file, and its folders, or replace all of one. To change a part, use Edit."""
    target = EditedFile(call, file_path)
    if target.data and not is_binary(target.data):
        # Read shows neither a BOM nor CRLF, so content without them does not ask to drop them.
        old = target.stored
        bom = BOM if old.startswith(BOM) else ""
        line_end = "\r\n" if old.count("\r\n") * 2 > old.count("\n") else "\n"
        content = bom + restyled(content.removeprefix(bom), old.removeprefix(bom), line_end)
    if call.caller.is_model and target.familiarity != "current":
        _refuse_unseen_loss(target, content)
    return target.propose(content, in_part=False, created=target.data is None)


def _refuse_unseen_loss(target: EditedFile, content: str) -> None:
    kept = set(content.split("\n"))
    lost = [line for line in target.stored.split("\n") if line.strip() and line not in kept]
    if len(lost) > UNSEEN_LINES or sum(map(len, lost)) > UNSEEN_CHARACTERS:
        raise ToolError(
            f"Nothing was written: {target.shown} has {len(lost):,} lines that this would drop, "
            "and you have not read it as it is now. Read it first, or use Edit."
        )


def edit(
    call: Call,
    file_path: PathArgument,
    old_string: TextArgument,
    new_string: TextArgument,
    replace_all: bool = False,
    encoding: EncodingArgument = "",
) -> Proposal:
    """Replace exact text in a file. old_string must occur once, unless replace_all is set.
    Leave out Read's line numbers.
    """
    target = EditedFile(call, file_path, encoding)
    if not old_string and not target.data:
        return target.propose(new_string, replacements=1)
    data = target.require()
    if not encoding:
        require_text(data, target.shown)
    if not old_string:
        raise ToolError("old_string is empty. Give the text to replace, or use Write.")
    if old_string == new_string:
        raise ToolError("old_string and new_string are the same. Put the change in new_string.")

    stored = target.stored
    # Whoever spells out a carriage return means those very bytes.
    is_exact = "\r" in old_string and old_string in stored
    text, old = (stored, old_string) if is_exact else (plain(stored), plain(old_string))
    count = text.count(old)
    if not count:
        refuse_new_markers(call, text, old)
        raise _not_found(target, text, old)
    if not replace_all and text.find(old, text.find(old) + 1) >= 0:
        raise _ambiguous(text, old)
    target.check_size(len(text) + count * (len(new_string) - len(old)))
    new = new_string if old == old_string else plain(new_string)
    if text == stored:
        return target.propose(stored.replace(old, new), replacements=count)
    spans = (found.span() for found in re.finditer(re.escape(old), text))
    return target.propose(spliced(stored, spans, new), replacements=count)


def _not_found(target: EditedFile, text: str, old: str) -> ToolError:
    message = f"old_string is not in {target.shown}."
    if not (old.isascii() or is_utf8(target.stored)):
        return ToolError(f"{message} {not_utf8('The file')}")
    if is_notebook(target.path):
        return ToolError(f"{message} It is stored as JSON. {HOW_TO_EDIT}")
    nearest = nearest_lines(text.removeprefix(BOM), old)
    if nearest is None:
        return ToolError(f"{message} Read the file, and copy the text exactly.")
    number, lines = nearest
    if odd := odd_characters(lines, old):
        message += f" The file has {odd}, and old_string does not."
    elif odd := odd_characters(old, lines):
        message += f" old_string has {odd}, and the file does not."
    advice = f"The nearest text starts at line {number}. Copy it exactly, with its tabs and spaces:"
    return ToolError(f"{message} {advice}\n{lines}")


def _ambiguous(text: str, old: str) -> ToolError:
    numbers = list(islice(_line_numbers(text, old), MAX_NAMED_LINES + 1))
    named = ", ".join(map(str, numbers[:MAX_NAMED_LINES]))
    more = " and more" if len(numbers) > MAX_NAMED_LINES else ""
    return ToolError(
        f"old_string occurs more than once, at lines {named}{more}. "
        "Add nearby text to pick one, or set replace_all."
    )


def _line_numbers(text: str, old: str) -> Iterator[int]:
    start = -1
    while (start := text.find(old, start + 1)) >= 0:
        yield text.count("\n", 0, start) + 1
