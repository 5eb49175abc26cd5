import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx

from support.paths import CHECKOUT

PHRASE = {"language": "Latin", "english": "cat", "translation": "feles"}


@contextmanager
def started(module, *arguments, ready, cwd, **variables):
    """A real server process, a client of it, and a list that gets its log when it has stopped."""
    with subprocess.Popen(
        [sys.executable, "-m", module, *arguments, "--port", "0"],
        cwd=cwd,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        log = []
        try:
            line = next(line for line in process.stdout if ready in line)
            url = re.search(r"http://127\.0\.0\.1:\d+", line)[0]
            with httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60) as http:
                yield http, log
        finally:
            process.send_signal(signal.SIGINT)
            log += process.communicate(timeout=30)[0].splitlines()


def test_uvicorn_serves_the_root_file_with_the_token_that_sayso_prints(workspace, home, sayso):
    options = {"ready": "running on", "cwd": CHECKOUT, "SAYSO_WORKSPACE": str(workspace)}
    with started("uvicorn", "server:app", **options) as (http, _):
        assert http.post("/tools/add_phrase", json=PHRASE).status_code == 401
        headers = {"Authorization": f"Bearer {sayso('token').stdout.strip()}"}
        assert http.post("/tools/add_phrase", json=PHRASE, headers=headers).status_code == 200
    assert (home / "token.json").stat().st_mode & 0o777 == 0o600


def test_sayso_serve_logs_one_post_a_call_and_stops_cleanly(workspace, home):
    options = {"ready": "Serving", "cwd": workspace, "AGENT_SERVER_TOKEN": "made-up"}
    with started("sayso.main", "serve", "--max-mode", "plan", **options) as (http, log):
        headers = {"Authorization": "Bearer made-up", "Sayso-Mode": "full"}
        write = {"file_path": "a", "content": ""}
        assert http.post("/tools/Write", json=write, headers=headers).status_code == 403
        assert len(list(home.rglob("server.json"))) == 1
    assert sum("POST /tools/Write" in line for line in log) == 1
    assert not any("Traceback" in line for line in log)
    assert list(home.rglob("server.json")) == []


def test_a_taken_port_gets_one_clear_line(sayso):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        run = sayso("serve", "--port", str(holder.getsockname()[1]))
    assert run.returncode == 2
    assert re.fullmatch(r"sayso: Port \d+ is taken.*--port.\n", run.stderr)
