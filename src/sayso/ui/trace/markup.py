"""The pieces of HTML that the trace page is made of. All text is escaped here."""

import html
import json

from sayso.protocol.text import printable


class Html(str):
    """Markup. Any other string is escaped when it goes into an element."""


def element(name: str, *children: str, **attributes: str) -> Html:
    """`name` is a tag with its classes, such as "span.badge.bad"."""
    tag, *classes = name.split(".")
    named = attributes | ({"class": " ".join(classes)} if classes else {})
    opening = "".join(f' {key}="{html.escape(value)}"' for key, value in named.items())
    inside = "".join(c if isinstance(c, Html) else html.escape(printable(c)) for c in children)
    return Html(f"<{tag}{opening}>{inside}</{tag}>")


def badge(text: str, kind: str = "bad") -> Html:
    return element(f"span.badge.{kind}", text)


def field(name: str, value: object) -> Html:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)
    return element("div.field", element("small", name), element("pre", text))


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"
