"""Read: a page of numbered lines, or an image."""

import base64
import io
from collections.abc import Iterator
from typing import Annotated, BinaryIO

from pydantic import Field

from sayso.filesystem.text import BOM, UNKNOWN, decoded, encoded, plain, valid
from sayso.protocol import Example, Json
from sayso.protocol.images import MAX_IMAGE_BYTES, image_type
from sayso.toolbox.cuts import LINE_CHARACTERS, LINE_CUT
from sayso.toolbox.files.access import (
    MAX_FILE_BYTES,
    PathArgument,
    explaining,
    open_regular,
)
from sayso.toolbox.files.encodings import (
    Encoding,
    EncodingArgument,
    is_utf8,
    not_utf8,
    require_text,
)
from sayso.toolbox.files.lookalikes import refuse_misspelt
from sayso.toolbox.files.notebooks import is_notebook, parse_notebook, show_cells
from sayso.toolbox.files.pdfs import read_pdf
from sayso.workspace.call import Call, ToolError
from sayso.workspace.secrets import Secrets
from sayso.workspace.seen import SeenFiles
from sayso.workspace.tool import Guide

PAGE_LINES = 2000
PAGE_CHARACTERS = 60_000

READ = Guide(
    (
        Example("What does README.md say?", {"file_path": "README.md"}),
        Example("Which port is set in config/app.yml?", {"file_path": "config/app.yml"}),
        Example(
            "Show 20 lines of cart.js from line 40.",
            {"file_path": "cart.js", "offset": 40, "limit": 20},
        ),
        Example("Summarise plan.txt for me.", {"file_path": "plan.txt"}),
    ),
    returns=("file_path", "content"),
)


def read(
    call: Call,
    file_path: PathArgument,
    offset: Annotated[int, Field(ge=0, description="First line, from 1.")] = 0,
    limit: Annotated[int | None, Field(ge=1, description="Number of lines.")] = None,
    pages: Annotated[str, Field(coerce_numbers_to_str=True, description="Like 1-5")] = "",
    encoding: EncodingArgument = "",
) -> Json:
    """Read a text file, with numbered lines, or an image, PDF or notebook."""
    path = call.workspace.resolve(file_path)
    shown, first = valid(call.workspace.shown(path)), max(offset, 1)
    refuse_misspelt(call, path)
    with explaining(shown), open_regular(path, shown) as file:
        data = file.read(MAX_FILE_BYTES + 1)
        call.workspace.part(SeenFiles).note(call.caller.reader, path, data)
        result: Json = {"file_path": shown}
        is_whole, is_pdf = len(data) <= MAX_FILE_BYTES, data.startswith(b"%PDF-")
        if (encoding or is_pdf) and not is_whole:
            raise ToolError(
                f"{shown} is over {MAX_FILE_BYTES >> 20} MiB. Use a command to read it."
            )
        if encoding:
            data = encoded(Encoding(encoding, data, shown).decode(data))
        elif media_type := image_type(data):
            return result | _image(data, media_type)
        elif is_pdf:
            return result | read_pdf(data, pages, PAGE_CHARACTERS)
        elif is_notebook(path) and (notebook := parse_notebook(data)):
            return result | show_cells(notebook, first, limit, PAGE_CHARACTERS)
        else:
            require_text(data, shown)
        file.seek(0)
        total = data.count(b"\n") + (not data.endswith(b"\n")) if is_whole else None
        lines = _shown_lines(io.BytesIO(data) if is_whole else file, first, call)
        result |= _page(lines, first, limit or PAGE_LINES, total)
    if call.caller.is_model and "note" in result and result["content"].count("\n") + 1 == limit:
        result["range"] = result.pop("note")  # it has what it asked for, so this is no warning
    # Only whole lines are judged, since the end of a huge file's start may be half a character.
    if not (encoding or is_utf8(decoded(data if is_whole else data.rpartition(b"\n")[0]))):
        result["warning"] = f"{not_utf8(shown)} Without it, {UNKNOWN} stands for each odd byte."
    return result


def _image(data: bytes, media_type: str) -> Json:
    if len(data) > MAX_IMAGE_BYTES:
        raise ToolError(f"The image is over {MAX_IMAGE_BYTES:,} bytes. Read a smaller copy.")
    image = {"media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"content": f"An image: {media_type}, {len(data):,} bytes.", "image": image}


def _page(lines: Iterator[str], first: int, limit: int, total: int | None) -> Json:
    page: list[str] = []
    number, room = 0, PAGE_CHARACTERS
    for number, line in enumerate(lines, 1):
        if number < first:
            continue
        numbered = f"{number}\t{line}"
        room -= len(numbered) + 1
        if len(page) == limit or room < 0:
            shown = f"{first}-{number - 1} of {total}" if total else f"{first}-{number - 1}"
            note = f"Lines {shown} are shown. For more, use offset={number}."
            return {"content": "\n".join(page), "note": note}
        page.append(numbered)
    if number and not page:
        raise ToolError(f"The file ends at line {number}. Use an offset up to that.")
    return {"content": "\n".join(page)} if page else {"content": "", "note": "The file is empty."}


def _shown_lines(file: BinaryIO, first: int, call: Call) -> Iterator[str]:
    """Each line as a page has it. Those before the `first` are only counted, and come empty."""
    for number, data in enumerate(_lines(file), 1):
        if number < first:
            yield ""
            continue
        line = plain(decoded(data)).removesuffix("\n").removeprefix(BOM if number == 1 else "")
        if len(line) > LINE_CHARACTERS:
            # Redacted before the cut, which could halve a secret.
            line = f"{call.workspace.part(Secrets).redact(line)[:LINE_CHARACTERS]} {LINE_CUT}"
        yield line


def _lines(file: BinaryIO) -> Iterator[bytes]:
    """The start of each line, so that a file of one huge line takes no memory."""
    while line := file.readline(4 * LINE_CHARACTERS + 4):
        yield line
        while line and not line.endswith(b"\n"):
            line = file.readline(1 << 20)
