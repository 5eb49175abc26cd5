import asyncio
import json
import os
import pickle
import shutil
import subprocess
import sys

import pytest

CLIENT_KEY = "made-up-key-of-the-client"


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=options) as running:
        yield running


@pytest.fixture
def workers(cluster, endpoint, tmp_path):
    """Two processes, each with its own folder, and a model that is named after it."""
    command = [
        *(sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address),
        *("--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"),
        *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    ]
    started = {}
    try:
        for name in ("doomed", "survivor"):
            (folder := tmp_path / name).mkdir()
            own = {"OPENAI_MODEL": name, "SAYSO_HOME": f"{folder}/home", "TMPDIR": str(folder)}
            started[name] = subprocess.Popen(command, cwd=folder, env=os.environ | own)
        cluster.wait_for_workers(2, timeout=60)
        yield started
    finally:
        for worker in started.values():
            worker.kill()
            worker.wait()


@pytest.mark.needs("bwrap")
@pytest.mark.slow
def test_a_cluster_finishes_when_a_worker_is_killed_with_no_shared_files_or_keys(
    cluster, workers, endpoint, suite, sayso_eval, monkeypatch
):
    killed, received = asyncio.Event(), []

    async def answer(body):
        if body["model"] == "doomed":
            received.extend(pickle.dumps(t.run_spec) for t in cluster.scheduler.tasks.values())
            shutil.rmtree(suite)
            workers["doomed"].kill()
            killed.set()
        await asyncio.wait_for(killed.wait(), 60)
        return "done"

    endpoint.script(answer, answer, answer)
    monkeypatch.setenv("OPENAI_API_KEY", CLIENT_KEY)

    status, out, _ = sayso_eval(suite, "--cluster", cluster.scheduler_address, "--json")

    rows = sorted((r["task"], r["model"], r["verdict"]) for r in map(json.loads, out.splitlines()))
    assert rows == [("first", "survivor", "pass"), ("second", "survivor", "pass")]
    assert (status, len(endpoint.requests)) == (0, 3)
    assert b"The first task." in b"".join(received)
    assert CLIENT_KEY.encode() not in b"".join(received)
