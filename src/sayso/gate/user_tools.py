"""Makes tools of the plain functions that a user writes."""

import asyncio
import inspect
import logging
import re
import sys
import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic_core import to_jsonable_python

from sayso.marking import DEFAULT_RISK, MARK
from sayso.protocol import MCP_PREFIX
from sayso.protocol.agent_tools import AGENT_TOOL_NAMES
from sayso.settings import Settings, trust
from sayso.workspace.call import ToolError
from sayso.workspace.tool import Tool

IMPORT_SECONDS = 20
RESERVED = (*AGENT_TOOL_NAMES, "Unsandboxed")  # the last is a word of the rules


class UserTools:
    """The marked functions in the user's `tools/` folder, and in a trusted project's."""

    def __init__(self, settings: Settings, taken: list[str]) -> None:
        self._settings, self._taken = settings, taken
        self.tools: dict[str, Tool] = {}
        self.notices: list[str] = []  # one for each file or function that was left out
        local = settings.folder / ".sayso" / "tools"
        projects = [path for path in settings.digests if path.parent == local]
        for path in (*projects, *sorted(settings.config.glob("tools/[!.]*.py"))):
            # In a thread, so that a file which never ends its import stops nothing else.
            found: list[Callable[..., Any]] = []
            loading = threading.Thread(target=self._load, args=(path, found), daemon=True)
            loading.start()
            loading.join(IMPORT_SECONDS)
            if loading.is_alive():
                self._report(f"{path} is left out: it took over {IMPORT_SECONDS} s to import.")
            for function in found:
                self._add(function, path)

    def _load(self, path: Path, found: list[Callable[..., Any]]) -> None:
        module = ModuleType(f"sayso_tools_{abs(hash(path))}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # dataclasses and pydantic look for it there
        try:
            is_projects = path in self._settings.digests
            source = trust.read_trusted(self._settings, path) if is_projects else path.read_bytes()
            # Not imported, which would read the file again, and write a __pycache__ beside it.
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
            functions = filter(inspect.isroutine, vars(module).values())
            found += dict.fromkeys(function for function in functions if hasattr(function, MARK))
        except BaseException as error:
            self._report(f"{path} is left out. {_described(error)}")

    def _add(self, function: Callable[..., Any], path: Path) -> None:
        name = function.__name__
        # Rules ignore case, so clashes do too.
        taken = {other.lower() for other in (*RESERVED, *self._taken, *self.tools)}
        try:
            if name.lower() in taken or name.lower().startswith(MCP_PREFIX):
                raise ValueError("another tool has that name. Rename the function.")
            if not re.fullmatch(r"\w{1,64}", name, re.ASCII):
                raise ValueError("models take a name of at most 64 ASCII letters, digits and _.")
            as_tool(function).spec(name)
            self.tools[name] = as_tool(function)
        except Exception as error:
            self._report(f"The tool {name} in {path} is left out: {error!s:.300}")

    def _report(self, problem: str) -> None:
        self.notices.append(problem)
        logging.getLogger("uvicorn.error").warning("%s", problem)


@cache
def _adapted(function: Callable[..., Any]) -> Tool:
    parameters = inspect.signature(function).parameters.values()
    if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters):
        raise ValueError("a model gives each argument by name, so drop its *args, **kwargs or /.")

    def start(**arguments: object) -> object:
        try:
            return function(**arguments)
        except StopIteration as error:  # no future can carry it out of the thread
            raise RuntimeError("StopIteration") from error

    @wraps(function)
    async def run(**arguments: object) -> object:
        try:
            value = await asyncio.to_thread(start, **arguments)
            value = await value if inspect.isawaitable(value) else value
            return to_jsonable_python(value, inf_nan_mode="null")
        except (Exception, SystemExit) as error:
            raise ToolError(_described(error)) from error

    risk = getattr(function, MARK, DEFAULT_RISK)
    return Tool(run, risk, writes_anywhere=risk == "write")


def as_tool(function: Callable[..., Any]) -> Tool:
    return function if isinstance(function, Tool) else _adapted(function)


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error!s:.2000}"
