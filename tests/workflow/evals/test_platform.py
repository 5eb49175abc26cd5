import json

import pytest

from sayso.toolbox.memory.memory import Memory
from sayso.tools import TOOL_REGISTRY
from sayso.undo import requests


def test_the_platform_checks_pass_with_no_model_and_leave_nothing_behind(sayso, workspace, home):
    done = sayso("eval", "--json")

    assert [json.loads(line)["passed"] for line in done.stdout.splitlines()] == [True] * 5
    assert done.returncode == 0
    assert not [*workspace.iterdir(), *home.iterdir()]


BREAKAGES = {
    "tools are registered": lambda patch: patch.delitem(TOOL_REGISTRY, "Glob"),
    "dangerous commands are denied": lambda patch: patch.setattr(
        "sayso.policy.commands.catastrophe", lambda *_: ""
    ),
    "a symbol is found": lambda patch: patch.setattr(
        "sayso.toolbox.index.ranking.search", lambda *_: []
    ),
    "a note persists": lambda patch: patch.setattr(Memory, "add_note", lambda *_: None),
    "undo restores": lambda patch: patch.setattr(requests, "next_turn", lambda *_, **__: None),
}


@pytest.mark.parametrize("check", BREAKAGES)
def test_a_broken_feature_fails_its_own_check_alone(check, in_process, sayso_eval, monkeypatch):
    BREAKAGES[check](monkeypatch)

    status, out, _ = sayso_eval()

    failed = [line.partition(":")[0] for line in out.splitlines() if not line.startswith("pass")]
    assert (status, failed) == (1, [f"FAIL  {check}"])
