import asyncio
import json
import re
import signal
import threading

import pytest
from starlette.responses import StreamingResponse

from sayso.events import Compacted, UserMessage
from support.providers import delta, error
from support.scripts import call
from support.serving import TOKEN
from support.terminal import Terminal

ESCAPE, CTRL_C, CTRL_D, SHIFT_TAB = "\x1b", "\x03", "\x04", "\x1b[Z"
BOTH = pytest.mark.parametrize("term", ["xterm-256color", "dumb"])


@pytest.fixture
def start(workspace, server):
    opened = []

    def open_terminal(*arguments, **options):
        variables = {"AGENT_SERVER_URL": server.url, "AGENT_SERVER_TOKEN": TOKEN}
        opened.append(terminal := Terminal(workspace, *arguments, **variables | options))
        if "-p" not in arguments:
            terminal.wait_for("/help lists")
        return terminal

    yield open_terminal
    for terminal in opened:
        terminal.process.close(force=True)


def held(step):
    """A step that the model gives only once the event is set."""
    release = threading.Event()

    async def reply(request):
        await asyncio.to_thread(release.wait, 30)
        return step

    return reply, release


def prompts(request):
    return [m["content"] for m in request["messages"] if m["role"] == "user"]


def test_a_conversation_shows_its_calls_and_keeps_hostile_text_as_text(start, endpoint):
    reply = "**Done** x[/]y[red] List<T> \x1b]0;t\x07\n```python\nprint(1)\n```"
    endpoint.script(call("Bash", command=r"printf 'a\033]0;t\007b'"), reply)
    terminal = start("--mode", "full")
    assert "scripted" in terminal.text and "Sandbox:" in terminal.text
    terminal.type("Go\r")
    terminal.wait_for("tokens in")
    assert "● Bash(printf" in terminal.text
    assert "Done x[/]y[red] List<T>" in terminal.text and "print(1)" in terminal.text
    assert "\x1b]" not in terminal.raw and "\x1b[?1049h" not in terminal.raw
    terminal.type("exit\r")
    assert terminal.wait_for_exit() == 0
    assert re.search(r"sayso -r [0-9a-f]{12}$", terminal.text)


@pytest.mark.slow
def test_the_input_takes_pastes_new_lines_history_an_editor_and_completion(
    start, endpoint, workspace
):
    (workspace / "plum.txt").write_text("stone fruit")
    endpoint.script("First.", "Second.", "Third.")
    terminal = start(EDITOR="sed -i s/one/uno/")
    terminal.type("\x1b[200~one\n/two\x1b[201~\x1b\rthree")
    terminal.wait_for("three")
    assert endpoint.requests == []
    terminal.type("\r")
    terminal.wait_for("tokens in")
    assert prompts(endpoint.requests[0])[-1].endswith("one\n/two\nthree")

    terminal.type("\x1b[A\x07")
    terminal.wait_for("uno")
    terminal.type("\r")
    terminal.wait_for("tokens in", 2)
    assert prompts(endpoint.requests[1])[-1].endswith("uno\n/two\nthree")

    terminal.type("See @plu")
    terminal.wait_for("plum.txt")
    terminal.type("\t\r")
    terminal.wait_for("Third.")
    assert "stone fruit" in json.dumps(endpoint.requests[2])

    terminal.type("/mode\r")
    terminal.wait_for("Mode: ask")
    terminal.wait_until(lambda: terminal.text.endswith("Shift-Tab: mode"))  # no longer busy
    terminal.type(SHIFT_TAB)
    terminal.wait_for("auto mode")
    terminal.type("/conte")
    terminal.wait_for("what fills the window")
    terminal.type(CTRL_C + CTRL_D)
    assert terminal.wait_for_exit() == 0


@BOTH
@pytest.mark.slow
def test_keys_typed_before_an_approval_never_answer_it(start, endpoint, workspace, term):
    write, release = held(call("Bash", command="touch made #\r\x1b[2K hidden"))
    endpoint.script(write, "Made.")
    terminal = start(TERM=term)
    terminal.type("Make it\r")
    terminal.wait_until(lambda: endpoint.requests)
    terminal.type("y\r")
    release.set()
    terminal.wait_for("Allow Bash?")
    assert r"touch made #\r\x1b[2K hidden" in terminal.text and "\a" in terminal.raw
    assert not (workspace / "made").exists()
    terminal.type("y\r")
    terminal.wait_for("Made.")
    assert (workspace / "made").exists()
    assert prompts(endpoint.requests[1]).count("y") == 1  # it steered the next step instead


