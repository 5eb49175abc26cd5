"""Turns a downloaded page into text for a model."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, UnicodeDammit
from markdownify import MarkdownConverter

from sayso.runtime.network.download import Page

UNSEEN = ("script", "style", "template", "svg", "noscript", "iframe")


def as_text(page: Page) -> str:
    is_html = "html" in page.media_type
    declared = [page.charset] if page.charset else []
    text = UnicodeDammit(page.body, declared, is_html=is_html).unicode_markup or ""
    return _markdown(text, page.url) if is_html else text


def _markdown(html: str, url: str) -> str:
    soup = BeautifulSoup(html, "html.parser")
    for element in soup.find_all(UNSEEN):
        element.extract()
    for attribute in ("href", "src"):
        for element in soup.find_all(attrs={attribute: True}):
            target = str(element.attrs.pop(attribute))
            if not re.match(r"\s*(data|javascript):", target):
                with suppress(ValueError):
                    element[attribute] = urljoin(url, target)
    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_underscores=False)
    try:
        return converter.convert_soup(soup).strip()
    except RecursionError:  # hundreds of tags that are never closed
        return soup.get_text("\n", strip=True)
