import json

import pytest

from sayso.toolbox.files import pdfs


@pytest.mark.parametrize(
    ("encoding", "stored_as", "word"),
    [("GBK", "gbk", "中文"), ("latin-1", "latin-1", "café"), ("utf-16", "utf-16-be", "\ufeffé")],
)
def test_another_encoding_is_named_and_never_guessed(model, workspace, encoding, stored_as, word):
    path = workspace / "a"
    path.write_bytes(f"{word}\r\nold\r\n".encode(stored_as))
    text = model("Read", file_path="a")
    assert "not UTF-8" in text and "encoding" in text
    plain = word.lstrip("\ufeff")
    assert model("Read", file_path="a", encoding=encoding) == f"1\t{plain}\n2\told"
    edit = {"file_path": "a", "old_string": "old", "new_string": f"{plain}\nnew"}
    assert "encoding" in model("Edit", **edit).partition("error:")[2]
    assert model("Edit", **edit, encoding=encoding) == "Edited a at line 2."
    assert path.read_bytes() == f"{word}\r\n{plain}\r\nnew\r\n".encode(stored_as)


@pytest.mark.parametrize(
    ("data", "tool", "arguments", "cause"),
    [
        (b"\xe9\nx\n", "Write", {"content": "\ufffd\nö\n"}, "mix two encodings"),
        (b"\xc3\xa9 x", "Edit", {"new_string": "ö", "encoding": "latin-1"}, "is UTF-8"),
        (b"\xe9 x", "Edit", {"new_string": "中", "encoding": "latin-1"}, "U+4E2D"),
        (b"\xe9 x", "Edit", {"new_string": "y", "encoding": "ascii"}, "byte 0"),
        (b"\x87\x90 x", "Edit", {"new_string": "y", "encoding": "cp932"}, "other bytes"),
    ],
)
def test_encodings_are_never_mixed(model, workspace, data, tool, arguments, cause):
    (workspace / "a").write_bytes(data)
    old = {"old_string": "x"} if tool == "Edit" else {}
    assert cause in model(tool, file_path="a", **old, **arguments)
    assert (workspace / "a").read_bytes() == data


@pytest.mark.parametrize("name", ["klingon", "base64", "punycode", "a\0"])
def test_what_is_no_encoding_is_refused(server, name):
    response = server.post("Read", {"file_path": "a", "encoding": name})
    assert response.status_code == 400 and "no text encoding" in response.text


@pytest.fixture
def notebook(workspace):
    plot = {
        "output_type": "display_data",
        "data": {"image/png": "A" * 2000, "text/plain": "<Fig>"},
    }
    stream = {"output_type": "stream", "name": "stdout", "text": ["row\n"] * 900 + ["last\n"]}
    error = {"output_type": "error", "ename": "E", "evalue": "", "traceback": ["\x1b[31mOops"]}
    cells = [
        {
            "cell_type": "code",
            "execution_count": number,
            "id": f"c{number}",
            "metadata": {},
            "outputs": [plot, error, stream][: 3 if number == 0 else 1],
            "source": ["x = 'é'\n", f'plot("{number}")'],
        }
        for number in range(40)
    ]
    document = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    path = workspace / "a.ipynb"
    path.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n")
    return path


def test_a_notebook_reads_as_cells_with_short_outputs(model, notebook):
    text = model("Read", file_path="a.ipynb")
    assert "[code cell c39]\nx = 'é'\nplot(\"39\")\n[output]\n<Fig>\n(image/png, not shown)" in text
    assert "\nOops\n" in text and "\nlast\n" in text and "NotebookEdit" in text and len(text) < 6000
    assert "offset=4" in model("Read", file_path="a.ipynb", offset=2, limit=2)


def test_a_cell_is_changed_and_nothing_else(model, notebook):
    before = notebook.read_text()
    path = {"notebook_path": "a.ipynb"}
    text = model(
        "NotebookEdit",
        **path,
        cell_id="c1",
        edit_mode="insert",
        cell_type="markdown",
        new_source="# A",
    )
    added = json.loads(notebook.read_text())["cells"][2]
    assert text == f"Inserted cell {added['id']} of a.ipynb." and "outputs" not in added
    model("NotebookEdit", **path, cell_id="cell-2", edit_mode="delete")
    assert notebook.read_text() == before
    model("NotebookEdit", **path, cell_id="c3", new_source="a\nb")
    cell = json.loads(notebook.read_text())["cells"][3]
    assert (cell["source"], cell["outputs"], cell["execution_count"]) == (["a\n", "b"], [], None)
    assert "new_source is missing" in model("NotebookEdit", **path, cell_id="c3")
    assert "c0, c1" in model("NotebookEdit", **path, cell_id="none", new_source="a")


def test_an_edit_rule_holds_for_notebooks(server, notebook):
    arguments = {"notebook_path": "a.ipynb", "cell_id": "c0"}
    assert (
        server.post("NotebookEdit", arguments, mode="full", deny=["Edit(*.ipynb)"]).status_code
        == 403
    )


def test_an_edit_that_breaks_a_notebook_gets_a_warning(model, notebook):
    text = model("Edit", file_path="a.ipynb", old_string='"id": "c7",', new_string='"id": ')
    assert "warning:" in text and "not valid JSON" in text
    assert model("Read", file_path="a.ipynb", limit=1).startswith("1\t{")


def a_pdf(*pages):
    """The least that is a PDF, with one line of text on each page."""
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for text in pages:
        drawn = f"BT /F 12 Tf 9 9 Td ({text}) Tj ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R{font}>>")
        objects.append(f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream")
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer<</Size {size}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()


@pytest.mark.slow
def test_a_pdf_reads_by_pages(model, workspace):
    (workspace / "a.pdf").write_bytes(a_pdf("", *(f"Text {n}" for n in range(2, 26))))
    text = model("Read", file_path="a.pdf")
    assert text.startswith(f"[page 1 of 25]\n{pdfs.NO_TEXT}\n[page 2 of 25]\nText 2\n")
    assert text.endswith('Text 20\nwarning: For more, use pages="21-25".')
    assert model("Read", file_path="a.pdf", pages=24) == "[page 24 of 25]\nText 24"
    assert "like 3 or 1-5" in model("Read", file_path="a.pdf", pages="5-2")


@pytest.mark.slow
def test_a_bad_pdf_gets_a_short_error(model, workspace, monkeypatch):
    (workspace / "a.pdf").write_bytes(a_pdf("One"))
    assert "ends at page 1" in model("Read", file_path="a.pdf", pages="2")
    (workspace / "b.pdf").write_bytes(a_pdf("One")[:60])
    assert model("Read", file_path="b.pdf").startswith("error: The PDF is damaged")
    monkeypatch.setattr(pdfs, "SECONDS", 0.001)
    assert "fewer pages" in model("Read", file_path="a.pdf")
