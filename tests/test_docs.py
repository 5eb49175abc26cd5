"""The manual says what the program does. `python tests/test_docs.py` rewrites the tool table."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from sayso.loop.base_agent import AGENT_TOOLS
from sayso.settings import load_settings
from sayso.settings.options import OPTIONS
from sayso.tools import TOOL_REGISTRY
from sayso.ui.cli import RUN_FLAGS, SETTINGS_FLAGS, parse_arguments
from sayso.ui.commands.table import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
TOOLS_PAGE, TABLE_START = ROOT / "docs" / "tools.md", "| Tool | Arguments | Risk | Description |"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def tools_table():
    served = [(tool.spec(name), tool.risk) for name, tool in TOOL_REGISTRY.items()]
    rows = [TABLE_START, "|---|---|---|---|"]
    for spec, risk in [*served, *((tool.spec, "none") for tool in AGENT_TOOLS)]:
        required = spec.parameters.get("required", ())
        names = [
            f"`{name}`{'?' * (name not in required)}" for name in spec.parameters["properties"]
        ]
        description = re.sub(r"([*|<])", r"\\\1", spec.description)
        rows.append(f"| `{spec.name}` | {', '.join(names)} | {risk} | {description} |")
    return "\n".join(rows) + "\n"


def test_the_table_of_tools_is_the_registrys():
    assert TOOLS_PAGE.read_text().endswith(tools_table())


@EACH_PAGE
def test_every_command_line_in_the_manual_parses(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if command := re.search(r"(?:^|uv run |\| )(?:\w+=\S+ )*sayso\b(.*)", line):
            lexer = shlex.shlex(command[1], posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            words = list(iter(lambda lexer=lexer: lexer.get_token(), None))
            end = next((n for n, word in enumerate(words) if set(word) <= set("|&;<>)")), None)
            assert parse_arguments(words[:end])


@EACH_PAGE
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@EACH_PAGE
def test_every_example_of_a_config_file_loads(page, home, workspace):
    for example in blocks(page, "toml"):
        if "prompt =" not in example:  # an eval task
            (home / "config.toml").write_text(example)
            assert load_settings(workspace).notices == ()


def test_the_manual_has_every_setting_and_no_other():
    variables = {option.variable for option in OPTIONS.values() if option.variable}
    prefixes = "SAYSO|AGENT|OPENAI|OPENROUTER|PHI3|LIBRETRANSLATE"
    named = set(re.findall(rf"\b(?:{prefixes})_[A-Z0-9_]+", MANUAL))
    assert {variable for variable in variables if variable not in MANUAL} == set()
    named -= {"OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS"}  # the SDK's own
    assert named - variables == {"SAYSO_HOME", "SAYSO_PROJECT_DIR"}  # hooks are given the last


def test_the_manual_has_every_command_and_flag():
    for command in COMMANDS:
        assert re.search(rf"(sayso |/){command.name}\b", MANUAL), command.name
    assert [names for names, _ in RUN_FLAGS + SETTINGS_FLAGS if names[0] not in MANUAL] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()
    ] == []


def test_a_plain_copy_of_the_example_env_changes_nothing(workspace):
    before = load_settings(workspace)
    shutil.copy(ROOT / ".env.example", workspace / ".env")
    assert load_settings(workspace) == before


if __name__ == "__main__":
    TOOLS_PAGE.write_text(TOOLS_PAGE.read_text().partition(TABLE_START)[0] + tools_table())
