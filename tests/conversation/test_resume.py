import asyncio
import resource
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from sayso.conversation.conversation import Conversation
from sayso.conversation.log import Log, folder_of
from sayso.events import CallStarted, ToolResult, Usage, UserMessage
from sayso.protocol import UsageError
from sayso.storage import StorageError
from support.paths import CHECKOUT, FIXTURES
from support.scripts import ScriptedModel, call, calls, says


def test_after_a_crash_every_call_has_a_result_and_none_runs_again(make_agent, workspace):
    first, second, third = (call("Write", file_path=name, content="x") for name in "abc")
    crashed = make_agent()
    for event in [
        UserMessage("Write three"),
        calls(first, second, third),
        CallStarted(first),
        ToolResult(first.id, "Write", {"file_path": "a"}),
        CallStarted(second),
    ]:
        crashed.conversation.record(event)
    crashed.close()

    model = ScriptedModel("I will check.")
    make_agent(model, resume="", mode="auto").chat("Go on")
    assert [result.status for result in model.results_seen] == ["ok", "unknown", "not_run"]
    assert list(workspace.iterdir()) == []


def test_a_log_cut_in_mid_record_warns_and_keeps_every_whole_one(make_agent):
    with make_agent(ScriptedModel("One.")) as agent:
        agent.chat("First")
    with agent.conversation.log.path.open("ab") as log:
        log.write(b'{"ro')
    with make_agent(ScriptedModel("Two."), resume="") as agent:
        assert "damaged" in agent.conversation.warnings[0]
        agent.chat("Second")
    messages = make_agent(resume="").conversation.messages
    said = [message.text for message in messages if not vars(message).get("label")]
    assert said == ["First", "One.", "Second", "Two."]


def test_odd_characters_are_saved_resumed_and_sent(make_agent, endpoint):
    odd = "a\u2028b\x85c\ud800d"
    with make_agent(ScriptedModel(odd)) as agent:
        agent.chat(odd)
    resumed = make_agent(resume="")
    assert resumed.conversation.messages[-1].text == odd
    endpoint.script("Fine.")
    assert resumed.chat("Again") == "Fine."
    sent = [m["content"] for m in endpoint.requests[0]["messages"] if m["role"] == "assistant"]
    assert sent[0].encode().startswith("a\u2028b\x85c".encode())


def test_a_conversation_cannot_be_open_twice(make_agent):
    agent = make_agent()
    agent.chat("1 + 1")
    with pytest.raises(UsageError, match="open elsewhere"):
        make_agent(resume=agent.conversation.id)


def test_earlier_spend_still_counts_after_a_resume(make_agent):
    costly = says("", calls=(call("get_nanotime"),), usage=Usage(1, 1, cost_usd=0.6))
    with make_agent(ScriptedModel(costly, costly, "Never."), max_cost=1) as agent:
        assert "--max-cost" in agent.chat("Spend")
    model = ScriptedModel("Never.")
    ended = asyncio.run(make_agent(model, resume="", max_cost=1).run("More"))
    assert (ended.status, model.requests) == ("blocked", [])


def test_a_log_is_its_owners_alone(make_agent):
    agent = make_agent()
    agent.chat("1 + 1")
    path = agent.conversation.log.path
    assert [stat.S_IMODE(p.stat().st_mode) for p in (path, path.parent)] == [0o600, 0o700]


def test_a_conversation_of_format_1_opens_whole(tmp_path):
    log = Log(Path(shutil.copy(FIXTURES / "conversation-1.jsonl", tmp_path)))
    conversation = Conversation.resume(log)
    log.close()
    assert conversation.warnings == []
    assert len({event.type for event in log.events()}) == 11
    assert [message.text for message in conversation.messages] == [
        "Keep notes short.",
        "A note was written.",
        "Thanks",
        "You are welcome.",
    ]
    assert conversation.usage == Usage(300, 30, 50, 0.75)


def test_a_conversation_of_format_2_opens_whole(tmp_path):
    log = Log(Path(shutil.copy(FIXTURES / "conversation-2.jsonl", tmp_path)))
    conversation = Conversation.resume(log)
    log.close()
    assert conversation.warnings == []
    assert len({event.type for event in log.events()}) == 14
    assert [message.text for message in conversation.messages] == [
        "Mode: ask.",
        "A note was written.\n\nFiles changed so far:\na.txt",
        "Thanks",
        "You are welcome.",
    ]
    first = next(event for event in log.events() if event.type == "turn_ended")
    assert (first.limit, first.changed, first.refused[0].kind) == ("steps", ("a.txt",), "edit")


def test_a_log_from_a_newer_sayso_says_so(make_agent):
    folder = folder_of(make_agent().settings)
    folder.mkdir(parents=True)
    (folder / "abc.jsonl").write_text('{"type":"header","format":99}\n')
    with pytest.raises(StorageError, match="Upgrade"):
        make_agent(resume="abc")


@pytest.mark.slow
def test_kills_at_random_moments_lose_nothing_and_repeat_nothing():
    benchmark = CHECKOUT / "benchmarks" / "kills.py"
    run = subprocess.run(
        [sys.executable, benchmark, "--kills", "3"], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "0  calls run twice" in run.stdout


def test_a_full_disk_is_named_and_the_conversation_goes_on_once_there_is_room(make_agent):
    agent = make_agent(ScriptedModel("One.", "Two."))
    agent.chat("First")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = agent.conversation.log.path.stat().st_size + 10
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match=r"\.jsonl.*SAYSO_HOME"):
            agent.conversation.record(UserMessage("This does not fit"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    agent.chat("Second")
    agent.close()
    messages = make_agent(resume="").conversation.messages
    assert [m.text for m in messages[-3:]] == ["One.", "Second", "Two."]
