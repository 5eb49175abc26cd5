"""Tools' schemas in a form that strict providers take. The tool server still checks every call."""

from collections.abc import Sequence
from dataclasses import replace

from sayso.models.wire.transport import compact
from sayso.protocol import Json, ToolSpec
from sayso.providers import Dialect

MAX_TOOLS = 128  # the most that OpenAI takes
COMBINATIONS = ("allOf", "anyOf", "oneOf")
NOT_AT_THE_ROOT = (*COMBINATIONS, "$ref", "$schema", "enum", "const", "not")
HOLD_SCHEMAS = (*COMBINATIONS, "items", "prefixItems", "additionalProperties")
HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
}


def acceptable(tools: Sequence[ToolSpec], dialect: Dialect) -> list[ToolSpec]:
    kept = [tool for tool in tools if tool.name not in dialect.dropped_tools][:MAX_TOOLS]
    return [
        _simplified(tool)
        if tool.name in dialect.simplified_tools
        else replace(tool, parameters=strict_schema(tool.parameters))
        for tool in kept
    ]


def strict_schema(schema: Json) -> Json:
    """One object at the root, a type on each enum, and items in each array."""
    properties, required = _arguments_of(schema, schema, depth=0)
    root = {key: value for key, value in schema.items() if key not in NOT_AT_THE_ROOT}
    root |= {"type": "object", "properties": properties}
    if required or "required" in root:
        root["required"] = required
    return _typed(root)


def _arguments_of(schema: object, root: Json, depth: int) -> tuple[Json, list[str]]:
    """The properties of every branch, and the names that no branch can do without."""
    if not isinstance(schema, dict) or depth > 8:  # a reference can lead back to itself
        return {}, []
    properties = dict(_table(schema.get("properties")))
    required = [name for name in _list(schema.get("required")) if isinstance(name, str)]
    for key in (*COMBINATIONS, "$ref"):
        branches = [_target(schema.get(key), root)] if key == "$ref" else _list(schema.get(key))
        found = [_arguments_of(branch, root, depth + 1) for branch in branches]
        for more, needed in found:
            for name, value in more.items():
                same = properties.setdefault(name, value) == value
                properties[name] = value if same else {"anyOf": [properties[name], value]}
            is_choice = key in ("anyOf", "oneOf")
            required += [
                n for n in needed if not is_choice or all(n in other for _, other in found)
            ]
    return properties, [name for name in dict.fromkeys(required) if depth or name in properties]


def _target(reference: object, root: Json) -> object:
    match str(reference).split("/"):
        case ["#", section, name]:
            return _table(root.get(section)).get(name)
    return None


def _typed(schema: Json) -> Json:
    def each(value: object) -> object:
        if isinstance(value, list):
            return [each(item) for item in value]
        return _typed(value) if isinstance(value, dict) else value

    typed = dict(schema)
    for key in schema.keys() & HOLD_SCHEMAS:
        typed[key] = each(schema[key])
    for key in schema.keys() & HOLD_NAMED_SCHEMAS:
        typed[key] = {name: each(value) for name, value in _table(schema[key]).items()}
    values = [schema["const"]] if "const" in schema else _list(schema.get("enum"))
    if values and "type" not in schema:
        types = list(dict.fromkeys(TYPES.get(type(value), "null") for value in values))
        typed["type"] = types[0] if len(types) == 1 else types
    if typed.get("type") == "array":
        typed.setdefault("items", {})
    return typed


def _simplified(tool: ToolSpec) -> ToolSpec:
    """Only the arguments' names and types. The model reads the rest in the description."""
    root = strict_schema(tool.parameters)
    properties = {name: _bare(schema) for name, schema in root["properties"].items()}
    return replace(
        tool,
        description=f"{tool.description} Its arguments' schema: {compact(tool.parameters)}",
        parameters={
            "type": "object",
            "properties": properties,
            "required": root.get("required", []),
        },
    )


def _bare(schema: object) -> Json:
    schema = _table(schema)
    if branches := _list(schema.get("anyOf") or schema.get("oneOf")):
        return _bare(branches[0])
    written = _list(schema.get("type")) or [schema.get("type")]
    default = "object" if "$ref" in schema or "properties" in schema else "string"
    kind = next((name for name in written if name in TYPES.values()), default)
    return (
        {"type": kind, "items": _bare(schema.get("items"))} if kind == "array" else {"type": kind}
    )


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
