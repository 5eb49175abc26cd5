"""Stops a call of a tool that is only near the request. A small model uses whatever it is given."""

from collections.abc import Sequence

from sayso.models.guided.client import NO, YES, Asker, NarrowQuestion
from sayso.models.guided.grounding import unheard_of
from sayso.models.guided.history import Exchange, ModelMove
from sayso.models.guided.menu import summary
from sayso.protocol import ToolSpec

IS_MADE_FOR = NarrowQuestion(
    "You say whether a tool is made for what a request asks: yes or no.",
    [
        (f"Request: {request}\nTool: {tool}", answer)
        for request, tool, answer in (
            ("How large is Oslo, in square km?", "population(city): A city's population.", NO),
            ("What is 3 lb of flour in grams?", "convert_mass(value, to): Convert a mass.", YES),
            ("Who owns Luigi's?", "book_table(restaurant, time): Reserve a table.", NO),
            ("Mail Ann the next train to Basel.", "train.times(to): Look up departures.", YES),
            ("Find the volume of a cone of radius 2.", "cube_volume(side): A cube's volume.", NO),
            ("Who directed Alien, and when?", "film_info(title): Get details of a film.", YES),
            ("Who built the Eiffel Tower?", "building_year(name): When it was built.", NO),
        )
    ],
)
IS_GIVEN = NarrowQuestion(
    "You say whether a request gives a value, in any words: yes or no.",
    [
        ("Request: Book a room for a couple, for one week.\nValue: nights = 7", YES),
        ("Request: How long will my drive to Rome take?\nValue: speed = 100", NO),
        ("Request: Show the last three invoices.\nValue: count = 3", YES),
        ("Request: What is the area of my garden?\nValue: width = 10", NO),
    ],
)


async def is_unfit(
    asker: Asker, move: ModelMove, tool: ToolSpec, exchanges: Sequence[Exchange]
) -> bool:
    """A tool with examples is not judged: they have shown the model what it is for."""
    if tool.examples or tool.kind != "other":
        return False
    exchange = exchanges[-1]
    request = "Request: " + " ".join(each.request for each in exchanges[-2:])
    required = {name: move.arguments.get(name) for name in tool.parameters["required"]}
    numbers = {name: value for name, value in required.items() if not isinstance(value, str)}
    # A number that is not in the user's words may still follow from them, as 2 does from "two".
    for name in sorted(unheard_of(tool, numbers, exchange)):
        if not await asker.affirms(IS_GIVEN, f"{request}\nValue: {name} = {numbers[name]}"):
            return True
    if exchange.moves or len(exchanges) > 1:  # its reason may lie in what came before
        return False
    return not await asker.affirms(IS_MADE_FOR, f"{request}\nTool: {summary(tool)}")
