import stat
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.events import Notice, TurnEnded
from sayso.models.base import ModelError
from sayso.toolbox.memory.files import blocks_of
from support.remembering import memory_seen, notes, recalled
from support.scripts import ScriptedModel, call


async def test_a_saved_note_is_shown_and_reaches_the_next_conversation(make_agent, folder):
    saving = ScriptedModel(call("remember", note="We indent\nwith tabs."), "Noted.", "Hello.")
    agent, events = make_agent(saving, mode="auto"), []
    await agent.run("Keep that in mind", events.append)
    await agent.run("And indent this")
    assert Notice("Saved to memory: We indent with tabs.") in events
    assert memory_seen(saving) == []

    later = ScriptedModel("Done.")
    await make_agent(later).run("Write a parser")
    request = later.requests[0]
    assert "- We indent with tabs." in memory_seen(later)[0] and "tabs" not in request.system
    assert request.messages[-1].text == "Write a parser"
    assert stat.S_IMODE((folder / "notes.md").stat().st_mode) == 0o600


def test_remember_counts_as_an_edit(server):
    note = {"note": "Use pnpm."}
    assert "Use pnpm." in server.post("remember", note, mode="ask").json()["preview"]
    assert server.post("remember", note, mode="plan").status_code == 403
    assert notes(server) == []
    server.approved("remember", note, mode="ask")
    server.call("remember", note)
    assert notes(server) == ["Use pnpm."]
    for bad in (" ", "x" * 3000):
        assert "A note is one fact" in server.call("remember", {"note": bad})["error"]


def test_memory_is_not_repeated_in_a_conversation_even_after_a_resume(make_agent, server, stored):
    model = ScriptedModel("One.", "Two.")
    with make_agent(model) as agent:
        agent.chat("When are releases?")
    server.ask("note", text="Staging is on port 81.")
    make_agent(model, resume=agent.conversation.id).chat("And when are releases in June?")
    first, second = memory_seen(model)
    assert "Tuesdays" in first and "Tuesdays" not in second and "port 81" in second


def test_over_the_budget_the_relevant_notes_win(server, folder):
    folder.mkdir(parents=True)
    filler = "".join(f"- The team owns service number {n} of the estate.\n" for n in range(500))
    (folder / "notes.md").write_text(f"- Deploys need the VPN.\n{filler}")
    text = recalled(server, "How is the service deployed?", window=3000)
    assert "VPN" in text and len(text) < 1400
    assert "VPN" not in recalled(server, "Write a parser")


def test_a_turn_leaves_a_summary_without_asking_the_model(make_agent, server, workspace):
    (workspace / ".env").write_text("API_KEY=plum7plum7plum7\n")
    model = ScriptedModel(call("Write", file_path="tax.py", content=""), "It rounds up.", *"abcde")
    agent = make_agent(model, mode="auto")
    agent.chat("Fix the tax rounding, with plum7plum7plum7")
    for number in range(5):
        agent.chat(f"Step {number}")

    [summary] = server.ask("memory")["summaries"]["entries"]
    _, first, *latest = summary.split("\n")
    assert first.endswith("| Answered: It rounds up. | Changed: tax.py") and "plum7" not in first
    assert [line[:13] for line in latest] == ["Asked: Step 2", "Asked: Step 3", "Asked: Step 4"]
    assert len(model.requests) == 7


def test_a_summary_comes_back_only_when_it_bears_on_the_prompt(server, stored):
    assert "Decimal" in recalled(server, "Are invoices rounded correctly?")
    assert "Decimal" in recalled(server, "Where did we leave off?")
    assert "Decimal" not in recalled(server, "Fix the login page")
    assert "Decimal" not in recalled(server, "Fix the invoice rounding")  # asked again


async def test_a_slow_summary_holds_up_neither_the_answer_nor_the_turn(make_agent, monkeypatch):
    def stuck(*_):
        answered_first.append(isinstance(events[-1], TurnEnded))
        time.sleep(2)
        answered_first.append("waited for")

    events, answered_first = [], []
    monkeypatch.setattr("sayso.toolbox.memory.summaries.Summaries.add_turn", stuck)
    ended = await make_agent(ScriptedModel("Hello.")).run("Hi", events.append)
    assert (ended.answer, answered_first) == ("Hello.", [True])


def test_summaries_can_be_turned_off(make_agent, folder):
    make_agent(ScriptedModel("Hello."), summaries="false").chat("Hi")
    assert not folder.exists()


def test_a_file_edited_by_hand_is_understood_and_keeps_its_layout(server, folder, command):
    folder.mkdir(parents=True)
    text = "\ufeff\r\n# Style\r\n *  Tabs.  \r\n    Always.\r\n\r\n\r\nNo emoji.\r\n1. Be brief."
    (folder / "notes.md").write_bytes(text.encode())
    assert notes(server) == ["Tabs.\nAlways.", "No emoji.", "Be brief."]
    assert command("/remember Use uv.") == (0, "Saved to memory: Use uv.\n")
    assert command("/memory delete 2") == (0, "Deleted: No emoji.\n")
    kept = "# Style\n *  Tabs.  \n    Always.\n\n\n1. Be brief.\n- Use uv."
    assert server.ask("memory")["notes"]["text"] == f"{kept} <!-- {date.today()} -->\n"


def test_memory_from_a_newer_sayso_is_left_out_and_left_alone(server, folder):
    folder.mkdir(parents=True)
    (folder / "notes.md").write_text(newer := "<!-- sayso memory, format 2 -->\n- Tabs.\n")
    assert "Upgrade" in server.ask("briefing", prompt="Hi", first=False)["notices"][0]
    assert "Upgrade" in server.call("remember", {"note": "Spaces."})["error"]
    assert (folder / "notes.md").read_text() == newer


def test_notes_saved_at_once_are_all_kept(server):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: server.ask("note", text=f"Note {n}"), range(16)))
    assert len(notes(server)) == 16


def test_the_user_lists_edits_and_deletes(command, server, stored, monkeypatch):
    assert "  3  2026-12-01, conversation 5f2a\n" in command("/memory")[1]
    monkeypatch.setenv("VISUAL", "sed -i.old s/Tuesdays/Fridays/")
    assert command("/memory edit")[0] == 0
    assert notes(server)[1] == "Releases are on Fridays."
    assert command("/memory delete 1 9")[0] == command("/memory delete")[0] == 2
    assert len(notes(server)) == 2
    command("/memory delete all")
    assert "Nothing is remembered" in command("/memory list")[1]


def test_compress_keeps_a_backup_and_what_was_saved_meanwhile(command, server, stored, folder):
    def shorten(request):
        server.ask("note", text="Use uv.")
        return "Here it is:\n- `make check`; release Tuesdays."

    assert command("/memory compress", ScriptedModel(shorten))[0] == 0
    assert notes(server) == ["`make check`; release Tuesdays.", "Use uv."]
    assert "Releases are on Tuesdays." in (folder / "notes.before-compress.md").read_text()
    command("/memory delete 2")
    assert not any("Use uv." in file.read_text() for file in folder.iterdir())


@pytest.mark.parametrize("reply", [ModelError("Down."), "", "I cannot help with that."])
def test_a_failed_compress_loses_nothing(command, server, stored, reply):
    status, printed = command("/memory compress", ScriptedModel(reply))
    assert status == 1 and "unchanged" in printed
    assert len(notes(server)) == 2


@given(st.text("-*# \t\n1.a<!>"))
def test_splitting_any_markdown_into_blocks_loses_nothing(markdown):
    assert "".join(blocks_of(f"{markdown}\n")) == f"{markdown}\n"
