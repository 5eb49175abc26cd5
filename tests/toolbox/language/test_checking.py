import itertools
import shutil
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from sayso.protocol.results import result_text
from sayso.settings import load_settings, trust
from sayso.toolbox.language import checking, connection
from sayso.toolbox.language.languages import Language
from support.serving import tool_server

pytestmark = pytest.mark.needs("bwrap")


@pytest.fixture(autouse=True)
def switched_on(home, monkeypatch):
    monkeypatch.delenv("SAYSO_LANGUAGE_SERVERS")


@pytest.fixture
def stub(put, monkeypatch):
    source = (Path(__file__).parents[2] / "support/language_stub.py").read_text()
    put(".venv/bin/pyright-langserver", f"#!{sys.executable} -S\n{source}").chmod(0o755)
    monkeypatch.setattr(checking, "STEP_SECONDS", 30)  # a busy machine must not make it late


class Model:
    """Calls as a model does, one step a call, and keeps what the user is told."""

    def __init__(self, server):
        self.server, self.notices, self.steps = server, [], 0

    def __call__(self, tool, step=None, deny=(), **arguments):
        self.steps += 1
        caller = {"conversation": "c", "call": "a", "step": step or str(self.steps)}
        result = self.server.call(tool, arguments, deny=deny, **caller)
        self.notices += filter(None, [result.get("notice_to_user")])
        return result_text(tool, result)

    def write(self, content, name="a.py", **options):
        return self("Write", file_path=name, content=content, **options).partition("\n")[2]

    def next_news(self):
        deadline = time.monotonic() + 60
        while "warning" not in (text := self("ltr_evaluate", expr="1")) and not self.notices:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return text


@pytest.fixture
def model(workspace):
    trust.remember(load_settings(workspace))
    with tool_server(workspace) as server:
        yield Model(server)


def test_only_new_errors_are_given(stub, model, put):
    put("a.py", "# BAD old\n")
    text = model.write("# BAD new\n# BAD, perhaps?\n# BAD old\n")
    assert text == "warning: pyright-langserver finds new errors:\na.py:1: # BAD new"
    assert model.write("\n# BAD new\n# BAD old\n") == ""
    assert model.write("# BAD old\n" * 14).endswith("a.py:11: # BAD old\nand 3 more")
    assert model.write("# WRITE\n").endswith("writable: False")
    assert "diagnostics" not in model.server.call("Write", {"file_path": "b.py", "content": "BAD"})


def test_it_waits_for_the_users_own_yes(stub, server):
    model = Model(server)
    assert server.settings.trusted  # since the folder configures nothing
    assert [model.write("# BAD\n"), model.write("# BAD too\n")] == ["", ""]
    assert len(model.notices) == 1 and "sayso trust" in model.notices[0]
    [listed] = [item for item in server.ask("setup")["items"] if "pyright" in item["name"]]
    assert "sayso trust" in listed["problem"]


@pytest.mark.slow
def test_a_slow_server_holds_up_a_step_once_and_its_findings_come_later(
    stub, model, put, monkeypatch
):
    clock = SimpleNamespace(monotonic=itertools.count(step=100).__next__)
    monkeypatch.setattr(checking, "time", clock)  # so the first wait spends all of the step's time
    monkeypatch.setattr(checking, "STEP_SECONDS", 0.01)
    assert model.write("# SLOW BAD\n", step="one") == ""
    monkeypatch.setattr(checking, "STEP_SECONDS", 99)  # to wait again would end in a hang's notice
    assert model.write("# BAD too\n", "b.py", step="one") == ""
    put("go", "")
    assert model.next_news().endswith("b.py:1: # BAD too\na.py:1: # SLOW BAD")


@pytest.mark.parametrize(
    ("fault", "notice"),
    [("CRASH", "no memory"), ("HANG", "did not answer")],
)
@pytest.mark.slow
def test_a_crash_or_a_hang_costs_one_notice(stub, model, monkeypatch, fault, notice):
    model.write("x = 1\n")
    monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.5 if fault == "HANG" else 30)
    assert [model.write(f"# {fault}\n"), model.write("# BAD\n")] == ["", ""]
    assert len(model.notices) == 1 and notice in model.notices[0]


@pytest.mark.slow
def test_what_it_says_obeys_read_rules_and_is_redacted(stub, model, put):
    put(".env", "API_KEY=made-up-0123456789abcdef\n")
    text = model.write(f"# BAD {'a' * 280} made-up-0123456789abcdef\n")
    assert "[redacted" in text and "made-up" not in text
    put("a.py", "# BAD private\n")
    assert model.write("x = 1\n", "b.py", deny=["Read(a.py)"]) == ""


PYTHON = {
    "name": "a.py",
    "old": "from b import half\n\nknown_before\n",
    "others": {"b.py": "def half(n):\n    return n / 2\n"},
    "mistake": "half(misspelt)\n",
}
C = {
    "name": "a.c",
    "old": "int f(void) { return known_before; }\n",
    "others": {},
    "mistake": "int g(void) { return misspelt; }\n",
}
TYPESCRIPT = {
    "name": "a.ts",
    "old": "export const a = known_before;\n",
    "others": {"tsconfig.json": "{}"},
    "mistake": "export const b = misspelt;\n",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "case"),
    [
        pytest.param(command, case, marks=pytest.mark.needs(command.split()[0]), id=command)
        for command, case in (
            ("pyright-langserver --stdio", PYTHON),
            ("ty server", PYTHON),
            ("pylsp", PYTHON),
            ("clangd", C),
            ("typescript-language-server --stdio", TYPESCRIPT),
        )
    ],
)
def test_a_real_server_finds_the_new_mistake_and_not_the_old(
    model, put, monkeypatch, command, case
):
    program, *arguments = command.split()
    monkeypatch.setattr(Language, "find_command", lambda *_: [shutil.which(program), *arguments])
    for name, text in (case["others"] | {case["name"]: case["old"]}).items():
        put(name, text)
    name, old = case["name"], case["old"]
    for _ in range(2):  # as it starts, and once it runs
        text = model.write(old + case["mistake"], name) or model.next_news()
        assert "misspelt" in text and "known_before" not in text, model.notices
        assert model.write(f"\n{old}", name) == ""


@pytest.mark.slow
@pytest.mark.needs("pyright-langserver")
def test_a_real_server_sees_what_commands_made_and_what_an_edit_breaks_elsewhere(model):
    caller = "from b import half\n\nhalf(1)\n"
    assert "could not be resolved" in (model.write(caller) or model.next_news())
    model("Bash", command="echo 'def half(n): ...' > b.py")
    assert model.write(f"{caller}half(2)\n") == ""
    text = model.write("def half(n, m): ...\n", "b.py") or model.next_news()
    assert "a.py:3: Argument missing" in text
