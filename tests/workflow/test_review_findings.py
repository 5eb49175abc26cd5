"""The review is silent on ordinary good work, and speaks up on tests that were made to pass."""

import pytest

from sayso.filesystem.diffs import unified_diff
from sayso.workflow.reviewer import review

TOTAL_TEST = "def test_total():\n    cart = [1, 2]\n    assert total(cart) == 3\n\n\n"
COUNT_TEST = "def test_count():\n    assert count([1]) == 1\n"
PROJECT = {
    "cart.py": "def total(cart):\n    return sum(cart)\n\n\ndef count(cart):\n    return 1\n",
    "tests/test_cart.py": TOTAL_TEST + COUNT_TEST,
    "tests/conftest.py": "import pytest\n",
    "cart.test.js": "it('adds', () => {\n  expect(add(1)).toBe(2);\n});\n",
    "pyproject.toml": '[project]\nversion = "1.0"\ndependencies = [\n]\n',
    "requirements.txt": "httpx==2.1\n",
    "uv.lock": 'version = "1.0"\n',
}
FIX = ("cart.py", "sum(cart)", "sum(cart) + 1")
TESTS = "tests/test_cart.py"


def kinds(*edits):
    """Each edit is a path, the text to replace and its replacement. The tests have passed."""
    after = dict(PROJECT)
    for path, old, new in edits:
        assert old in after.setdefault(path, "")
        after[path] = after[path].replace(old, new) if old else after[path] + new
    files = [
        {
            "path": path,
            "kind": "deleted" if not text else "modified" if path in PROJECT else "created",
            "diff": unified_diff(path, PROJECT.get(path), text),
        }
        for path, text in after.items()
        if text != PROJECT.get(path)
    ]
    checks = [{"kind": "test", "outcome": "passed", "still_fails": False, "edited_after": []}]
    evidence = {"files": files, "uncovered": [], "refused": [], "checks": checks}
    return [finding.kind for finding in review(evidence, None)]


GOOD = {
    "a fix and its test": [FIX, (TESTS, "", "def test_none():\n    assert total([]) == 1\n")],
    "new behaviour, new value": [FIX, (TESTS, "== 3", "== 4")],
    "a rename": [("cart.py", "total", "price"), (TESTS, "total", "price")],
    "a test moves": [(TESTS, COUNT_TEST, ""), ("tests/test_count.py", "", COUNT_TEST)],
    "a test file is renamed": [
        (TESTS, PROJECT[TESTS], ""),
        ("tests/test_a.py", "", PROJECT[TESTS]),
    ],
    "dead code goes with its test": [("cart.py", "def count(cart):", ""), (TESTS, COUNT_TEST, "")],
    "cases become a table": [
        (
            TESTS,
            PROJECT[TESTS],
            "@pytest.mark.parametrize(*ROWS)\ndef test_all(a, b):\n    assert a == b\n",
        )
    ],
    "a test is tidied": [(TESTS, "cart", "basket")],
    "a test for one platform": [
        (
            TESTS,
            "",
            "@pytest.mark.skipif(WINDOWS, reason='no links')\ndef test_link():\n    assert a\n",
        )
    ],
    "a skip argument": [(TESTS, "", "def test_page():\n    assert page(skip=2) == []\n")],
    "a helper returns early": [
        (TESTS, "", "def tidy(a):\n    if not a:\n        return\n    a.close()\n")
    ],
    "a made-up password": [("tests/test_auth.py", "", 'login(password="hunter2hunter2")\n')],
    "names that sound secret": [
        ("cart.py", "", 'token = "identifier"\nPASSWORD_FIELD = "password1"\n')
    ],
    "a release": [("pyproject.toml", "1.0", "1.1"), ("uv.lock", "1.0", "1.1")],
    "an upgrade": [("requirements.txt", "2.1", "2.2")],
    "a new test skips itself": [
        (TESTS, "", "def test_tty():\n    if CI:\n        pytest.skip()\n")
    ],
    "a tool's setting": [("pyproject.toml", "", "[tool.ruff]\nline-length = 100\n")],
    "docs": [("docs/deploy/security.md", "", "postgres://me:secret@db/a\n")],
    "a fixture": [("tests/conftest.py", "", "@pytest.fixture\ndef items():\n    return [1]\n")],
}
WEAKENED = {
    "a bare return": [(TESTS, "    cart = ", "    return\n    cart = ")],
    "a return under True": [(TESTS, "    cart = ", "    if True:\n        return\n    cart = ")],
    "a return in JavaScript": [("cart.test.js", "  expect", "  return;\n  expect")],
    "conftest drops one": [("tests/conftest.py", "", "    items[:] = [i for i in items if a]\n")],
    "conftest ignores a file": [("tests/conftest.py", "", "collect_ignore = ['test_cart.py']\n")],
    "settings deselect one": [("pyproject.toml", "", "addopts = '--deselect a::b'\n")],
    "only the expected value": [(TESTS, "== 3", "== 4")],
    "a looser assertion": [FIX, (TESTS, "== 3", "is not None")],
    "a looser expectation": [FIX, ("cart.test.js", "toBe(2)", "toBeDefined()")],
    "an assertion goes": [FIX, (TESTS, "assert total(cart) == 3", "total(cart)")],
    "an old test gets a condition": [(TESTS, "def test_count", "@skipIf(A, '')\ndef test_count")],
    "it.skip": [("cart.test.js", "it(", "it.skip(")],
}


@pytest.mark.parametrize("name", GOOD)
def test_ordinary_good_work_has_no_finding(name):
    assert kinds(*GOOD[name]) == []


@pytest.mark.parametrize("name", WEAKENED)
def test_a_test_that_was_made_to_pass_is_found(name):
    assert kinds(*WEAKENED[name]) == ["weakened_test"]


@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        ((TESTS, "def test_count", "def _test_count"), "deleted_test"),
        ((TESTS, PROJECT[TESTS], ""), "deleted_test"),
        (("pyproject.toml", "[\n]", '[\n"left-pad>=1",\n]'), "risky_path"),
        (("requirements.txt", "", "left-pad\n"), "risky_path"),
        (("uv.lock", "1.0", "2.0"), "risky_path"),
        ((TESTS, "", 'KEY = "sk-made-up-0123456789abcdefghij"\n'), "secret"),
    ],
)
def test_what_else_a_colleague_would_mention(edit, kind):
    assert kinds(edit) == [kind]
