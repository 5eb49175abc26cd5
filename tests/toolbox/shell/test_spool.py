import tempfile
from pathlib import Path
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from sayso.toolbox.shell import spool


@given(st.lists(st.binary(max_size=90), max_size=8), st.integers(0, 400), st.integers(1, 99))
def test_what_is_read_is_what_was_written_at_that_offset(chunks, start, length):
    with patch.multiple(spool, KEPT_BYTES=64, SHOWN_BYTES=20, MEMORY_BYTES=32):
        kept = spool.Spool(Path(tempfile.gettempdir()))
        for chunk in chunks:
            kept.write(chunk)
        whole = b"".join(chunks)
        begins, data = kept.read(start, length)
        assert data == whole[begins : begins + len(data)]
        if start >= len(whole) - 64:
            assert data == whole[start : start + length]
        kept.release()


def test_the_head_and_tail_outlast_a_disk_that_takes_no_more(tmp_path):
    kept = spool.Spool(tmp_path / "cannot be written")
    for chunk in (b"first\n", *[b"x\n" * 30_000] * 50, b"last\n"):
        kept.write(chunk)
    text, was_cut = kept.ends(0)
    assert was_cut and text.startswith("first\nx\n") and text.endswith("x\nlast\n")
