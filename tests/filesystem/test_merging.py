import random

from sayso.filesystem.diffs import hunk_texts
from sayso.filesystem.merging import has_marks, merge_texts, with_hunks


def edited(rng, lines, tag):
    choices = lambda line: ([line], [line], [line], [], [f"{tag} {line}"], [line, f"{tag}+{line}"])  # noqa: E731
    return "".join(new for line in lines for new in rng.choice(choices(line)))


def test_edits_far_apart_both_stand():
    for seed in range(200):
        rng = random.Random(seed)
        end = rng.choice(["\n", "\r\n"])
        top, gap, bottom = ([f"{part}{n}{end}" for n in range(8)] for part in "tgb")
        base, gap = "".join(top + gap + bottom), "".join(gap)
        new_top, new_bottom = edited(rng, top, "user"), edited(rng, bottom, "draft")
        users, drafts = new_top + gap + "".join(bottom), "".join(top) + gap + new_bottom
        both = new_top + gap + new_bottom
        assert merge_texts(base, users, drafts) == (both, False)
        assert merge_texts(base, both, drafts) == (both, False)
        count = len(hunk_texts(base, users))
        assert with_hunks(base, both, range(count)) == users
        assert with_hunks(base, both, range(count, 99)) == drafts


def test_a_conflict_keeps_both_sides():
    text, has_conflict = merge_texts("a\nb", "a\nmine", "a\nits")
    assert has_conflict and has_marks(text)
    assert text == "a\n<<<<<<< the user's\nmine\n=======\nits\n>>>>>>> the draft's\n"
    assert merge_texts("a\n", "a\nmine\n", "a\nits\n").has_conflict
