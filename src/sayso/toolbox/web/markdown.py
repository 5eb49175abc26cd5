"""A program that turns the HTML on its stdin into Markdown. Its argument is the page's address.

Some markup takes minutes to convert, and a process, unlike a thread, can be stopped.
"""

import re
import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

UNSEEN = ("script", "style", "template", "svg", "noscript", "iframe")


def as_markdown(html: bytes, url: str) -> str:
    soup = BeautifulSoup(html, "lxml", from_encoding="utf-8")
    if base := soup.find("base", href=True):
        with suppress(ValueError):
            url = urljoin(url, str(base["href"]).strip())
    for element in soup.find_all(UNSEEN):
        element.extract()
    for attribute in ("href", "src"):
        for element in soup.find_all(None, {attribute: True}):
            target = str(element.attrs.pop(attribute))
            if not re.match(r"\s*(data|javascript):", target):
                with suppress(ValueError):
                    element[attribute] = urljoin(url, target)
    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_underscores=False)
    try:
        return converter.convert_soup(soup).strip()
    except (RecursionError, ValueError):  # nesting that is too deep, or a number that is none
        return soup.get_text("\n", strip=True)


if __name__ == "__main__":
    sys.stdout.buffer.write(as_markdown(sys.stdin.buffer.read(), sys.argv[1]).encode())
