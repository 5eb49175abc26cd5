"""The few tools that a small model is shown, and the grammar that holds its calls to them."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from sayso.models.apis.tool_schemas import strict_schema
from sayso.models.guided.regions import ranked
from sayso.models.wire.transport import compact
from sayso.protocol import Json, ToolKind, ToolSpec
from sayso.protocol.agent_tools import AGENT_TOOL_NAMES
from sayso.protocol.builtin_calls import (
    BASH,
    EDIT,
    GLOB,
    GREP,
    READ,
    REMEMBER,
    SEARCH_CODE,
    WEB_FETCH,
    WRITE,
)

MAX_TOOLS = 20
MAX_DESCRIPTION = 400  # characters
MAX_DEPTH = 6  # of a schema; below it, any JSON is taken
PLAIN_KINDS: tuple[ToolKind, ...] = ("read", "search", "command", "fetch")  # shown without options


class Alias(NamedTuple):
    """How one of sayso's own tools is shown."""

    name: str
    description: str


# Among names of mixed styles, a small model makes up its own, and the grammar bends that into the
# wrong tool: "Weather" became WebFetch.
ALIASES = {
    READ: Alias("read_file", "Read one of the user's files."),
    GLOB: Alias("list_files", "Find files by name."),
    GREP: Alias("search_files", "Find a word in the user's files and notes."),
    BASH: Alias("run_command", "Run a shell command."),
    WEB_FETCH: Alias("fetch_url", "Get a web page whose address the user gave."),
    REMEMBER: Alias("save_preference", "Keep something in mind for later conversations."),
}
SEARCH, OPEN, RUN = (ALIASES[name].name for name in (GREP, READ, BASH))


def _takes_text(argument: str) -> Json:
    return {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}


REPLY = ToolSpec("reply", "Answer the user, also from your own knowledge.", _takes_text("text"))
CHANGE_FILE = ToolSpec(
    "change_file",
    "Edit, fix or create one of the user's files. You will be asked for the new text.",
    _takes_text("file_path"),
    kind="edit",
)


def tools_in_view(tools: Sequence[ToolSpec], request: str) -> list[ToolSpec]:
    """The loop's tools, less those for long work, and with one for all changes to files."""
    edits = {READ, EDIT} <= {tool.name for tool in tools if tool.kind != "other"}
    hidden = {*AGENT_TOOL_NAMES, *((EDIT, WRITE, SEARCH_CODE) if edits else ())}
    shown = [tool for tool in tools if tool.name not in hidden and tool.kind != "job"]
    shown = _likeliest(shown, request)
    supplied = suppliers(shown)
    return [*(_simple(tool, supplied) for tool in shown), *[CHANGE_FILE] * edits, REPLY]


def suppliers(tools: Iterable[ToolSpec]) -> dict[str, str]:
    """The values that a tool with no arguments gives, such as the time, each with that tool."""
    bare = (tool for tool in tools if not tool.parameters.get("properties"))
    return {value: tool.name for tool in bare for value in tool.returns}


def _likeliest(tools: Sequence[ToolSpec], request: str) -> list[ToolSpec]:
    """Of too many: those with examples, and then those that share most words with the request."""
    lines = [f"{tool.name} {tool.description}" for tool in tools]
    best = [
        each.start for each in ranked(lines, [range(n, n + 1) for n in range(len(lines))], request)
    ]
    best.sort(key=lambda number: not tools[number].examples)
    return [tools[number] for number in sorted(best[:MAX_TOOLS])]


def real_name(shown: str, tools: Sequence[ToolSpec]) -> str:
    return next((tool.name for tool in tools if _alias(tool).name == shown), shown)


def _alias(tool: ToolSpec) -> Alias:
    if tool.name in ALIASES and tool.kind != "other":
        return ALIASES[tool.name]
    if tool.examples:  # which say more than the rest of its description
        return Alias(tool.name, tool.description.partition(". ")[0].rstrip(".") + ".")
    return Alias(tool.name, tool.description)


def _simple(tool: ToolSpec, supplied: Container[str]) -> ToolSpec:
    schema = strict_schema(tool.parameters)
    required, properties = schema.get("required", []), schema["properties"]
    names = list(required)  # first, as a grammar has them
    if tool.kind not in PLAIN_KINDS:
        names += [name for name in properties if name not in required]
    schema = {
        "properties": {name: properties[name] for name in names},
        "required": [name for name in required if name not in supplied],
    }
    name, description = _alias(tool)
    return replace(tool, name=name, description=description, parameters=schema | {"type": "object"})


def listing(tools: Iterable[ToolSpec]) -> str:
    return "\n".join(map(_listed, tools))


def summary(tool: ToolSpec) -> str:
    """A signature takes half the tokens of a JSON schema."""
    properties, required = tool.parameters["properties"], tool.parameters["required"]
    names = ", ".join(name if name in required else f"{name}?" for name in properties)
    return f"{tool.name}({names}): {_one_line(tool.description)}"


def _listed(tool: ToolSpec) -> str:
    properties, lines = tool.parameters["properties"], [f"- {summary(tool)}"]
    if not tool.examples:
        lines += [f"  {name}: {said}" for name, p in properties.items() if (said := _described(p))]
    return "\n".join(lines)


def _described(schema: object) -> str:
    if not isinstance(schema, dict):
        return ""
    parts = [_one_line(schema.get("description", ""))]
    if schema.get("type", "string") != "string":
        parts.insert(0, f"({schema['type']})")
    if "enum" in schema:
        parts.append(f"One of {compact(schema['enum'])}.")
    if isinstance(fields := schema.get("properties"), dict):
        parts.append(f"Its fields: {', '.join(fields)}.")
    return " ".join(filter(None, parts))


def _one_line(text: object) -> str:
    return " ".join(str(text).split())[:MAX_DESCRIPTION]


def call_schema(tools: Iterable[ToolSpec]) -> Json:
    """One call of one of these tools."""
    calls = (
        {
            "type": "object",
            "properties": {"name": {"const": tool.name}, "arguments": _shape(tool.parameters)},
            "required": ["name", "arguments"],
            "additionalProperties": False,
        }
        for tool in tools
    )
    return {"anyOf": list(calls)}


def _shape(schema: object, depth: int = 0) -> Json:
    """Only what every server can make a grammar of. The tool server checks the rest."""
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return {}
    if isinstance(branches := schema.get("anyOf"), list) and branches:
        return {"anyOf": [_shape(branch, depth + 1) for branch in branches]}
    shape = {key: schema[key] for key in ("type", "enum", "const") if key in schema}
    if schema.get("items"):
        shape["items"] = _shape(schema["items"], depth + 1)
    if isinstance(fields := schema.get("properties"), dict) and (fields or not depth):
        shape["properties"] = {name: _shape(field, depth + 1) for name, field in fields.items()}
        shape["required"] = [name for name in schema.get("required", ()) if name in fields]
        shape["additionalProperties"] = False
    return shape
