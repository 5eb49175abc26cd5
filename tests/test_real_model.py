import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest

SPANISH = ("lunes", "martes", "miércoles", "jueves", "viernes", "sábado", "domingo")


@pytest.mark.real_model
@pytest.mark.timeout(1800)  # the first run downloads and converts the model
def test_the_embedded_model_names_today_in_spanish_through_three_calls(workspace):
    question = "What is today's day of the week, in Spanish?"
    command = [sys.executable, "-m", "sayso.main", "--model", "local", "-p", question]
    run = subprocess.run(
        [*command, "--output-format", "stream-json"],
        cwd=workspace,
        input="",
        capture_output=True,
        encoding="utf-8",
    )

    assert run.returncode == 0, run.stderr
    *events, ending = map(json.loads, run.stdout.splitlines())
    results = [event for event in events if event["type"] == "tool_result"]
    names = [result["name"] for result in results]
    assert names == ["get_nanotime", "day_of_week_from_nanotime", "translate"]
    now = datetime.fromtimestamp(results[0]["result"]["nanotime"] // 10**9, UTC)
    assert SPANISH[now.weekday()] in ending["result"].lower()
