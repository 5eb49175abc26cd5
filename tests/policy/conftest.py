import pytest

from sayso.policy.policy import Policy
from sayso.protocol import Caller, Rule
from sayso.sandbox.sandbox import Sandbox
from sayso.settings import load_settings
from sayso.tools import TOOL_REGISTRY
from sayso.workspace.workspace import Workspace


class Judge:
    """Asks the policy about calls. Nothing that it is given is ever run."""

    def __init__(self, folder, **settings):
        self.workspace = Workspace(load_settings(folder, **settings))
        self.policy = self.workspace.part(Policy)

    def call(self, name, arguments, mode="ask", *, tool=None, allow=(), deny=(), ask=()):
        lists = {"allow": allow, "deny": deny, "ask": ask}
        rules = tuple(Rule(effect, text, "the test") for effect in lists for text in lists[effect])
        tool = tool or TOOL_REGISTRY[name]
        return self.policy.judge(
            name, tool, tool.validate(arguments), Caller(mode=mode, rules=rules)
        )

    def bash(self, command, mode="ask", *, outside=False, **rules):
        return self.call("Bash", {"command": command, "outside_sandbox": outside}, mode, **rules)

    def read(self, path, mode="ask", **rules):
        return self.call("Read", {"file_path": str(path)}, mode, **rules)

    def write(self, path, mode="ask", **rules):
        return self.call("Write", {"file_path": str(path), "content": "x"}, mode, **rules)


@pytest.fixture
def make_judge(workspace, monkeypatch):
    def make(folder=workspace, sandbox_problem="", **settings):
        monkeypatch.setattr(Sandbox, "problem", sandbox_problem)
        return Judge(folder, **settings)

    return make


@pytest.fixture
def judge(make_judge):
    return make_judge()
