"""The images that a model can be given."""

import re

MAX_IMAGE_BYTES = 3_750_000  # 5 MB once encoded, which is the least that providers take
_START = re.compile(
    rb"(?P<png>\x89PNG\r\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)",
    re.DOTALL,
)


def image_type(data: bytes) -> str:
    """Its media type. Empty if it is no PNG, JPEG, GIF or WebP."""
    found = _START.match(data)
    return f"image/{found.lastgroup}" if found else ""
