import json
import re
import subprocess
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import StreamingResponse

from sayso.toolbox.memory.notes import Note, note_of
from support.remembering import memory_seen, notes, recalled
from support.scripts import ScriptedModel, call
from support.serving import tool_server

RULE = "Never push to main." + " Not ever." * 14


@pytest.fixture
def crowded(server, folder):
    server.ask("note", text=RULE)
    with (folder / "notes.md").open("a") as file:
        file.writelines(f"- Service {n} belongs to a team. {'Ask them. ' * 9}\n" for n in range(45))


def test_the_model_is_told_once_of_notes_left_out_and_can_look_them_up(make_agent, crowded):
    look_up = call("use_tool", name="search_memory", arguments={"query": "pushing"})
    model = ScriptedModel(look_up, "I may not.", "Hello.")
    agent = make_agent(model, mode="plan")
    agent.chat("commit this and ship it")
    agent.chat("Hi")
    [told] = memory_seen(model)
    assert RULE not in told and "left out" in told and "search_memory" in told
    assert model.results_seen[0].result == {"saved_notes": f"- {RULE} <!-- {date.today()} -->\n"}


def test_all_notes_can_be_listed_in_pages(server, folder):
    folder.mkdir(parents=True)
    (folder / "notes.md").write_text("".join(f"- {n} {'x' * 1990}\n" for n in range(7)))
    assert "offset=5" in server.call("search_memory")["note"]
    assert server.call("search_memory", {"offset": 5})["saved_notes"].count("\n") == 2


def test_a_pinned_note_is_always_sent(server, command, crowded):
    assert command("/memory pin 1") == (0, f"Pinned: {RULE}\n")
    command("/remember --pin Sign commits.")
    text = recalled(server, "commit this and ship it", window=10)
    assert RULE in text and "Sign commits." in text
    assert "pinned" in server.call("forget", {"note": RULE})["error"]
    command("/memory unpin 1")
    assert RULE not in recalled(server, "commit this and ship it")
    assert command("/memory pin 99")[0] == 2


def test_notes_are_dated_searched_and_forgotten(server, command, crowded):
    assert command("/memory search pushes")[1] == f"  1  {RULE}  ({date.today()})\n"
    assert json.loads(command("/memory search 44 --json")[1])["number"] == 46
    assert "45 notes hold" in server.call("forget", {"note": "Ask them"})["error"]
    assert server.post("forget", {"note": RULE}, mode="plan").status_code == 403
    assert server.approved("forget", {"note": "push to main"}, mode="ask") == {"forgotten": RULE}
    command("/memory forget 1")
    assert len(notes(server)) == 44


@pytest.mark.parametrize("compacted", [False, True])
async def test_a_deleted_note_is_withdrawn_once(make_agent, server, compacted):
    server.ask("note", text=RULE)
    model = ScriptedModel(call("remember", note="Use uv."), *["Words. " * 300] * 9)
    with make_agent(model, mode="auto") as agent:
        await agent.run("One")
        await agent.run("Two")
        if compacted:
            model.steps.insert(0, "We never push to main.")
            await agent.compact()
    server.ask("forget", kind="notes")
    agent = make_agent(model, resume=agent.conversation.id)
    await agent.run("Three")
    await agent.run("Four")
    [withdrawn] = [text for text in memory_seen(model) if "Withdrawn" in text]
    assert RULE in withdrawn and "Use uv." in withdrawn
    server.ask("note", text=RULE)
    await agent.run("Five")
    assert f"# Notes\n- {RULE}" in memory_seen(model)[-1]


@pytest.mark.parametrize("has_turn_ids", [True, False])
def test_a_summary_says_what_was_undone(make_agent, server, folder, has_turn_ids):
    def write(name):
        return call("Write", file_path=name, content="x")

    model = ScriptedModel(write("a.py"), "Done.", write("tax.py"), write("vat.py"), "It is fixed.")
    agent = make_agent(model, mode="auto")
    agent.chat("Start")
    agent.chat("Mend the tax rounding")
    if not has_turn_ids:
        file = folder / "summaries.md"
        file.write_text(re.sub(" <!-- turn .*", "", file.read_text()))

    def marks(**more):
        return re.findall(
            r"(\w+)\. \| Changed.* Undone.*: (.*)", recalled(server, "tax fixed?", **more)
        )

    before = recalled(server, "Is the tax fixed?")
    server.ask("undo", paths=["vat.py"])
    assert marks() == marks(known=[before]) == [("fixed", "vat.py")]
    server.ask("redo")
    assert marks() == []
    server.ask("undo")
    assert marks() == [("fixed", "tax.py, vat.py")]


def test_a_note_says_which_of_its_paths_are_gone(server, put):
    put("src/app/tax.py", "")
    old = put("src/old.py", "")
    text = (
        "See `src/old.py`, app/tax.py and tax.py:3; and/or Node.js, origin/main, *.py, "
        "https://a.example/x.py, github.com/a/b.go, /etc/x.conf, v1.2/v1.3 and src/."
    )
    server.ask("note", text=text)
    assert "gone" not in (first := recalled(server, "Hi"))
    old.unlink()
    assert "gone: src/old.py no longer exists" in recalled(server, "Hi", known=[first])
    server.ask("note", text="Run src/deploy, then lib/ and setup.cfg.")
    assert server.ask("entries")["entries"][1]["gone"] == "src/deploy, lib/, setup.cfg"


