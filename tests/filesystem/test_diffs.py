import re

from hypothesis import given
from hypothesis import strategies as st

from sayso.filesystem.diffs import unified_diff

TEXTS = st.tuples(st.lists(st.sampled_from("aaabcdefghij")), st.sampled_from(["", "\n"])).map(
    lambda parts: "\n".join(parts[0]) + parts[1]
)


def patched(text, diff):
    old, new, done = text.splitlines(keepends=True), [], 0
    for line in re.findall(r".*\n(?:\\ No newline.*\n)?", diff)[2:]:
        line = line.removesuffix("\n\\ No newline at end of file\n")
        if head := re.match(r"@@ -(\d+),(\d+) \+(\d+),(\d+)", line):
            start = int(head[1]) - (head[2] != "0")
            new, done = new + old[done:start], start
            assert len(new) == int(head[3]) - (head[4] != "0")
            continue
        if line[0] in " -":
            assert old[done] == line[1:]
            done += 1
        if line[0] in " +":
            new.append(line[1:])
    return "".join(new + old[done:])


@given(TEXTS, TEXTS)
def test_a_diff_turns_the_old_text_into_the_new(before, after):
    assert patched(before, unified_diff("f", before, after)) == after


def test_far_changes_get_a_hunk_each():
    before = "".join(f"{n}\n" for n in range(1, 21))
    after = before.replace("\n2\n", "\ntwo\n").replace("19\n", "")
    assert unified_diff("f", before, after) == (
        "--- a/f\n+++ b/f\n@@ -1,5 +1,5 @@\n 1\n-2\n+two\n 3\n 4\n 5\n"
        "@@ -16,5 +16,4 @@\n 16\n 17\n 18\n-19\n 20\n"
    )


def test_many_changes_in_a_large_file_show_just_the_changed_lines():
    for line in ("same {}\nold\n", "same\nold\n"):
        before = "".join(line.format(n) for n in range(20_000))
        diff = unified_diff("f", before, before.replace("old", "new"))
        assert (diff.count("\n-old\n+new"), diff.count("\n-same")) == (20_000, 0)
