"""Jupyter notebooks: their cells as text, and NotebookEdit."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from sayso.filesystem.text import BOM, lines_of, restyled
from sayso.protocol import Example, Json
from sayso.toolbox.cuts import both_ends
from sayso.toolbox.files.access import PathArgument, TextArgument
from sayso.toolbox.files.changes import EditedFile
from sayso.toolbox.screen import as_on_screen
from sayso.workspace.call import Call, Proposal, ToolError
from sayso.workspace.tool import Guide

OUTPUT_CHARACTERS = 1000  # of all of one cell's outputs
HOW_TO_EDIT = (
    "To change a cell, use_tool NotebookEdit(notebook_path, cell_id, new_source, "
    'edit_mode=replace|insert|delete, cell_type). Read with encoding="utf-8" gives the raw JSON.'
)
EDIT_CELL = Guide(
    (
        Example(
            "Start a notebook sayso-example.ipynb that prints 42.",
            {
                "notebook_path": "sayso-example.ipynb",
                "new_source": "print(42)",
                "edit_mode": "insert",
            },
        ),
    ),
    returns=("file_path", "cell_id", "edit_mode", "diff"),
)
CellText = str | list[str]  # a notebook may store text by lines


class CellOutput(BaseModel, defer_build=True):
    text: CellText = ""
    data: Json = {}
    traceback: list[str] = []
    ename: str = ""
    evalue: str = ""


class Cell(BaseModel, defer_build=True):
    cell_type: str
    source: CellText = ""
    id: str = ""
    outputs: list[CellOutput] = []


class Notebook(BaseModel, defer_build=True):
    """What is read of format 4. A change goes to the JSON itself, so that all else stays."""

    cells: list[Cell]
    nbformat_minor: int = 0

    @property
    def ids(self) -> list[str]:
        """Before format 4.5, cells have none, and go by their places."""
        return [cell.id or f"cell-{index}" for index, cell in enumerate(self.cells)]


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def parse_notebook(data: bytes) -> Notebook | None:
    try:
        return Notebook.model_validate_json(data.removeprefix(BOM.encode()))
    except ValidationError:
        return None


def show_cells(notebook: Notebook, first: int, limit: int | None, room: int) -> Json:
    """A page of cells, from the `first`, which counts from 1."""
    count, ids = len(notebook.cells), notebook.ids
    if first > max(count, 1):
        raise ToolError(f"The notebook has {count} cells. Use an offset up to that.")
    shown: list[str] = []
    for index in range(first - 1, count)[:limit]:
        text = _cell_text(notebook.cells[index], ids[index])
        if shown and len(text) > room:
            break
        shown.append(both_ends(text, room))
        room -= len(text)
    last = first + len(shown) - 1
    more = f"Cells {first}-{last} of {count} are shown. For more, use offset={last + 1}. "
    return {"content": "\n".join(shown), "note": (more if last < count else "") + HOW_TO_EDIT}


def _cell_text(cell: Cell, name: str) -> str:
    text = f"[{cell.cell_type} cell {name}]\n{''.join(cell.source)}"
    outputs = as_on_screen("\n".join(map(_output_text, cell.outputs))).strip("\n")
    return f"{text}\n[output]\n{both_ends(outputs, OUTPUT_CHARACTERS)}" if outputs else text


def _output_text(output: CellOutput) -> str:
    if output.ename:
        return "\n".join(output.traceback) or f"{output.ename}: {output.evalue}"
    words = output.data.get("text/plain", output.text)
    lines = ["".join(map(str, words)).rstrip("\n")] if isinstance(words, str | list) else []
    unseen = [kind for kind in output.data if kind.startswith("image/") or not words]
    return "\n".join(filter(None, lines + [f"({kind}, not shown)" for kind in unseen]))


def notebook_edit(
    call: Call,
    notebook_path: PathArgument,
    new_source: TextArgument | None = None,
    cell_id: Annotated[str, Field(coerce_numbers_to_str=True)] = "",
    cell_type: Literal["code", "markdown", "raw"] | None = None,
    edit_mode: Literal["replace", "insert", "delete"] = "replace",
) -> Proposal:
    """Replace or delete a cell of a Jupyter notebook, or insert one after cell_id (with no
    cell_id, at the start)."""
    if new_source is None and edit_mode != "delete":
        raise ToolError("new_source is missing. Give the cell's whole new text.")
    target, source = EditedFile(call, notebook_path), new_source or ""
    if target.data or edit_mode != "insert":
        data = target.require()
    else:
        data = b'{"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}'
    if not (is_notebook(target.path) and (notebook := parse_notebook(data))):
        raise ToolError(f"{target.shown} is not an .ipynb notebook of format 4. Use Edit.")
    document = json.loads(data)
    cells: list[Json] = document["cells"]
    if edit_mode == "insert":
        index = _index_of(notebook, cell_id) + 1 if cell_id else 0
        # From the content, so that the cell which is approved is the cell which is written.
        fresh_id = hashlib.sha256(data + source.encode()).hexdigest()[:8]
        cell: Json = {"metadata": {}} | ({"id": fresh_id} if notebook.nbformat_minor >= 5 else {})
        cells.insert(index, dict(sorted(_with_source(cell, source, cell_type or "code").items())))
        name = cell.get("id", f"cell-{index}")
    else:
        index = _index_of(notebook, cell_id)
        name, old = notebook.ids[index], cells.pop(index)
        if edit_mode == "replace":
            cells.insert(index, _with_source(old, source, cell_type or old["cell_type"]))
    return target.propose(_written(document, target.stored), cell_id=name, edit_mode=edit_mode)


def _index_of(notebook: Notebook, cell_id: str) -> int:
    ids = notebook.ids
    if cell_id in ids:
        return ids.index(cell_id)
    if (place := re.fullmatch(r"(?:cell-)?([0-9]{1,6})", cell_id)) and int(place[1]) < len(ids):
        return int(place[1])
    raise ToolError(f"There is no cell {cell_id!r:.40}. Give one of: {', '.join(ids):.600}")


def _with_source(cell: Json, source: str, cell_type: str) -> Json:
    """Outputs go, since they came from other code."""
    changed = cell | {"cell_type": cell_type, "source": lines_of(source)}
    for_code: Json = {"execution_count": None, "outputs": []}
    if cell_type == "code":
        changed.pop("attachments", None)
        return changed | for_code
    return {name: value for name, value in changed.items() if name not in for_code}


def _written(document: Json, old: str) -> str:
    """In the layout that the file had, so that a diff shows only the cell."""
    indent = re.match(rf"{BOM}?\{{\r?\n([ \t]*)", old)
    is_escaped = old.isascii() and bool(re.search(r"(?<!\\)\\u(?!00[01])", old))
    text = json.dumps(document, indent=indent[1] if indent else 1, ensure_ascii=is_escaped)
    text = (BOM if old.startswith(BOM) else "") + text + ("" if old.endswith("}") else "\n")
    return restyled(text, old, "\r\n" if "\r\n" in old else "\n")
