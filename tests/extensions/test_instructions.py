import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.events import Compacted, UserMessage
from sayso.extensions.front_matter import FrontMatter
from sayso.protocol import Caller, Rule
from sayso.settings.trust import remember
from support.scripts import ScriptedModel, call
from support.serving import tool_server

SKILL = (
    "---\nname: release\ndescription: Use when: cutting a release\n---\nTag $ARGUMENTS, then push."
)


def briefed(server, prompt="hi", window=None, caller=None):
    briefing = server.ask("briefing", caller, prompt=prompt, first=True, window=window)
    return {part["label"]: part["text"] for part in briefing["context"]}, briefing["notices"]


def labels(request):
    return [m.label for m in request.messages if isinstance(m, UserMessage)]


def test_a_project_with_no_conventions_adds_nothing_to_the_prompt(server):
    assert briefed(server) == ({}, [])


def test_instructions_come_from_the_user_then_from_the_git_root_down(put, home, workspace, server):
    subprocess.run(["git", "init", "-q", workspace.parent], check=True)
    put(home / "AGENTS.md", "mine")
    put("../AGENTS.md", " \n")
    put("../claude.md", "\ufefftop\r\nlevel")
    put("AGENTS.md", "here")
    put("CLAUDE.md", "only a fallback")

    text = briefed(server)[0]["instructions"]

    assert text.index("mine") < text.index(":\ntop\nlevel") < text.index("From AGENTS.md:\nhere")
    assert "fallback" not in text
    put("AGENTS.override.md", "for now")
    assert briefed(server)[0]["instructions"].endswith("level\n\nFrom AGENTS.override.md:\nfor now")


@pytest.mark.parametrize("target", [".env", "../private.md", ".git/config", "docs/denied.md"])
@pytest.mark.parametrize("link", ["AGENTS.md", ".agents/skills/a/SKILL.md"])
def test_a_link_does_not_bring_in_what_may_not_be_read(put, workspace, server, link, target):
    (workspace / link).parent.mkdir(parents=True, exist_ok=True)
    (workspace / link).symlink_to(put(target, "private words"))
    caller = Caller(rules=(Rule("deny", "Read(docs/denied.md)", "the test"),))
    assert briefed(server, caller=caller)[0] == {}


def test_long_instructions_and_many_skills_fit_a_small_window(put, home, server):
    put(home / "AGENTS.md", "Answer in Welsh.")
    put("AGENTS.md", "A rule.\n" * 50_000)
    for number in range(60):
        put(f".agents/skills/s{number}/SKILL.md", f"---\ndescription: {'word ' * 200}\n---\nbody")

    context, notices = briefed(server, window=4096)

    assert sum(map(len, context.values())) < 4096
    assert "Answer in Welsh." in context["instructions"] and "48 more" in context["skills"]
    assert notices == ["AGENTS.md is too long, so the model gets only its start."]


def test_instructions_are_sent_once_and_outlast_a_summary(put, make_agent):
    put("AGENTS.md", "Indent with tabs.")
    agent = make_agent(model := ScriptedModel("one", "two", "three"))
    agent.chat("first")
    agent.chat("second")
    assert labels(model.requests[-1]) == ["instructions", "environment", "", ""]
    assert "tabs" not in model.requests[-1].system

    agent.conversation.record(Compacted(len(agent.conversation.messages), "We talked."))
    assert "tabs" in agent.conversation.messages[0].text
    agent.chat("third")
    assert labels(model.requests[-1]) == ["instructions", "environment", "summary", ""]


def test_a_subfolders_instructions_come_when_the_model_first_works_there(put, make_agent):
    put("api/AGENTS.md", "Never break v1.")
    put("api/v1/a.py", "a = 1")
    reads = [call("Read", file_path="api/v1/a.py", offset=n) for n in (0, 1)]
    make_agent(model := ScriptedModel(*reads, "done")).chat("Look at @api/v1/a.py")

    first, second = (seen.result for seen in model.results_seen)
    assert first["folder_instructions"].endswith("From api/AGENTS.md:\nNever break v1.")
    assert "folder_instructions" not in second and "instructions" not in labels(model.requests[0])


def test_a_skill_is_one_line_until_the_model_loads_it(put, home, make_agent):
    put(home / ".agents/skills/release/SKILL.md", SKILL)
    put(home / ".agents/skills/release/steps.md", "Step one.")
    put(".claude/skills/lint/SKILL.md", "# Lint the code\nRun ruff.")
    put(home / ".agents/skills/lint/SKILL.md", "The project's wins over this.")
    (home / ".agents").rename(elsewhere := home.with_name(f"{home.name}-skills"))
    (home / ".agents").symlink_to(elsewhere)  # out of the state folder, as a real home's is
    model = ScriptedModel(
        call("use_tool", name="Skill", arguments={"skill": "release"}),
        call("Skill", skill="release", file="steps.md"),
        call("Skill", skill="release", file="../lint/SKILL.md"),
        "done",
    )

    make_agent(model).chat("Ship it")

    listing = model.requests[0].messages[0].text
    assert listing.endswith("\n- lint: Lint the code\n- release: Use when: cutting a release")
    body, file, beyond = model.results_seen
    assert "then push." in body.result["content"] and file.result == {"content": "Step one."}
    assert beyond.status == "failed"


def test_a_skill_for_the_user_alone_is_hidden_from_the_model(put, server):
    put(
        ".agents/skills/deploy/SKILL.md",
        "---\ndisable-model-invocation: true  # by hand\n---\nGo live.",
    )
    assert briefed(server)[0] == {} and "error" in server.call("Skill", {"skill": "deploy"})
    assert briefed(server, "/deploy")[0]["skill"].endswith("Go live.")


