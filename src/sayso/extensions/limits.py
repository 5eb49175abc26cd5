"""The rules by which a command, a skill or a sub-agent's file narrows what may be done."""

import re

from sayso.extensions.front_matter import FrontMatter
from sayso.protocol import Rule
from sayso.settings import rules
from sayso.settings.hooks import read_hooks
from sayso.settings.layers import SettingsLayer


def limits_of(front: FrontMatter, source: str) -> tuple[list[Rule], list[str]]:
    """Its deny and ask rules, and a notice for each that stands in for something unclear."""
    layer = SettingsLayer()
    layer.add_limits("deny", front.rules("disallowed-tools"), source)
    hooks = front.value("hooks")
    for hook in read_hooks(hooks) if hooks else ():
        if hook.guards_calls:
            is_list = re.fullmatch(r"\w+(\|\w+)*", hook.matcher)
            tools = hook.matcher.split("|") if is_list else [rules.whole_tool(hook.condition)]
            layer.add_limits("ask", tools, f"a hook in {source}")
            layer.notices.append(f"The hooks in {source} do not run, so the calls they guard ask.")
    found = [
        Rule("deny" if each.name == "deny" else "ask", text, each.source)
        for each in layer.values
        for text in each.value
    ]
    return found, list(dict.fromkeys(layer.notices))
