import base64
import os

import pytest

from sayso.toolbox.files import reading


def read(server, name="f", **arguments):
    return server.call("Read", {"file_path": name, **arguments})


def test_lines_are_numbered_as_an_editor_numbers_them(server, workspace):
    (workspace / "f").write_bytes(b"\xef\xbb\xbfone\r\ncaf\xe9\x0c\xe2\x80\xa8x\n\nlast")
    content = "1\tone\n2\tcaf\ufffd\x0c\u2028x\n3\t\n4\tlast"
    result = read(server, str(workspace / "f"))
    assert "not UTF-8" in result.pop("warning")
    assert result == {"file_path": "f", "content": content}


def test_a_long_file_comes_in_pages_that_say_how_to_go_on(server, workspace):
    (workspace / "f").write_text("".join(f"line {n}\n" for n in range(1, 2502)))
    first = read(server)
    assert first["content"].endswith("\n2000\tline 2000")
    assert "offset=2001" in first["note"]
    assert read(server, offset=2001, limit="2")["content"] == "2001\tline 2001\n2002\tline 2002"
    assert "note" not in read(server, offset=2500, limit=2)
    assert "ends at line 2501" in read(server, offset=10**30)["error"]


def test_long_lines_are_cut_and_a_page_has_a_size_limit(server, workspace):
    (workspace / "f").write_text(("é" * 9000 + "\n") * 100)
    page = read(server)
    lines = page["content"].split("\n")
    assert all("[line cut" in line and "\ufffd" not in line for line in lines)
    assert len(page["content"]) <= reading.PAGE_CHARACTERS
    assert f"offset={len(lines) + 1}" in page["note"]


def test_a_file_too_large_to_hold_is_still_paged(server, workspace, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 10)
    (workspace / "f").write_text("first line\nsecond line\nthird line\n")
    assert read(server, offset=3)["content"] == "3\tthird line"


def test_an_empty_file_says_so(server, workspace):
    (workspace / "f").touch()
    assert read(server) == {"file_path": "f", "content": "", "note": "The file is empty."}


def test_an_image_is_known_by_its_bytes(server, workspace):
    data = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
    (workspace / "shot.jpg").write_bytes(data)
    image = {"media_type": "image/png", "data": base64.b64encode(data).decode()}
    assert read(server, "shot.jpg")["image"] == image
    (workspace / "shot.jpg").write_bytes(data + bytes(reading.MAX_IMAGE_BYTES))
    assert "smaller" in read(server, "shot.jpg")["error"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("Read", {}), ("Write", {"content": "x"}), ("Edit", {"old_string": "a", "new_string": "b"})],
)
def test_what_is_not_a_file_gets_a_short_error_at_once(server, workspace, tool, arguments):
    os.mkfifo(workspace / "pipe")
    (workspace / "folder").mkdir()
    (workspace / "loop").symlink_to("loop")
    (workspace / "file").touch()
    causes = {
        "pipe": "pipe",
        "folder": "is a folder",
        "": "is a folder",
        "loop": "loop of symbolic links",
        "file/below": "not a folder",
        "n" * 3000: "too long",
    }
    for name, cause in causes.items():
        error = server.call(tool, {"file_path": name, **arguments})["error"]
        assert cause in error
        assert len(error) < 400
    for name in ("a\0b", "n" * 5000):
        assert server.post(tool, {"file_path": name, **arguments}).status_code == 400


def test_a_binary_or_missing_file_gets_a_short_error(server, workspace):
    (workspace / "f").write_bytes(b"\x7fELF\0\0" * 1000)
    assert "binary" in read(server)["error"]
    assert "does not exist" in read(server, "no/such")["error"]
