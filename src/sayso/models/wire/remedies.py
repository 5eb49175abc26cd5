"""Changes of dialect that answer a server's complaints."""

import re
from typing import NamedTuple

from sayso.protocol import Json
from sayso.providers import SHORT_ID


class Remedy(NamedTuple):
    """A complaint that a server makes, and the change of dialect that answers it."""

    complaint: str
    change: Json
    notice: str = ""


def _refuses(subject: str) -> str:
    words = (
        r"support|requires|enabled|disabled|unrecognized|unknown|unexpected|extra"
        r"|invalid param|not (allowed|permitted|available|a multimodal)|(cannot|can't) (use|handle)"
    )
    return rf"^(?=.*({subject}))(?=.*({words}))"


# A proxy hides the provider, and a local server's rules are those of its model's chat template.
REMEDIES = (
    Remedy(r"thought.signature", {"signed_calls": True}),
    Remedy(r"reasoning_content.*(missing|passed back)|missing.*reasoning_content",
           {"reasoning_required": True}),
    Remedy(r"tool call id.*\b9\b", {"call_id": SHORT_ID}),
    Remedy(r"must alternate|role 'user' after role 'tool'", {"alternating": True}),
    Remedy(r"stream_options", {"usage_option": False}),
    Remedy(r"use 'max_completion_tokens'", {"output_limit": "max_completion_tokens"}),
    Remedy(_refuses(r"image|multimodal|\bvision"), {"images": False},
           "This model takes no images, so it gets a note in place of each."),
    Remedy(_refuses(r"\btools\b(?!\[|\.\d)|tool[ _](use|choice|calling)|function.calling"),
           {"tools": False},
           "This endpoint rejects `tools`, so the model will write its calls as text."),
)  # fmt: skip


def remedies_for(complaint: str) -> list[Remedy]:
    """More than one can seem to fit, since some servers quote the request."""
    return [r for r in REMEDIES if re.search(r.complaint, complaint, re.IGNORECASE | re.DOTALL)]
