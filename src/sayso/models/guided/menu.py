"""Which tool serves a request. The model picks one name, after seeing each tool's examples."""

from collections.abc import Sequence
from itertools import zip_longest

from sayso.models.guided.asking import Asker, FewShotPrompt
from sayso.models.guided.words import first_sentence, stems, vocabulary
from sayso.protocol import ToolSpec

NONE = "none"
NEEDS_NO_TOOL = ("Good morning!", "Explain recursion.", "What is the longest river in Asia?")
MAX_TOOLS = 24  # a longer menu is cut to the tools that share most words with the request
MAX_EXAMPLES = 4  # of a tool


class ToolMenu:
    """The tools on offer, and which of them can supply another's arguments."""

    def __init__(self, tools: Sequence[ToolSpec], asker: Asker) -> None:
        self.tools, self.asker = list(tools), asker
        # A lookup needs nothing from the user and gives one value, as a clock does.
        self.lookups = [
            tool
            for tool in tools
            if len(tool.returns) <= 1
            and all(
                (source := self.source_of(name)) and not required(source) for name in required(tool)
            )
        ]
        self.lookup_words = frozenset[str]().union(*map(vocabulary, self.lookups))

    def source_of(self, parameter: str) -> ToolSpec | None:
        """The tool whose result is this parameter, as get_user's is `user`."""
        wanted = stems(parameter)
        others = [tool for tool in self.tools if parameter not in properties(tool)]
        declared = (tool for tool in others if parameter in tool.returns)
        named = (
            tool for tool in others if wanted and not tool.returns and wanted == stems(tool.name)
        )
        return next(declared, None) or next(named, None)

    async def choose(self, request: str, among: Sequence[ToolSpec] = ()) -> ToolSpec | None:
        """With no tools to choose `among`, any will do, or none."""
        shown, best = self.tools, closest(self.tools, request)
        # With no examples to go by, shared words are a better guide than a small model is.
        if not among and overlap(best[0], request) >= 2 and not any(t.examples for t in best):
            among = best
        if len(shown) > MAX_TOOLS:
            ranked = sorted(shown, key=lambda tool: (tool not in among, -overlap(tool, request)))
            shown = [tool for tool in shown if tool in ranked[:MAX_TOOLS]]
        by_name = {tool.name: tool for tool in among or shown}
        names = [*by_name] if among else [*by_name, NONE]
        return by_name.get(await self.asker.pick(_prompt(shown), request, "tool", names))


def overlap(tool: ToolSpec, request: str) -> int:
    return len(vocabulary(tool) & stems(request))


def closest(tools: Sequence[ToolSpec], request: str) -> list[ToolSpec]:
    """The tools that share the most words with the request."""
    most = max(overlap(tool, request) for tool in tools)
    return [tool for tool in tools if overlap(tool, request) == most]


def properties(tool: ToolSpec) -> dict[str, object]:
    found = tool.parameters.get("properties")
    return found if isinstance(found, dict) else {}


def required(tool: ToolSpec) -> list[str]:
    names = tool.parameters.get("required")
    return [name for name in properties(tool) if isinstance(names, list) and name in names]


def _prompt(tools: Sequence[ToolSpec]) -> FewShotPrompt:
    """A tool that has no examples gets its description as one: "Find a city's airport."."""
    rows = [[(request, {"tool": NONE}) for request in NEEDS_NO_TOOL]]
    for tool in tools:
        requests = [example.request for example in tool.examples[:MAX_EXAMPLES]]
        requests = requests or [first_sentence(tool.description) or tool.name]
        rows.append([(request, {"tool": tool.name}) for request in requests])
    # Taken in turns, since the model leans to whatever it saw last.
    examples = [example for column in zip_longest(*rows) for example in column if example]
    return FewShotPrompt("Choose the tool for the request.", examples)
