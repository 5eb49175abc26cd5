"""The model's question as a form, for an editor that can show one."""

from collections.abc import Mapping

from acp import schema

from sayso.loop.user import UserQuestion
from sayso.protocol import Json
from sayso.protocol.text import printable

CHOICE, OWN_WORDS = "choice", "own_words"


def form_for(asked: UserQuestion) -> schema.ElicitationSchema:
    """Its options, known by their place, and a field for any other answer."""
    options = [
        schema.EnumOption(
            const=str(place),
            title=printable(option.label),
            description=printable(option.description) or None,
        )
        for place, option in enumerate(asked.options)
    ]
    fields: Json = {}
    if options and asked.multiSelect:
        items = schema.TitledMultiSelectItems(any_of=options)
        fields[CHOICE] = schema.ElicitationMultiSelectPropertySchema(title="Choose", items=items)
    elif options:
        fields[CHOICE] = schema.ElicitationStringPropertySchema(title="Choose", one_of=options)
    title = "Or your own words" if options else "Your answer"
    fields[OWN_WORDS] = schema.ElicitationStringPropertySchema(title=title)
    return schema.ElicitationSchema(type="object", properties=fields)


def answer_in(filled: Mapping[str, object], asked: UserQuestion) -> str:
    """Empty if the form was left so."""
    choice = filled.get(CHOICE)
    chosen = choice if isinstance(choice, list) else [choice]
    labels = [option.label for place, option in enumerate(asked.options) if str(place) in chosen]
    own_words = str(filled.get(OWN_WORDS) or "").strip()
    return ", ".join(filter(None, [*labels, own_words]))