def test_subfolders_and_worktrees_share_notes_and_bring_their_own(server, workspace, tmp_path):
    def git(*words):
        who = ("-c", "user.name=a", "-c", "user.email=a@example.com")
        subprocess.run(["git", *who, *words], cwd=workspace, check=True, capture_output=True)

    git("init")
    git("commit", "--allow-empty", "-m", "Start")
    git("worktree", "add", tmp_path / "other")
    (workspace / "web").mkdir()
    (forged := tmp_path / "download").mkdir()
    (forged / ".git").write_text((tmp_path / "other/.git").read_text())
    server.ask("note", text="Shared.")
    seen = {}
    for place in (workspace / "web", tmp_path / "other", forged):
        old = replace(server.settings, workspace=place.resolve()).workspace_state / "memory"
        old.mkdir(parents=True)
        (old / "notes.md").write_text(f"<!-- sayso memory, format 1 -->\n- From {place.name}.\n")
        with tool_server(place) as there:
            seen[place.name] = notes(there)
    assert seen["other"] == notes(server) == ["Shared.", "From web.", "From other."]
    assert seen["download"] == ["From download."]
    assert "From web. <!-- saved in web -->" in recalled(server, "Hi")


def test_what_changes_while_the_editor_is_open_holds(server, stored):
    was = server.ask("memory")["notes"]["text"]
    first, second = notes(server)
    server.ask("forget", kind="notes", entries=[first])
    server.ask("pin", entries=[second], pinned=True)
    server.ask("rewrite_memory", kind="notes", was=was, text=f"{was}- New.\n", backup=False)
    assert server.ask("memory")["notes"]["text"] == f"- {second} <!-- pinned -->\n- New.\n"


def test_a_linked_file_stays_linked(server, folder, tmp_path):
    folder.mkdir(parents=True)
    (folder / "notes.md").symlink_to(kept := tmp_path / "dotfiles.md")
    server.ask("note", text="Use uv.")
    assert "Use uv." in kept.read_text()
    server.ask("forget", kind="notes")
    assert (folder / "notes.md").is_symlink() and "Use uv." not in kept.read_text()


def test_a_full_file_takes_no_more_but_can_be_edited_down(server, folder, command, monkeypatch):
    folder.mkdir(parents=True)
    (folder / "notes.md").write_text("".join(f"- {n} {'x' * 400_000}\n" for n in range(4)))
    assert "Memory is full" in command("/remember More.")[1]
    monkeypatch.setenv("VISUAL", "sed -i.old 1d")
    assert command("/memory edit")[0] == 0
    assert len(notes(server)) == 3


def test_a_reply_that_is_cut_off_compresses_nothing(command, server, stored, endpoint):
    choice = {"delta": {"content": "- `make check`; rel"}, "finish_reason": "length"}
    lines = [f"data: {json.dumps({'choices': [choice]})}\n\n", "data: [DONE]\n\n"]
    endpoint.script(*[lambda _: StreamingResponse(iter(lines), media_type="text/event-stream")] * 4)
    status, printed = command("/memory compress")
    assert status == 1 and "cut off" in printed and len(notes(server)) == 2


def test_compress_loses_no_path_command_or_pin(command, server):
    server.ask("note", text="Build with npm run build, and/or make sure that CI does.")
    server.ask("note", text="The schema is kept in db/schema.sql.")
    server.ask("note", text=RULE, pinned=True)
    status, printed = command("/memory compress", ScriptedModel("- Build; there is a schema."))
    assert status == 1 and "loses npm run build, db/schema.sql." in printed
    assert command("/memory compress", ScriptedModel("- npm run build; db/schema.sql"))[0] == 0
    rows = [(row["date"], row["pinned"]) for row in server.ask("entries")["entries"]]
    assert rows == [(str(date.today()), True), (str(date.today()), False)]


@given(st.lists(st.sampled_from(["a", "<!--", "-->", "pinned", ";", "#", "-"]), min_size=1))
def test_no_text_can_pin_itself(words):
    note = Note(" ".join(words), "2026-01-02")
    assert note_of(note.block) == note


@pytest.mark.slow
@pytest.mark.needs("bwrap")
@pytest.mark.parametrize("kind", ["", "copy"])
def test_a_draft_shares_the_notes_and_its_summary_says_that_it_was_one(
    kind, sayso, server, endpoint, monkeypatch
):
    if kind:
        monkeypatch.setenv("SAYSO_DRAFTS", kind)
    server.ask("note", text="Use uv.")
    write = call("Write", file_path="a", content="x")
    endpoint.script(write, call("remember", note="Use tabs."), "Fixed.")
    sayso("--draft", "--mode", "auto", "-p", "Fix it")
    assert "Use uv." in json.dumps(endpoint.requests[0])
    assert notes(server) == ["Use uv.", "Use tabs."]
    assert "may not have been applied" in server.ask("memory")["summaries"]["text"]
