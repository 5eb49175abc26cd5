"""Regions and splices keep every line that the model did not change."""

from hypothesis import given
from hypothesis import strategies as st

from sayso.models.guided.regions import LEFT_OUT, excerpt, regions_of, size_of
from sayso.models.guided.splicing import code_in, fenced, smallest_edit, spliced

LINE = st.text("ab `}", max_size=8)
LINES = st.lists(LINE, min_size=1, max_size=30)


@given(LINES, st.integers(1, 60))
def test_regions_cover_the_text_in_order_within_their_size(lines, most):
    regions = list(regions_of(lines, most))

    assert [number for region in regions for number in region] == list(range(len(lines)))
    assert all(len(region) == 1 or size_of(lines, region) <= most for region in regions)


@given(LINES, st.integers(30, 90))
def test_an_excerpt_fits_its_room_and_invents_no_line(lines, room):
    shown = excerpt("\n".join(lines), "ab", room)

    assert len(shown) <= room + 2 * len(LEFT_OUT)
    assert set(shown.split("\n")) <= {*lines, LEFT_OUT}


@given(LINES, LINES)
def test_the_smallest_edit_turns_the_old_text_into_the_new(old, new):
    taken, put = smallest_edit(old, new)
    whole = "\n".join(old)

    assert whole.find(taken) == whole.rfind(taken)
    assert whole.replace(taken, put) == "\n".join(new)


@given(LINES)
def test_a_fenced_text_comes_back_whole(lines):
    assert code_in(f"Here:\n{fenced(chr(10).join(lines))}\nDone.", True) == lines


def test_a_method_written_at_the_margin_is_indented_as_the_old_one_was():
    old = ["class A:", "    def f(self):", "        return 1"]

    assert spliced(old, range(1, 3), ["def f(self):", "    return 2"]) == [
        *old[:2],
        "        return 2",
    ]
