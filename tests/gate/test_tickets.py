from concurrent.futures import ThreadPoolExecutor

from sayso.events import Answer
from support.scripts import ScriptedModel, call
from support.serving import tool_server

NOTE = {"file_path": "note.txt", "content": "hello\n"}
APPEND = {"command": "echo x >> count"}


def ticket_for(server, tool, arguments):
    return {"Sayso-Ticket": server.post(tool, arguments).json()["ticket"]}


def test_a_write_shows_its_preview_and_waits_for_the_ticket(server, workspace):
    asked = server.post("Write", NOTE)
    approval = asked.json()
    assert (asked.status_code, approval["risk"]) == (428, "write")
    assert "+hello" in approval["preview"]
    assert approval["detail"] and approval["rule"]
    assert list(workspace.iterdir()) == []

    assert server.post("Write", NOTE, headers={"Sayso-Ticket": approval["ticket"]}).is_success
    assert (workspace / "note.txt").read_text() == "hello\n"


def test_a_ticket_works_once_even_when_sent_twice_at_once(server, workspace):
    headers = ticket_for(server, "Bash", APPEND)
    with ThreadPoolExecutor() as pool:
        responses = list(pool.map(lambda _: server.post("Bash", APPEND, headers=headers), "123"))
    assert sorted(response.status_code for response in responses) == [200, 428, 428]
    assert (workspace / "count").read_text() == "x\n"


def test_a_ticket_fits_only_its_own_arguments(server, workspace):
    headers = ticket_for(server, "Write", NOTE)
    assert server.post("Write", NOTE | {"content": "other"}, headers=headers).status_code == 428
    assert server.post("Write", NOTE, headers={"Sayso-Ticket": "guessed"}).status_code == 428
    assert list(workspace.iterdir()) == []
    assert server.post("Write", dict(reversed(NOTE.items())), headers=headers).is_success


def test_a_ticket_replaces_neither_the_token_nor_a_deny_rule(server, workspace):
    headers = ticket_for(server, "Write", NOTE)
    assert server.post("Write", NOTE, headers=headers | {"Authorization": ""}).status_code == 401
    assert server.post("Write", NOTE, headers=headers, deny=["Write"]).status_code == 403
    assert list(workspace.iterdir()) == []


def test_a_file_that_changed_since_the_preview_is_409(server, workspace):
    headers = ticket_for(server, "Write", NOTE)
    (workspace / "note.txt").write_text("mine")
    assert server.post("Write", NOTE, headers=headers).status_code == 409
    assert (workspace / "note.txt").read_text() == "mine"


def test_no_caller_gets_above_the_servers_highest_mode(workspace):
    with tool_server(workspace, max_mode="ask") as server:
        assert server.post("Write", NOTE, mode="full").status_code == 428


def test_a_ticket_or_a_token_that_does_not_work_is_called_what_it_is(server):
    def detail(arguments, headers):
        return server.post("Write", arguments, headers=headers).json()["detail"]

    headers = ticket_for(server, "Write", NOTE)
    assert "for a different call" in detail(NOTE | {"content": "other"}, headers)
    assert server.post("Write", NOTE, headers=headers).is_success
    assert "already used" in detail(NOTE, headers)
    assert "is unknown" in detail(NOTE, {"Sayso-Ticket": "made-up"})
    assert "ticket" not in detail(NOTE, {})
    assert "token is wrong" in detail(NOTE, {"Authorization": "Bearer other"})
    assert "needs the header" in detail(NOTE, {"Authorization": ""})


def test_one_answer_allows_a_conversations_edits_and_nothing_else(make_agent, workspace):
    asked = []

    def approve(question):
        asked.append(next(iter(question.call.arguments.values())))
        return Answer("conversation" if question.approval.conversation_rules else "no")

    def writes(*names):
        return [call("Write", file_path=name, content="x") for name in names]

    outside = str(workspace.parent / "outside")
    steps = [*writes("a", "src/b", ".mcp.json", outside), call("Bash", command="touch c")]
    with make_agent(ScriptedModel(*steps, "Done."), approve=approve) as agent:
        agent.chat("Go")
    with make_agent(ScriptedModel(*writes("resumed"), "Done."), resume="") as agent:
        agent.chat("More")
    make_agent(ScriptedModel(*writes("other"), "Done."), approve=approve).chat("Anew")

    assert asked == ["a", ".mcp.json", outside, "touch c", "other"]
    made = {path.name for path in workspace.rglob("*") if path.is_file()}
    assert made == {"a", "b", "resumed", "other"}


def test_all_edits_are_not_offered_where_the_ceiling_would_still_ask(workspace):
    with tool_server(workspace, max_mode="ask") as server:
        assert server.post("Write", NOTE).json()["is_routine_edit"] is False
