"""Makes a tool of a typed function: the signature is its schema, the docstring its description."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from sayso.protocol import Example, Json, Refusal, Risk, ToolKind, ToolSpec
from sayso.protocol.builtin_calls import BuiltinCall
from sayso.settings import load_settings
from sayso.workspace.call import Call, Proposal, ToolError
from sayso.workspace.workspace import Workspace


@dataclass(frozen=True)
class Guide:
    """What /docs and small models are shown of a tool. The first example must run as it stands."""

    examples: tuple[Example, ...] = ()
    returns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Tool:
    """A function that a model can call, and what the gate must know in order to judge it."""

    function: Callable[..., Any]  # plain or async; returns a JSON object or a Proposal
    risk: Risk
    _: KW_ONLY
    path: str = ""  # the argument that policy judges as a path,
    command: str = ""  # as a shell command,
    url: str = ""  # as an address,
    subject: str = ""  # or as a name, as in the rule Skill(deploy)
    outside: str = ""  # the switch with which a command leaves the sandbox,
    hosts: str = ""  # the list of hosts that it asks to reach,
    background: str = ""  # and the one with which it goes on after the call
    kind: ToolKind = "other"
    stands_for: Callable[[Json], BuiltinCall] | None = None  # the call that rules and hooks see
    acts_on_page: bool = False  # on the one that is open in the caller's browser
    harmless: bool = False  # runs in every mode without asking, unless a rule names it
    writes_anywhere: bool = False  # a "write" tool that may change any file: undo watches them all
    runs_elsewhere: bool = False  # in a program that this server did not start
    follows_links: bool = True  # or it changes the link that its path names
    public: bool = False  # answers without the token
    on_demand: bool = False  # left out of the model's list, and reached through the finder
    guide: Guide = Guide()

    def spec(self, name: str) -> ToolSpec:
        description = " ".join((inspect.getdoc(self.function) or "").split())
        guide = self.guide
        return ToolSpec(
            name,
            description,
            self._parameters,
            guide.examples,
            guide.returns,
            self.on_demand,
            self.kind,
        )

    def validate(self, arguments: Json) -> Json:
        """The function's keyword arguments, with their defaults, or a 400."""
        try:
            return dict(self._arguments.model_validate(arguments))
        except ValidationError as error:
            # Models send null for an argument that they mean to leave out.
            refused = {fault["loc"][0] for fault in error.errors() if fault["loc"]}
            required = self._parameters.get("required", ())
            nulls = {name for name in refused if arguments.get(str(name), "") is None}
            if nulls := nulls.difference(required):
                return self.validate({n: v for n, v in arguments.items() if n not in nulls})
            faults = "; ".join(
                f"{'.'.join(map(str, fault['loc'])):.80}: {fault['msg']}"
                for fault in error.errors()[:5]
            )
            known = ", ".join(self._parameters["properties"]) or "no arguments"
            raise Refusal(400, f"Bad arguments. {faults}. This tool takes {known}.") from None

    @cached_property
    def proposes(self) -> bool:
        """Whether calling the function changes nothing, and gives a Proposal."""
        return self._hints.get("return") is Proposal

    def start(self, arguments: Json, call: Call) -> Any:
        """Call the function. An async one gives its coroutine."""
        return self.function(**arguments, **dict.fromkeys(self._call_parameters, call))

    def __call__(self, *ordered: object, **named: object) -> Json:
        """Run the tool in this process and in the current folder, with no gate in between."""
        named |= dict(zip(self._parameters["properties"], ordered, strict=False))
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop already
            return thread.submit(asyncio.run, self._run_alone(self.validate(named))).result()

    async def _run_alone(self, arguments: Json) -> Json:
        workspace = Workspace(load_settings())
        try:
            outcome = self.start(arguments, Call(workspace))
            outcome = await outcome if inspect.iscoroutine(outcome) else outcome
            return as_result(outcome.apply() if self.proposes else outcome)
        except ToolError as error:
            return error.result
        finally:
            await workspace.close()

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def _call_parameters(self) -> list[str]:
        return [name for name, hint in self._hints.items() if hint is Call]

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            name: (self._hints.get(name, Any), ... if p.default is p.empty else p.default)
            for name, p in inspect.signature(self.function).parameters.items()
            if name not in self._call_parameters
        }
        return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def _parameters(self) -> Json:
        schema = self._arguments.model_json_schema(schema_generator=_LeanSchema)
        return {key: schema[key] for key in schema if key not in ("title", "additionalProperties")}


def as_result(value: object) -> Json:
    return value if isinstance(value, dict) else {"value": value}


class _LeanSchema(GenerateJsonSchema):
    """Leaves out titles and nulls: every request carries the schemas, and models need neither."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if not schema.get("default"):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)
