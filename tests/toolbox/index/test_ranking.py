import pytest

OVERLOADED = {
    "a.py": """\
    class Context:
        @overload
        def invoke(self, callback: int) -> int: ...
        @overload
        def invoke(self, callback: str) -> str:
            """
    + '"""Invoke, invoke."""'
    + """
        def invoke(self, callback):
            return self.run(callback, with_many, other_words, that_lower, its_score)
    """,
    "a.pyi": "def invoke(callback: int) -> int: ...",
    "b.ts": "function load(a: 1): 1;\nfunction load(a: 2): 2;\nfunction load(a) { return a }",
    "c.java": "interface Shape { int area(); }\nclass Square { int area() { return a * b; } }",
    "d.rs": "trait Priced { fn price(&self); }\nimpl Priced for Cart { fn price(&self) { x } }",
}


def test_a_body_comes_before_its_stubs(found):
    assert found(OVERLOADED, "invoke")[0] == "a.py:7 Context.invoke"
    assert found({}, "Context.invoke", path="a.py").count("a.py:3 Context.invoke") == 0
    assert found({}, "load") == ["b.ts:3 load"]
    assert found({}, "area")[0] == "c.java:2 Square.area"
    assert found({}, "price")[0] == "d.rs:2 Cart.price"


def test_code_comes_before_docs_and_tests_unless_they_are_asked_for(found):
    files = {
        "src/pay.py": "def refund(card):\n    # The money goes back.\n    bank.send(card)",
        "docs/pay.md": "# Refunds\nA refund: the money goes back to the card.",
        "tests/test_pay.py": "def test_refund():\n    assert refund(card).money_goes_back",
        "CHANGELOG.md": "# Refunds\nRefund money to a card.",
    }
    for query, path in {
        "how is money refunded to a card": "src/pay.py",
        "docs on money refunded to a card": "docs/pay.md",
        "test that money is refunded to a card": "tests/test_pay.py",
        "changelog: money refunded to a card": "CHANGELOG.md",
    }.items():
        assert found(files, query)[0].startswith(path), query


def test_a_path_narrows_the_results(found, server, workspace):
    files = dict.fromkeys(["a/x.py", "ab/x.py", "a/[id]/y.ts"], "walrus")
    for path, expected in {
        "a": "a/[id]/y.ts a/x.py",
        "./a/": "a/[id]/y.ts a/x.py",
        str(workspace / "ab"): "ab/x.py",
        "a/[id]": "a/[id]/y.ts",
        "*.py": "a/x.py ab/x.py",
        "a/**/*.ts": "a/[id]/y.ts",
    }.items():
        assert sorted(found(files, "walrus", path=path)) == [f"{p}:1" for p in expected.split()]
    for path in ("b", "../x", "/"):
        answer = server.call("search_code", {"query": "walrus", "path": path})
        assert "No indexed file is in" in answer["error"]


@pytest.mark.parametrize(
    "code",
    [
        'raise Bad(f"the port {port} of {host} is taken; " "choose another with {flag}")',
        'raise Bad("the port %s of %s is taken" % (port, host) + "; choose another with " + flag)',
        'text = f"the port {self.port!r} of {host} is taken"\n    fail(text + hint())',
    ],
)
def test_a_message_that_is_built_from_pieces_finds_its_code(found, code):
    message = "the port http of example is taken; choose another with listen"
    files = {f"tests/test_{n}.py": f"def test():\n    assert '{message}' in out" for n in range(3)}
    files |= {"listen.py": "def listen_http(port):\n    'An example: choose another port.'"}
    files |= {"bind.py": f"def bind():\n    {code}"}
    assert found(files, f"Error: {message}")[0] == "bind.py:2 bind"


def test_a_declared_message_leads_to_the_code_that_uses_it(found):
    files = {
        "errors.go": 'package a\nvar ErrFull = errors.New("the queue has no room")',
        "push.go": "package a\nfunc Push() error { return ErrFull }",
    }
    assert sorted(found(files, "the queue has no room")) == [
        "errors.go:2 ErrFull",
        "push.go:2 Push",
    ]


def test_a_question_finds_the_spellings_that_code_uses(found):
    files = {"a.py": "def rm_tmp_dirs(): go()", "b.py": "def temper(): direct()"}
    assert found(files, "the temporary directory") == ["a.py:1 rm_tmp_dirs"]


def test_an_inherited_method_is_found_by_its_heir(found):
    files = {
        "base.py": "class Base:\n    def save(self): go()\n    def load(self): go()",
        "other.py": "class Other:\n    def save(self): go()",
        "heirs.py": """\
            class Left(base.Base, Generic[T], metaclass=Other): ...
            class Right(Base):
                def save(self): go()
            class Both(
                Left,  # (first)
                Right,
            ): ...
            class Loop(Loop): ...
        """,
        "a.ts": "class Shape { draw() {} }\nclass Box<T extends Pen> extends Shape<T> {}",
        "pen.ts": "class Pen { draw() {} }",
        "g/a.go": "package g\ntype Engine struct {\n\t*Group\n\tname Pen\n}\ntype Group struct{}",
        "g/b.go": "package g\nfunc (g *Group) Use() {}",
    }
    for query, first in {
        "Left.save": "base.py:2 Base.save",
        "Both.save": "heirs.py:3 Right.save",
        "heirs.py::Both::load": "base.py:3 Base.load",
        "Box.draw": "a.ts:1 Shape.draw",
        "Engine.Use": "g/b.go:2 Group.Use",
        "other.py::save": "other.py:2 Other.save",
    }.items():
        assert found(files, query)[0] == first, query
        files = {}
    assert found({}, "Loop.save")


@pytest.mark.parametrize(
    "files",
    [
        {  # the better one is called where the question's other words stand
            "a.py": "def scale(image): return image.crop()",
            "b.py": "def shrink(image): return image.crop()",
            "c.md": "An avatar goes through `shrink` first.",
        },
        {  # it decides something
            "a.py": "def scale(image):\n    assert image.avatar\n    crop()",
            "b.py": "def shrink(image):\n    if image.avatar:\n        crop()",
        },
        {  # it is no constructor
            "a.py": "def __init__(image): image.avatar.crop()",
            "b.py": "def shrink(image): image.avatar.crop()",
        },
        {  # it has the start of a word
            "a.py": "def scale(image): image.old.crop()",
            "b.py": "def shrink(image): image.ava.crop()",
        },
    ],
)
def test_of_two_functions_with_the_same_words_the_likelier_comes_first(found, files):
    assert found(files, "where is the image of an avatar cropped")[0].endswith(" shrink")


def test_a_short_piece_of_a_message_is_found_among_closer_words(found):
    files = {"b.py": "".join(f"def at_{n}(position, column): repeat()\n" for n in range(70))}
    files["a.py"] = "def parse():\n    raise fault('nothing to repeat')\n" + "    go()\n" * 300
    files["c.py"] = "".join(f"def f{n}(position): nothing.repeat\n" for n in range(70))
    assert found(files, "error: nothing to repeat at position 4")[0] == "a.py:2 parse"
