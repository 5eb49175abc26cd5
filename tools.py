"""The tool table. A new tool is one typed function, and one line here.

Each line declares a risk, from which the policy decides whether a call runs, asks or is denied.
"""

from sayso.protocol import Json
from sayso.toolbox import skills
from sayso.toolbox.everyday import clock, ltr, phrases, weather
from sayso.toolbox.files import editing, notebooks, patching, reading
from sayso.toolbox.index import tools as index
from sayso.toolbox.memory import tools as memory
from sayso.toolbox.search import glob, grep
from sayso.toolbox.shell import tools as shell
from sayso.toolbox.web import browser, fetching
from sayso.workspace.tool import Tool

TOOL_REGISTRY: dict[str, Tool] = {
    "get_nanotime": Tool(clock.get_nanotime, "read", public=True, guide=clock.NANOTIME),
    "day_of_week_from_nanotime": Tool(clock.day_of_week, "read", public=True, guide=clock.WEEKDAY),
    "format_date": Tool(clock.format_date, "read", public=True, guide=clock.FORMAT_DATE),
    "translate": Tool(phrases.translate, "network", harmless=True, public=True, guide=phrases.ASK),
    "add_phrase": Tool(
        phrases.add_phrase, "write", kind="remember", harmless=True, guide=phrases.TEACH
    ),
    "get_weather": Tool(weather.get_weather, "network", harmless=True, guide=weather.WEATHER),
    "ltr_evaluate": Tool(ltr.evaluate, "read", public=True, guide=ltr.EVALUATE),
    "Read": Tool(reading.read, "read", kind="read", path="file_path", guide=reading.READ),
    "Write": Tool(editing.write, "write", kind="edit", path="file_path", guide=editing.WRITE),
    "Edit": Tool(editing.edit, "write", kind="edit", path="file_path", guide=editing.EDIT),
    "apply_patch": Tool(
        patching.apply_patch,
        "write",
        kind="edit",
        path="file_path",
        stands_for=patching.as_plain_edit,
        on_demand=True,
        guide=patching.PATCH,
    ),
    "NotebookEdit": Tool(
        notebooks.notebook_edit,
        "write",
        kind="edit",
        path="notebook_path",
        on_demand=True,
        guide=notebooks.EDIT_CELL,
    ),
    "Glob": Tool(glob.glob, "read", kind="search", path="path", guide=glob.GLOB),
    "Grep": Tool(grep.grep, "read", kind="search", path="path", guide=grep.GREP),
    "Bash": Tool(
        shell.bash,
        "execute",
        kind="command",
        command="command",
        outside="outside_sandbox",
        hosts="hosts",
        background="run_in_background",
        guide=shell.BASH,
    ),
    "Jobs": Tool(shell.jobs, "read", kind="job", harmless=True, guide=shell.JOBS),
    "search_code": Tool(index.search_code, "read", kind="search", guide=index.SEARCH_CODE),
    "remember": Tool(memory.remember, "write", kind="remember", guide=memory.REMEMBER),
    "search_memory": Tool(memory.search_memory, "read", on_demand=True, guide=memory.SEARCH_MEMORY),
    "forget": Tool(memory.forget, "write", kind="remember", on_demand=True, guide=memory.FORGET),
    "Skill": Tool(skills.load_skill, "read", subject="skill", on_demand=True, guide=skills.LOAD),
    "WebFetch": Tool(fetching.web_fetch, "network", kind="fetch", url="url", guide=fetching.FETCH),
    "open_page": Tool(
        browser.open_page, "network", kind="fetch", url="url", on_demand=True, guide=browser.OPEN
    ),
    "click": Tool(browser.click, "execute", acts_on_page=True, on_demand=True, guide=browser.CLICK),
    "type": Tool(
        browser.type_text, "execute", acts_on_page=True, on_demand=True, guide=browser.TYPE
    ),
    "screenshot": Tool(
        browser.screenshot, "read", kind="read", on_demand=True, guide=browser.SCREENSHOT
    ),
    "inspect_dom": Tool(
        browser.inspect_dom, "read", kind="read", on_demand=True, guide=browser.INSPECT
    ),
}

TOOL_SCHEMAS: list[Json] = [tool.spec(name).schema for name, tool in TOOL_REGISTRY.items()]