@given(
    st.lists(st.from_regex(r"[a-z][a-z:,.]{0,8}", fullmatch=True), min_size=1, max_size=6),
    st.sampled_from([("{}", " "), ('"{}"', " "), (">-\n  {}", "\n  "), ("|\n  {}", "\n\n  ")]),
)
def test_a_description_is_read_in_each_way_that_people_write_it(words, form):
    written = form[0].format(form[1].join(words))
    front = FrontMatter.of(f"---\nname: a\ndescription: {written}\nlicense: MIT\n---\nBody\n---\nx")
    assert (front.text("description"), front.body) == (" ".join(words), "Body\n---\nx")


@pytest.mark.slow
def test_the_repl_starts_a_skill_by_name_and_init_drafts_instructions(
    put, workspace, endpoint, sayso
):
    put(".agents/skills/release/SKILL.md", SKILL)
    endpoint.script("Tagged.", call("Write", file_path="AGENTS.md", content="# Notes\n"), "Wrote.")

    run = sayso("--mode", "auto", input="/release v2\n/relase\n/init\n")

    assert "Tag v2, then push." in str(endpoint.requests[0]["messages"])
    assert "Did you mean /release?" in run.stderr
    assert "Write an AGENTS.md" in str(endpoint.requests[1]["messages"][-1])
    assert (workspace / "AGENTS.md").read_text() == "# Notes\n"


async def test_tab_completes_a_skill(put, make_agent):
    from prompt_toolkit.document import Document

    from sayso.ui.context import Context
    from sayso.ui.frontend import Frontend
    from sayso.ui.terminal.completion import LineCompleter

    put(".agents/skills/release/SKILL.md", SKILL)
    context = Context(make_agent().settings, Frontend())
    found = [c async for c in LineCompleter(context).get_completions_async(Document("/rel"), None)]
    await context.close()
    assert [(c.text, c.display_meta_text) for c in found] == [
        ("release", "Use when: cutting a release")
    ]


def test_claude_codes_instructions_come_with_their_imports(put, claude_home, server):
    put(claude_home / "CLAUDE.md", "mine @more.md")
    put(claude_home / "more.md", "more of mine")
    put("AGENTS.md", "shared")
    put("CLAUDE.md", "@AGENTS.md\nSee @docs/rules.md, not `@code.md` or me@code.md or @types/node.")
    put("docs/rules.md", "imported @../CLAUDE.md @deeper.txt")
    put("docs/deeper.txt", "deeper")
    put("code.md", "never")
    put(".claude/CLAUDE.md", "tucked away")
    put("CLAUDE.local.md", "for me alone")
    put(".claude/rules/style/tabs.md", "always tabs")

    context, notices = briefed(server)

    words = ("more of mine", "shared", "imported", "\ndeeper", "tucked", "me alone", "always tabs")
    places = [context["instructions"].index(word) for word in words]
    assert places == sorted(places) and context["instructions"].count("shared") == 1
    assert "never" not in context["instructions"] and notices == []


def test_what_may_not_be_read_is_named_and_trust_lets_an_import_leave(put, workspace, server):
    put("CLAUDE.md", "@.env @denied.md @../outside.md @missing.md")
    for name in (".env", "denied.md", "../outside.md", "../skill/SKILL.md"):
        put(name, f"words of {name}")
    (workspace / "AGENTS.md").write_text("wide", encoding="utf-16")
    (workspace / ".claude/skills").mkdir(parents=True)
    (workspace / ".claude/skills/linked").symlink_to(workspace.parent / "skill")
    caller = Caller(rules=(Rule("deny", "Read(denied.md)", "the test"),))

    context, notices = briefed(server, caller=caller)

    assert "words of" not in str(context)
    for name in (
        "AGENTS.md. It is not UTF-8",
        ".env",
        "denied.md",
        "outside.md",
        "missing",
        "linked",
    ):
        assert name in str(notices)
    remember(server.settings)
    with tool_server(workspace) as trusted:
        text = str(briefed(trusted, caller=caller)[0])
    assert text.count("words of") == 2 and "words of ../outside.md" in text


def test_a_rule_with_paths_comes_once_with_the_first_such_file(put, server):
    put(".claude/rules/web.md", '---\npaths:\n  - "src/**/*.{ts,tsx}"\n---\nNo any.')
    put(".sayso/rules/sql.md", "---\npaths: *.sql, db/\n---\nNo DROP.")
    assert "No " not in str(briefed(server, caller=Caller("c"))[0])

    def given(name):
        put(name, "x")
        result = server.call("Read", {"file_path": name}, conversation="c", call="1")
        return result.get("folder_instructions", "").rpartition("\n")[2]

    names = ("a.ts", "src/ui/a.tsx", "src/b.ts", "x/y.sql")
    assert list(map(given, names)) == ["", "No any.", "", "No DROP."]


@pytest.mark.parametrize(
    "written",
    [
        "Read, Bash(git add:*), Bash(echo a, b)",
        "Read Bash(git add:*) Bash(echo a, b)",
        "[Read, Bash(git add:*), 'Bash(echo a, b)']",
        "\n  - Read\n  - Bash(git add:*)  # why\n  - Bash(echo a, b)",
        "\n- Read\n- Bash(git add:*)\n- Bash(echo a, b)",
    ],
)
def test_a_list_of_rules_is_read_in_each_way_that_people_write_it(written):
    front = FrontMatter.of(f"---\nabout: a: b\nAllowed_Tools: {written}\nmore: x\n---\nBody")
    assert front.rules("allowed-tools") == ["Read", "Bash(git add:*)", "Bash(echo a, b)"]
