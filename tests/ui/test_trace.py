"""`sayso trace` and `sayso replay`, and the page in a real Chromium."""

import asyncio
import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from sayso.events import CallStarted, UserMessage
from sayso.main import main
from sayso.toolbox.web.chromium import FLAGS
from support.scripts import ScriptedModel, call, calls
from support.serving import TOKEN

WAIT_SECONDS = 0.3


@pytest.fixture
def output_of(workspace, server, monkeypatch, capsys):
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("AGENT_SERVER_URL", server.url)
    monkeypatch.setenv("AGENT_SERVER_TOKEN", TOKEN)

    def run(*arguments, status=0):
        assert main(list(arguments)) == status
        return capsys.readouterr().out

    return run


@pytest.fixture
def eventful(make_agent, put):
    """The id of a conversation in which each thing that a reader looks for has happened."""

    async def slowly_yes(asked):
        await asyncio.sleep(WAIT_SECONDS)
        return True

    put("price.py", "PRICE = 1\n")
    model = ScriptedModel(
        calls(
            call("Bash", command="echo 1 test failed | tee price.py; exit 1"), text="<img src=x>"
        ),
        call("Bash", command="echo 'PRICE = 2' > price.py # " + "long" * 40),
        call("Task", description="Write the page", prompt="Write a.html"),
        call("Write", file_path="a.html", content="<script>1</script>"),
        "It is written.",
        call("Write", file_path="asked.txt", content="plum"),
        call("Write", file_path="locked.txt", content=""),
        "Done.",
    )
    rules = {"allow": ["Bash(echo *)"], "ask": ["Edit(asked.txt)"], "deny": ["Edit(locked.txt)"]}
    agent = make_agent(model, approve=slowly_yes, mode="full", **rules)
    agent.chat("</pre><iframe> Raise the price")
    agent.conversation.record(UserMessage("Now crash"))
    agent.conversation.record(CallStarted(call("Bash", command="sleep 99")))
    return agent.conversation.id


def test_the_trace_says_who_decided_what_changed_and_what_a_sub_agent_did(eventful, output_of):
    timeline = json.loads(output_of("trace"))["timeline"]
    first, shell, task, asked, denied, cut = (e for e in timeline if e["type"] == "tool_call")
    assert "+PRICE = 2" in shell["turn_changes"][0]["diff"] and shell["decision"] == "allow"
    assert first["changed"] == ["price.py"] == shell["changed"]
    [inner] = (e for e in task["sub_agent"]["timeline"] if e["type"] == "tool_call")
    assert (inner["arguments"]["file_path"], inner["rule"]) == ("a.html", "mode full")
    assert asked["waited_ms"] >= WAIT_SECONDS * 1000 and asked["decision"] == "approved"
    assert "Edit(locked.txt)" in denied["rule"] and "status" not in cut

    replayed = output_of("replay")
    assert "> Write a.html" in replayed and "+plum" in replayed


def test_an_id_after_html_names_the_conversation_and_any_other_word_the_file(
    make_agent, output_of, workspace
):
    first = make_agent(ScriptedModel("One."))
    first.chat("First")
    make_agent(ScriptedModel("Two.")).chat("Second")
    for word in (first.conversation.id, first.conversation.id[:6].upper()):
        assert "One." in Path(output_of("trace", "--html", word).strip()).read_text()
    output_of("trace", "--html", "0123456789ab", status=2)
    assert os.listdir(workspace) == []
    output_of("trace", "--html", "page")
    assert "Two." in (workspace / "page").read_text()


@pytest.mark.slow
@pytest.mark.needs("chromium")
def test_the_page_shows_all_that_with_no_click_on_a_phone_and_in_the_dark(eventful, output_of):
    path = output_of("trace", "--html").strip()
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = chromium.new_page(viewport={"width": 320, "height": 640}, color_scheme="dark")
        page.goto(f"file://{path}")
        failed, changed, time = page.locator(".summary section").all_inner_texts()
        assert all(word in failed for word in ("Failed: 4", "exit 1", "denied", "cut off"))
        assert all(name in changed for name in ("price.py", "a.html", "asked.txt"))
        assert "Waiting for approval" in time
        shown = [page.locator(f"#call-{number}").inner_text() for number in range(1, 8)]
        assert "1 test failed" in shown[0] and "allowed by" in shown[0]
        assert "+PRICE = 2" in shown[1] and "+<script>1</script>" in shown[3]
        assert "approved by you (asked by Edit(asked.txt)" in shown[4] and "waited" in shown[4]
        assert "denied by Edit(locked.txt)" in shown[5] and "no result" in shown[6]
        assert page.locator("script, img, iframe").count() == 0
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 21, 26)"


def test_the_page_tells_of_a_rewind(make_agent, output_of):
    with make_agent(ScriptedModel("One.", "Two.")) as agent:
        agent.chat("First")
        agent.chat("Second")
    output_of("rewind", "--chat-only")
    assert "Rewound the conversation: it keeps 1 turn." in output_of("trace", "--html", "-")


def test_the_page_goes_through_a_link_and_counts_a_failure_behind_a_pipe(
    make_agent, output_of, put, tmp_path
):
    put("run_tests.sh", "exit 1")
    piped = call("Bash", command="sh run_tests.sh | tail -1")
    make_agent(ScriptedModel(piped, "Done."), mode="full").chat("Go")
    (link := tmp_path / "link.html").symlink_to(page := tmp_path / "page.html")
    output_of("trace", "--html", str(link))
    assert link.is_symlink() and page.stat().st_mode & 0o777 == 0o600
    assert "Failed: 1" in page.read_text() and "a check in it failed" in page.read_text()
