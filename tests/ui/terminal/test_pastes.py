import pytest

from sayso.protocol import UsageError
from sayso.protocol.images import MAX_IMAGE_BYTES
from sayso.ui.terminal.pastes import Pastes

PNG = b"\x89PNG\r\n\x1a\n"


@pytest.mark.parametrize(
    "form", ["{}/a b.PNG", "'{}/a b.PNG' ", r"{}/a\ b.PNG", "file://{}/a%20b.PNG\r\n"]
)
def test_a_dropped_image_is_attached_however_the_terminal_spells_it(form, tmp_path):
    (tmp_path / "a b.PNG").write_bytes(PNG)
    pastes = Pastes()
    placeholder = pastes.take(form.format(tmp_path))
    assert pastes.images_in(f"See {placeholder}")[placeholder]["media_type"] == "image/png"
    assert pastes.images_in("It was deleted") == {}


@pytest.mark.parametrize("form", ["{}/missing.png", "cannot open {}/a.png", "it's", "", "~\0.png"])
def test_other_short_text_is_pasted_as_it_is(form, tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    assert Pastes().take(form.format(tmp_path)) == form.format(tmp_path)


@pytest.mark.parametrize(
    ("data", "complaint"),
    [(b"text", "not a PNG"), (PNG + bytes(MAX_IMAGE_BYTES), "smaller")],
    ids=["text", "huge"],
)
def test_an_image_that_no_model_takes_is_refused(data, complaint, tmp_path):
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(UsageError, match=complaint):
        Pastes().take(str(tmp_path / "a.png"))


def test_a_paste_that_holds_a_placeholder_comes_back_whole():
    pastes = Pastes()
    first = pastes.take("x" * 2000)
    second = pastes.take(f"{first}\r\n" * 20)
    assert pastes.unfolded(second) == f"{first}\n" * 20
