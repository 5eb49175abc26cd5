"""Brings any tool's parameter schema to the few forms that every grammar engine takes."""

from sayso.protocol import Json

TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object")}
TYPES |= {"float": "number", "int": "integer", "bool": "boolean", "str": "string"}
TYPES |= {"dict": "object", "list": "array", "tuple": "array"}
MAX_DEPTH = 6
MAX_DESCRIPTION = 160


def plain(schema: object, root: Json, depth: int = MAX_DEPTH) -> Json:
    """Types, enums and nesting alone. The tool's server checks the rest."""
    if not isinstance(schema, dict) or depth == 0:
        return {"type": "string"}
    if reference := schema.get("$ref"):
        definitions = root.get("$defs") or root.get("definitions") or {}
        return plain(definitions.get(str(reference).rpartition("/")[2]), root, depth - 1)
    if isinstance(
        choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"), list
    ):
        return plain(next((c for c in choices if c != {"type": "null"}), None), root, depth - 1)
    named = schema.get("type")
    kinds = (TYPES.get(str(name)) for name in (named if isinstance(named, list) else [named]))
    kind = next(filter(None, kinds), "object" if "properties" in schema else "string")
    if kind == "array":
        items = schema.get("items") or {}
        return {"type": kind} | ({"items": plain(items, root, depth - 1)} if items else {})
    options = [schema["const"]] if "const" in schema else schema.get("enum")
    if options and isinstance(options, list):
        return {"enum": options}
    if kind == "object" and isinstance(parts := schema.get("properties") or None, dict):
        fields = {name: plain(part, root, depth - 1) for name, part in parts.items()}
        return {"type": kind, "properties": fields, "additionalProperties": False}
    return {"type": kind}


def described(name: str, schema: Json, original: object, is_required: bool) -> str:
    """One line of a prompt, in far fewer tokens than JSON would take."""
    about = original.get("description", "") if isinstance(original, dict) else ""
    kind = _shape(schema) + ("" if is_required else ", optional")
    return f"- {name} ({kind}): {about!s:.{MAX_DESCRIPTION}}".removesuffix(": ")


def _shape(schema: Json) -> str:
    if "enum" in schema:
        return " | ".join(map(str, schema["enum"][:12]))
    if "items" in schema:
        return f"list of {_shape(schema['items'])}"
    if "properties" in schema:
        return "object with " + ", ".join(schema["properties"])
    return str(schema["type"])
