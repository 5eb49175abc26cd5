"""The tool table. A new tool is one typed function, and one line here.

Each line declares a risk, from which the policy decides whether a call runs, asks or is denied.
"""

from sayso.protocol import Json
from sayso.toolbox import skills
from sayso.toolbox.everyday import clock, ltr, phrases, weather
from sayso.toolbox.files import editing, reading
from sayso.toolbox.index import tools as retrieval
from sayso.toolbox.memory import tools as memory
from sayso.toolbox.search import glob as names
from sayso.toolbox.search import grep as contents
from sayso.toolbox.shell import tools as shell
from sayso.toolbox.web import browser, fetching
from sayso.workspace.tool import Tool

TOOL_REGISTRY: dict[str, Tool] = {
    "get_nanotime": Tool(clock.get_nanotime, "read", public=True, guide=clock.NANOTIME),
    "day_of_week_from_nanotime": Tool(clock.day_of_week, "read", public=True, guide=clock.WEEKDAY),
    "format_date": Tool(clock.format_date, "read", public=True, guide=clock.FORMAT_DATE),
    "translate": Tool(phrases.translate, "network", harmless=True, public=True, guide=phrases.ASK),
    "add_phrase": Tool(phrases.add_phrase, "write", harmless=True, guide=phrases.TEACH),
    "get_weather": Tool(weather.get_weather, "network", harmless=True, guide=weather.WEATHER),
    "ltr_evaluate": Tool(ltr.evaluate, "read", public=True, guide=ltr.EVALUATE),
    "Read": Tool(reading.read, "read", path="file_path", guide=reading.READ),
    "Write": Tool(editing.write, "write", path="file_path", guide=editing.WRITE),
    "Edit": Tool(editing.edit, "write", path="file_path", guide=editing.EDIT),
    "Glob": Tool(names.glob, "read", path="path", guide=names.GLOB),
    "Grep": Tool(contents.grep, "read", path="path", guide=contents.GREP),
    "Bash": Tool(shell.bash, "execute", command="command", guide=shell.BASH),
    "Jobs": Tool(shell.jobs, "read", harmless=True, guide=shell.JOBS),
    "search_code": Tool(retrieval.search_code, "read", guide=retrieval.SEARCH_CODE),
    "remember": Tool(memory.remember, "write", guide=memory.REMEMBER),
    "Skill": Tool(skills.load_skill, "read", on_demand=True, guide=skills.LOAD),
    "WebFetch": Tool(fetching.web_fetch, "network", url="url", guide=fetching.FETCH),
    "open_page": Tool(browser.open_page, "network", url="url", on_demand=True, guide=browser.OPEN),
    "click": Tool(browser.click, "execute", on_demand=True, guide=browser.CLICK),
    "type": Tool(browser.type_text, "execute", on_demand=True, guide=browser.TYPE),
    "screenshot": Tool(browser.screenshot, "read", on_demand=True, guide=browser.SCREENSHOT),
    "inspect_dom": Tool(browser.inspect_dom, "read", on_demand=True, guide=browser.INSPECT),
}

TOOL_SCHEMAS: list[Json] = [tool.spec(name).schema for name, tool in TOOL_REGISTRY.items()]
