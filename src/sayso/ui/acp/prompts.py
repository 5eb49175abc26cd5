"""Reads an editor's prompt: the user's words, and what came attached."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from acp import schema

from sayso.events import UserMessage
from sayso.protocol import UsageError

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def read_prompt(blocks: Sequence[Block], workspace: Path) -> tuple[str, list[UserMessage]]:
    words, attached = [], []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ResourceContentBlock():
                words.append(_mention(block.uri, workspace))
            case schema.ImageContentBlock():
                attached.append(_image("An image", block.mime_type, block.data))
            case schema.EmbeddedResourceContentBlock(resource=resource):
                words.append(f"`{resource.uri}`")
                if isinstance(resource, schema.TextResourceContents):
                    attached.append(UserMessage(f"{resource.uri}\n{resource.text}", "attachment"))
                else:
                    attached.append(_image(resource.uri, resource.mime_type or "", resource.blob))
            case _:
                raise UsageError("sayso takes no audio. Send text.")
    text = " ".join(filter(None, (part.strip(" ") for part in words))).strip()
    if not (text or attached):
        raise UsageError("The prompt is empty. Say what you want.")
    return text or "Look at this.", attached


def _mention(uri: str, workspace: Path) -> str:
    """A link to a file becomes an @mention, so that the server reads it, under the rules."""
    if not uri.startswith("file:"):
        return uri
    link = urlsplit(uri)
    path = Path(unquote(link.path))
    name = str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
    quote = "'" if '"' in name else '"'
    lines = f"#{link.fragment.replace(':', '-')}" if link.fragment else ""  # Zed writes #L3:9
    return f"@{quote}{name}{quote}{lines}"


def _image(name: str, media_type: str, data: str) -> UserMessage:
    if not media_type.startswith("image/"):
        raise UsageError(f"{name:.200} is neither text nor an image. Leave it out.")
    return UserMessage(name, "attachment", {"media_type": media_type, "data": data})
