"""What an editor shows inside a tool call: diffs, and text that Markdown leaves alone."""

import re
from pathlib import Path

from acp import schema

from sayso.events import ToolResult
from sayso.protocol import ToolKind
from sayso.protocol.text import printable
from sayso.ui.text import describe_result

Content = schema.ContentToolCallContent | schema.FileEditToolCallContent
DIFF_HEAD = re.compile(r"--- (?P<old>.*)\n\+\+\+ b/(?P<name>.*)\n")
NO_NEWLINE = "\n\\ No newline at end of file\n"
TEXT_FIELDS = ("content", "stdout", "stderr", "report", "error")


def words(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=printable(text.replace("\r\n", "\n")))


def prose(text: str) -> Content:
    return schema.ContentToolCallContent(content=words(text))


def verbatim(text: str) -> Content:
    fence = "```" + max(re.findall(r"`{3,}", text), key=len, default="")
    return prose("\n".join([fence, printable(text.rstrip("\n")), fence]))


def result_content(result: ToolResult, kind: ToolKind, workspace: Path) -> list[Content]:
    fields = {} if result.status == "refused" else result.result  # that is advice for the model
    if isinstance(diff := fields.get("diff"), str):
        return diff_or_text(kind, diff, workspace)
    texts = [str(fields[name]).rstrip() for name in TEXT_FIELDS if fields.get(name)]
    if not texts or fields.get("exit_code"):
        texts.append(describe_result(result))
    return [verbatim("\n".join(texts))]


def diff_or_text(kind: ToolKind, text: str, workspace: Path) -> list[Content]:
    """Editors want the old text and the new, so each hunk of a unified diff gives a pair."""
    # A command can be written to look like a diff, and must not be shown as one.
    if kind != "edit" or not (head := DIFF_HEAD.match(text)):
        return [verbatim(text)]
    path, is_new = printable(str(workspace / head["name"])), head["old"] == "/dev/null"
    hunks = re.split(r"(?m)^@@ .*\n", text)[1:] or [""]
    pairs: list[Content] = [
        schema.FileEditToolCallContent(
            path=path, old_text=None if is_new else _side(hunk, "-"), new_text=_side(hunk, "+")
        )
        for hunk in hunks
    ]
    return pairs + [verbatim(note) for note in re.findall(r"(?m)^\[diff cut.*", text)]


def _side(hunk: str, sign: str) -> str:
    lines = re.findall(rf"(?m)^[ {sign}](.*\n(?:\\.*\n)?)", hunk)
    return printable("".join(line.removesuffix(NO_NEWLINE) for line in lines))