@pytest.mark.parametrize(("term", "key"), [("xterm", ESCAPE), ("xterm", CTRL_C), ("dumb", CTRL_C)])
@pytest.mark.slow
def test_a_stop_key_ends_the_command_and_keeps_the_conversation(
    start, endpoint, workspace, term, key
):
    endpoint.script(call("Bash", command="touch started; sleep 99"), "Still here.")
    terminal = start("--mode", "full", TERM=term)
    terminal.type("Wait\r")
    terminal.wait_until((workspace / "started").exists)
    terminal.type(key)
    terminal.wait_for("turn was interrupted")
    terminal.type("Are you there?\r")
    terminal.wait_for("Still here.")
    assert "Wait" in prompts(endpoint.requests[1])


@pytest.mark.parametrize("limits", [{"TERM": "dumb", "columns": 40}, {"NO_COLOR": "1"}])
@pytest.mark.slow
def test_the_plain_mode_never_redraws(start, endpoint, limits):
    endpoint.script(call("get_nanotime"), "Plain answer.")
    terminal = start(**limits)
    terminal.type("!echo ripe-$((3+4))\r")
    terminal.wait_for("ripe-7")
    terminal.type("Go on \\\rthis paste:\r  !indented\r/two\r")
    terminal.wait_for("Plain answer.")
    assert prompts(endpoint.requests[0])[-1].endswith("Go on \nthis paste:\n  !indented\n/two")
    terminal.type(CTRL_D)
    assert terminal.wait_for_exit() == 0
    assert "\x1b" not in terminal.raw and "\r" not in terminal.raw.replace("\r\n", "")
    assert "ripe-7" in json.dumps(endpoint.requests[0])


def test_one_task_asks_on_the_terminal(start, endpoint, workspace):
    endpoint.script(call("Write", file_path="main.py", content="verbose = True\n"), "Added.")
    terminal = start("-p", "Add a --verbose flag")
    terminal.wait_for("Allow Write?")
    assert "+verbose = True" in terminal.text
    terminal.type("y\r")
    assert terminal.wait_for_exit() == 0
    assert (workspace / "main.py").read_text() == "verbose = True\n"


def test_with_no_model_it_does_sums_and_offers_the_embedded_one(start):
    terminal = start()
    terminal.type("2 + 2 * 30\r")
    terminal.wait_for("\n120")
    terminal.type("Hello\r")
    terminal.wait_for("[y/N]")
    assert "GB" in terminal.text.split("Hello")[-1]
    terminal.type("n\r")
    terminal.wait_for("--model local")


@pytest.mark.slow
def test_resume_offers_a_picker(start, make_agent, endpoint):
    endpoint.script("Noted.", "Good.", "Plums.")
    for prompt in ("I like plums", "I like pears"):
        with make_agent() as earlier:
            earlier.chat(prompt)
            # What was said is shown, though the model now has only a summary.
            earlier.conversation.record(Compacted(count=9, summary="Noted. Fruit."))
    terminal = start("What do I like?", "-r")
    terminal.wait_for("Resume which?")
    terminal.wait_for("I like pears")
    terminal.type("noted")  # a word of the answer
    terminal.wait_until(lambda: "I like pears" not in terminal.text)
    terminal.type("\r")
    terminal.wait_for("> I like plums\n\nNoted.")
    terminal.wait_for("Plums.")
    assert "Noted." in json.dumps(endpoint.requests[2])
    terminal.process.kill(signal.SIGTERM)
    assert terminal.wait_for_exit() == 130
    assert terminal.raw.rindex("\x1b[?2004l") > terminal.raw.rindex("\x1b[?2004h")  # restored


@pytest.mark.slow
def test_a_server_stops_in_good_order_when_its_terminal_closes(workspace):
    terminal = Terminal(workspace, "serve", "--port", "0")
    terminal.wait_for("startup complete")
    terminal.process.kill(signal.SIGHUP)
    assert terminal.wait_for_exit() == 0 and "shutdown complete" in terminal.text


