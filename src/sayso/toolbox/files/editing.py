"""Write and Edit."""

import re
from collections.abc import Iterator
from itertools import islice

from sayso.filesystem.text import BOM, decoded, is_binary, plain, restyled, spliced
from sayso.protocol import Example
from sayso.toolbox.cuts import refuse_new_markers
from sayso.toolbox.files.access import PathArgument, TextArgument, require_text
from sayso.toolbox.files.changes import EditedFile
from sayso.toolbox.files.nearest import nearest_lines
from sayso.workspace.call import Call, Proposal, ToolError
from sayso.workspace.tool import Guide

MAX_NAMED_LINES = 20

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
        old = decoded(target.data)
        bom = BOM if old.startswith(BOM) else ""
        line_end = "\r\n" if old.count("\r\n") * 2 > old.count("\n") else "\n"
        content = bom + restyled(content.removeprefix(bom), old.removeprefix(bom), line_end)
    return target.propose(content, created=target.data is None)


def edit(
    call: Call,
    file_path: PathArgument,
    old_string: TextArgument,
    new_string: TextArgument,
    replace_all: bool = False,
) -> Proposal:
    """Replace exact text in a file. old_string must occur once, unless replace_all is set.
    Leave out Read's line numbers.
    """
    target = EditedFile(call, file_path)
    if not old_string and not target.data:
        return target.propose(new_string, replacements=1)
    if target.data is None:
        raise ToolError(f"{target.shown} does not exist. Glob finds files, and Write creates one.")
    require_text(target.data, target.shown)
    if not old_string:
        raise ToolError("old_string is empty. Give the text to replace, or use Write.")
    if old_string == new_string:
        raise ToolError("old_string and new_string are the same. Put the change in new_string.")

    stored = decoded(target.data)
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
    nearest = nearest_lines(text.removeprefix(BOM), old)
    if nearest is None:
        return ToolError(f"{message} Read the file, and copy the text exactly.")
    number, lines = nearest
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
