"""Reads the JSON Schema that an answer must fit, and checks an answer against it."""

import json
import os
from pathlib import Path
from typing import Any, NoReturn

from sayso.protocol import Json, UsageError
from sayso.settings import values
from sayso.settings.files import read_settings_file

MAX_FAULTS = 5


def parse_schema(value: object) -> Json:
    """From JSON text, or from the file that the text names."""
    import jsonschema

    text = values.text(value)
    if not text.startswith("{"):
        if not os.path.isfile(os.path.expanduser(text)):
            raise ValueError("a JSON object, or the name of a file that holds one")
        text = read_settings_file(Path(text).expanduser())
    try:
        if not isinstance(schema := strict_json(text), dict):
            raise ValueError("it is no object")
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        fault = f"{error.json_path}: {error.message:.300}"
        raise UsageError(f"--json-schema is not a valid schema. {fault}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--json-schema is not a JSON object: {error}.") from None
    return schema


def schema_faults(schema: Json, value: object) -> list[str]:
    import jsonschema
    import referencing.exceptions

    # With an empty registry, a $ref to a URL is never fetched.
    validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
    try:
        errors = zip(validator.iter_errors(value), range(MAX_FAULTS), strict=False)
        return [f"{error.json_path}: {error.message:.300}" for error, _ in errors]
    except referencing.exceptions.Unresolvable as error:
        raise UsageError(f"--json-schema has a $ref that it does not define: {error.ref}") from None
    except RecursionError:
        raise UsageError("--json-schema has a $ref that leads back to itself.") from None


def strict_json(text: str) -> Any:
    """Python's reader takes NaN and Infinity, which other programs cannot read."""

    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)
