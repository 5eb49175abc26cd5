import json

import pytest

from sayso.main import main
from support.scripts import ScriptedModel, call


def test_a_damaged_log_is_named_and_the_others_are_listed(
    make_agent, workspace, monkeypatch, capsys
):
    with make_agent(ScriptedModel("Hello.")) as agent:
        agent.chat("The good one")
    folder = agent.conversation.log.path.parent
    (folder / "dangling.jsonl").symlink_to("nowhere")
    (folder / "newer.jsonl").write_text('{"type": "header", "format": 99}\n')
    (folder / "null.jsonl").write_text('{"type": "user", "text": null, "at": 1}\n')
    (folder / "deep.jsonl").write_text("[" * 100_000)
    monkeypatch.chdir(workspace)

    assert main(["sessions"]) == 0

    printed = "".join(capsys.readouterr())
    for named in ("The good one", "dangling.jsonl", "newer.jsonl", "null.jsonl", "deep.jsonl"):
        assert named in printed


def test_a_field_of_another_type_damages_its_line_alone(make_agent):
    with make_agent(ScriptedModel(call("Glob", pattern="*"), "Hello.")) as agent:
        agent.chat("Hi")
    log = agent.conversation.log
    header, *records = map(json.loads, log.path.read_text().splitlines())
    assert not any(event.type == "notice" for event in log.events())
    wrong = [
        record | {name: 7 if isinstance(value, str) else "x" if name == "at" else None}
        for record in records
        for name, value in record.items()
        if value is not None
    ]
    wrong.append(records[-1] | {"usage": {"input_tokens": None}})
    log.path.write_text("".join(f"{json.dumps(each)}\n" for each in (header, *records, *wrong)))

    kinds = [event.type for event in log.events()]

    assert kinds == [record["type"] for record in records] + ["notice"] * len(wrong)


@pytest.mark.parametrize("flags", [["-c"], ["-c", "--fork"]])
@pytest.mark.parametrize("left", [b"", b"\0" * 500, b'{"type": "header", "format": 2}\nx\ny\n'])
def test_a_log_with_no_readable_message_is_refused_and_left_alone(
    make_agent, endpoint, workspace, monkeypatch, capsys, flags, left
):
    with make_agent(ScriptedModel("Hello.")) as agent:
        agent.chat("Hi")
    path = agent.conversation.log.path
    path.write_bytes(left)
    monkeypatch.chdir(workspace)

    assert main([*flags, "-p", "Go on"]) == 2

    assert f"no message in {path} can be read" in capsys.readouterr().err
    assert (path.read_bytes(), list(path.parent.iterdir()), endpoint.requests) == (left, [path], [])
