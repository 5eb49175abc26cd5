import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.protocol import Caller, Rule
from sayso.routes.mentions.syntax import mentions_in
from support.scripts import ScriptedModel

CART = """\
import os

class Cart:
    @property
    def total(self):
        return 1

    @total.setter
    def total(self, value): ...

    def save(self): ...

def cached(function): ...
"""


@pytest.fixture(autouse=True)
def project(workspace):
    (workspace / "shop").mkdir()
    (workspace / "shop/cart.py").write_text(CART)
    (workspace / "shop/user.go").write_text("package shop\nfunc (u User) save() {}\n")
    (workspace / "my notes.txt").write_text("one\ntwo\nthree\n")


@pytest.fixture
def brief(server):
    def ask(prompt, caller=None, **more):
        answer = server.ask("briefing", caller, prompt=prompt, first=False, **more)
        return [part["text"] for part in answer["context"]], answer["notices"]

    return ask


def test_a_mention_attaches_just_what_it_names(brief):
    notes = "@my notes.txt\n1\tone\n2\ttwo\n3\tthree"
    save = "@shop/cart.py:11-11 (Cart.save)\n11\t    def save(self): ..."
    expected = {
        'Read @"my notes.txt".': notes,
        r"(see @my\ notes.txt), or @'my notes.txt'": notes,
        '@"my notes.txt":2-3': "@my notes.txt:2-3\n2\ttwo\n3\tthree",
        "Is @shop/cart.py:1 needed?": "@shop/cart.py:1-1\n1\timport os",
        "Why @cart.py#L1-L1?!": "@shop/cart.py:1-1\n1\timport os",
        "What is in @shop/?": "@shop/\nshop/cart.py\nshop/user.go",
        "Fix @Cart.save's bug": save,
        "Fix @cart.Cart.save().": save,
    }
    for prompt, text in expected.items():
        assert brief(prompt)[0] == [text], prompt


def test_a_class_comes_whole_and_a_property_with_its_setter(brief):
    [whole], notices = brief("@Cart class is slow")
    assert "def save" in whole and "import os" not in whole and "cached" not in whole
    assert notices == ["Attached shop/cart.py:3-11 (Cart)."]
    getter, setter = brief("@Cart.total")[0]
    assert "@property" in getter and "@total.setter" in setter


def test_a_definition_is_named_by_its_file_or_by_an_heir(brief, put):
    put("shop/gift.py", "class Gift(Cart):\n    def wrap(self): go()\ndef wrap(): go()\n")
    for prompt, attached in {
        "@Gift.save": "shop/cart.py:11-11 (Cart.save)",
        "@cart.py::save": "shop/cart.py:11-11 (Cart.save)",
        "See @./shop/gift.py::wrap.": "shop/gift.py:3-3 (wrap)",
        "@gift.py::Gift::wrap": "shop/gift.py:2-2 (Gift.wrap)",
    }.items():
        assert brief(prompt)[1] == [f"Attached {attached}."]
    assert "names no file" in brief("@gift.py::cached")[1][0]


def test_addresses_and_pasted_code_are_left_alone(brief, server):
    for prompt in [
        "Write to ann@shop or ann.b@cart.py",
        "Why?\n@cached\ndef price(): ...",
        "@cached\r\n@shop.route('/a', x=1)\r\nasync def price(): ...",
        "@cached(\n    seconds=3,\n)\ndef price(): ...",
        "@shop\nclass Price:",
        "@cached def price(): ...",
        "  @Override\n  public void run() {",
        "@Input()\n  name: string;",
        "Is `@cached` safe?\n```\n@Cart\n```",
        "@@ -1,3 +1,4 @@ and @ 5 each",
    ]:
        assert brief(prompt) == ([], []), prompt
    assert not (server.settings.workspace_state / "index.sqlite").exists()


def test_an_ambiguous_name_lists_its_candidates(brief):
    [told], notices = brief("Rename @save")
    assert notices == [told]
    assert told.split("\n") == [
        "@save is ambiguous, so nothing is attached.",
        "  @shop/cart.py:11-11 (Cart.save)",
        "  @shop/user.go:2-2 (User.save)",
    ]


def test_a_name_that_is_not_there_is_reported(brief):
    assert brief("Ask @ann about @shop/gone.py.") == (
        [],
        ["@shop/gone.py names no file, folder or symbol here."],
    )
    assert "ends at line 13" in brief("@shop/cart.py:90-99")[1][0]


def test_mentions_are_judged_and_audited_like_any_read(brief, workspace, server, tmp_path):
    (workspace / ".env").write_text("T=plum7\n")
    (tmp_path / "outside.key").write_text("plum7")
    caller = Caller(rules=(Rule("deny", "Read(shop/cart.py)", "the test"),))

    texts, notices = brief("@.env @../outside.key @shop/cart.py @Cart @shop/", caller)

    assert "plum7" not in str(texts) and "import os" not in str(texts)
    assert [n for n in notices if n.startswith("Attached")] == ["Attached shop/."]
    assert texts[-1] == "@shop/\nshop/user.go"
    log = (server.settings.workspace_state / "audit.jsonl").read_text().splitlines()
    assert [json.loads(line)["decision"] == "allow" for line in log] == [False] * 3 + [True]


def test_large_files_share_the_budget_and_small_ones_stay_whole(brief, workspace):
    for name in "ab":
        (workspace / name).write_text("a line of some length\n" * 1500)
    texts, notices = brief('@a,@b @"my notes.txt"', window=4096)
    assert 3500 < sum(map(len, texts)) < 4300
    assert texts[0].endswith("length\nCut to fit. The tools can read the rest.")
    assert texts[2].endswith("three") and "Cut to fit" in notices[1]


def test_a_crowd_of_mentions_is_cut_short(brief):
    texts, notices = brief(" ".join(f"@Cart{number}" for number in range(5000)))
    assert (texts, notices[-1]) == ([], "Only the first 30 mentions were looked up.")


def test_the_model_gets_files_and_images_before_the_prompt(workspace, make_agent):
    picture = b"\x89PNG\r\n\x1a\n" + bytes(20)
    (workspace / "shot.png").write_bytes(picture)
    model = ScriptedModel("Seen.")
    make_agent(model).chat("Does @shot.png match @Cart.save?")
    *_, image, code, prompt = model.requests[0].messages
    assert image.image == {"media_type": "image/png", "data": base64.b64encode(picture).decode()}
    assert (code.label, code.image) == ("mention", None)
    assert prompt.text == "Does @shot.png match @Cart.save?"


def test_completion_offers_the_next_step_or_a_name_at_any_depth(server, workspace):
    (workspace / ".env").write_text("T=plum7\n")
    expected = {
        "": ["my notes.txt", "shop/"],
        "SH": ["shop/"],
        "shop/": ["shop/cart.py", "shop/user.go"],
        "./shop/u": ["shop/user.go"],
        "car": ["shop/cart.py"],
        '"my': ["my notes.txt"],
        "../": [],
    }
    for prefix, paths in expected.items():
        assert server.ask("complete", prefix=prefix)["paths"] == paths, prefix


@given(st.text("@\"'`\\ \n.:#L-1a/(),"))
def test_any_prompt_gives_only_names_that_it_holds(prompt):
    for mention in mentions_in(prompt):
        for name, first, last in mention.spellings:
            assert name and 0 <= first <= last
            assert name in prompt or "\\ " in prompt or "`" in prompt
