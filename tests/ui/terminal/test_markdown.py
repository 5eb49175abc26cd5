import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.ui.terminal.markdown import MarkdownStream


def drawn(*pieces):
    stream = MarkdownStream()
    return "".join(map(stream.feed, pieces)) + stream.finish()


def without_colour(text):
    return re.sub(r"\x1b\[[\d;]*m", "", text)


@pytest.mark.parametrize("line", ["x[/]y[red]", "List<T> a", "2*3*4", "__init__.py", "a ** b ** c"])
def test_what_is_not_markup_is_drawn_as_written(line):
    assert without_colour(drawn(line)) == line + "\n"


def test_code_is_coloured_and_copies_whole():
    code = "def f():\n    return '" + "long " * 50 + "'\n\n# **not bold**\n"
    output = drawn(f"```python\n{code}```\nAfter.")
    assert without_colour(output) == code + "After.\n"
    assert "\x1b[" in output


def test_a_table_keeps_every_cell():
    output = without_colour(drawn("| a | b |\n|---|---|\n| [red]1 | 2 | extra |\n"))
    assert all(cell in output for cell in ("a", "b", "[red]1", "2", "extra")) and "|" not in output


PIECES = ["```", "py", "\n", "\r\n", "| a ", "|--", "**", "`", "# ", "- ", "word ", "\x1b[2J", "é"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_how_a_reply_is_split_changes_nothing_and_no_word_or_escape_slips(pieces):
    output = drawn(*pieces)
    assert output == drawn("".join(pieces))
    assert "\x1b" not in without_colour(output)
    if "```" not in pieces:  # the words after a fence name its language
        assert without_colour(output).count("word") == pieces.count("word ")


def test_a_long_list_item_wraps_under_its_first_word(monkeypatch):
    monkeypatch.setenv("COLUMNS", "24")
    assert MarkdownStream().feed("- one two three four five six\n") == (
        "• one two three four\n  five six\n"
    )
