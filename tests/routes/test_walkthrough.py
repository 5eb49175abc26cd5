import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.paths import CHECKOUT
from support.serving import TOKEN

PAGE = CHECKOUT / "docs" / "http.md"
STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)


@pytest.mark.needs("curl", "bwrap")
def test_each_command_of_the_walkthrough_prints_what_the_page_shows(offline_server, workspace):
    steps = STEP.findall(PAGE.read_text().replace("http://127.0.0.1:8000", offline_server.url))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run = subprocess.run(
        ["bash", "-c", "".join(f"{command}\nprintf '\\0'\n" for command, _ in steps)],
        cwd=workspace,
        env=os.environ | {"PATH": path, "AGENT_SERVER_TOKEN": TOKEN, "no_proxy": "*"},
        capture_output=True,
        text=True,
    )
    assert (run.stderr, len(steps) > 20) == ("", True)
    for (command, shown), printed in zip(steps, run.stdout.split("\0")[:-1], strict=True):
        pattern = ".*".join(map(re.escape, shown.split("…")))
        assert re.fullmatch(pattern, printed), f"{command}\n{printed}"