def pasted(text):
    return f"\x1b[200~{text}\x1b[201~"


@pytest.mark.slow
def test_pastes_fold_images_attach_and_more_keys_start_a_line(start, endpoint, workspace, tmp_path):
    (image := tmp_path / "my shot.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    log = "\n".join(f"row {number}" for number in range(200))
    endpoint.script("Seen.", "Only text.")
    terminal = start()
    terminal.type("a\x1b[13;2ub\nc " + pasted("unwanted\n" * 50) + "\x7f" + pasted(log))
    terminal.type(" " + pasted(f"'{image}' "))
    terminal.wait_for("c [Paste 2: 200 lines] [Image 1]")
    assert "row 7" not in terminal.text and endpoint.requests == []
    terminal.type("\r")
    terminal.wait_for("Seen.")
    sent = json.dumps(endpoint.requests[0])
    assert json.dumps(f"a\nb\nc {log} [Image 1]")[1:-1] in sent and "unwanted" not in sent
    assert "data:image/png;base64,iVBORw0KGgo=" in sent and "row 199" not in terminal.text

    terminal.type(pasted("!touch ran\n" * 20) + "\r")
    terminal.wait_for("Only text.")
    assert not (workspace / "ran").exists()


@pytest.mark.slow
def test_in_mid_turn_a_queued_message_is_edited_and_a_side_question_stays_out(start, endpoint):
    count, release = held(call("Bash", command="seq 1001 1040"))
    endpoint.script(count, "It counts.", "Counted.")
    terminal = start("--mode", "full", PATH="/usr/bin:/bin", SSH_TTY="/dev/null")
    terminal.type("Count\r")
    terminal.wait_until(lambda: endpoint.requests)
    terminal.type("/btw what is seq?\r")
    terminal.wait_for("It counts.")
    assert prompts(endpoint.requests[1])[-1].endswith("what is seq?")
    terminal.type("Use red\r")
    terminal.wait_for("queued")
    terminal.type("\x1b[A\x7f\x7f\x7fblue\r")
    terminal.wait_for("edits): Use blue")
    release.set()
    terminal.wait_for("tokens in")
    assert prompts(endpoint.requests[2])[-1] == "Use blue"
    assert not re.search("Use red|what is seq|It counts", json.dumps(endpoint.requests[2]))

    assert "1002" not in terminal.text
    terminal.type("\x0f/copy\r")
    terminal.wait_for("Copied")
    assert "1001\n1002" in terminal.text and "\x1b]52;c;Q291bnRlZC4=\a" in terminal.raw


@pytest.mark.slow
def test_thinking_folds_away_and_a_countdown_ends_at_esc(start, endpoint):
    release = threading.Event()

    async def thinking():
        yield f"data: {json.dumps(delta(reasoning_content='Weighing plums'))}\n\n"
        await asyncio.to_thread(release.wait, 30)
        yield f"data: {json.dumps(delta('stop', content='Seven.'))}\n\n"

    busy = error(429, "Please try again in 50s.")
    endpoint.script(StreamingResponse(thinking(), media_type="text/event-stream"), busy)
    terminal = start()
    terminal.type("Go\r")
    terminal.wait_for("Weighing plums")
    release.set()
    terminal.wait_until(lambda: "Seven." in terminal.text and "plums" not in terminal.text)
    terminal.type("\x0f")
    terminal.wait_for("Weighing plums")
    terminal.type("More\r")
    terminal.wait_for("Retrying in 49s")
    terminal.type(ESCAPE)
    terminal.wait_for("interrupted")


@pytest.mark.slow
def test_continuing_keeps_the_model_and_the_mode_unless_it_was_full(start, endpoint):
    for mode, kept in (("plan", "plan"), ("full", "ask")):
        endpoint.script("Hi.")
        terminal = start("--mode", mode, "--model", "cheap")
        terminal.type("Go\rexit\r")
        terminal.wait_for_exit()
        assert re.search(rf"Model: +cheap .*\nMode: +{kept}", start("-c").text)


@pytest.mark.slow
def test_a_resume_says_that_the_last_turn_was_cut_off(start, endpoint, make_agent):
    with make_agent() as killed:
        killed.conversation.record(UserMessage("Fix it"))
    assert "Its last turn was cut off" in start("-c").text
