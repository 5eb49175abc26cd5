import pytest

from sayso.policy.bash.checks import checks_in
from sayso.policy.bash.script import read_script


def found(line):
    return checks_in(read_script(line, "/project"))


@pytest.mark.parametrize(
    ("line", "text", "kind"),
    [
        ("cd app && CI=1 uv run pytest -q 2>&1", "CI=1 uv run pytest -q", "test"),
        ("python3 -W error -m unittest && echo ok", "python3 -W error -m unittest", "test"),
        ("python -m coverage run -m pytest", "python -m coverage run -m pytest", "test"),
        (".venv/bin/pytest", ".venv/bin/pytest", "test"),
        ("npm --prefix web run test:unit", "npm --prefix web run test:unit", "test"),
        ("node --test", "node --test", "test"),
        ("set -o pipefail; go test ./... | tail", "go test ./...", "test"),
        ("make -C api test", "make -C api test", "test"),
        ("sh run_tests.sh  # comment\necho done", "sh run_tests.sh", "test"),
        ("npx tsc --noEmit", "npx tsc --noEmit", "lint"),
        ("ruff check . | head", "ruff check .", "lint"),
    ],
)
def test_a_check_is_found_wherever_it_stands(line, text, kind):
    assert [(check.command.source.text, check.kind) for check in found(line)] == [(text, kind)]


@pytest.mark.parametrize(
    "line",
    [
        "cat pytest.ini test_a.py",
        "echo 'a; pytest'",
        "pytest --version",
        "pip install pytest",
        "cat > notes <<EOF\npytest\nEOF",
        "ls # pytest",
        "ruff format .",
        "bash -n test.sh",
        "python -c pytest",
    ],
)
def test_talk_of_a_check_is_none(line):
    assert not found(line)


@pytest.mark.parametrize(
    ("earlier", "later", "covers"),
    [
        ("pytest -x", "python -m pytest -q -n 2", True),
        ("pytest", "pytest tests/", True),
        ("pytest tests/test_a.py::test_b", "pytest tests/test_a.py", True),
        ("pytest -k one", "pytest", True),
        ("python tests/test_a.py", "pytest", True),
        ("pytest", "make test", True),
        ("go test ./a -run X", "go test ./...", True),
        ("pytest", "pytest -k one", False),
        ("pytest", "pytest --lf", False),
        ("pytest", "pytest --deselect=tests/test_a.py", False),
        ("pytest", "pytest tests/test_a.py", False),
        ("pytest", "python tests/test_a.py", False),
        ("pytest", "npm test", False),
        ("pytest", "ruff check", False),
        ("mypy .", "ruff check", False),
        ("cd a && pytest", "cd ab && pytest", False),
        ("cargo test", "cargo test parse", False),
    ],
)
def test_only_a_run_as_wide_takes_the_place_of_another(earlier, later, covers):
    assert found(later)[0].covers(found(earlier)[0]) is covers
