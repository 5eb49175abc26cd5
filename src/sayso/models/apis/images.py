"""A message's image, in a size and a format that every provider takes."""

import base64
import io
from functools import lru_cache
from typing import NamedTuple

from sayso.events import AssistantMessage, Message, ToolResult

MAX_SIDE = 2000  # pixels: Anthropic's limit in a request with many images
MAX_BYTES = 3_750_000  # 5 MB in base64
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


class EncodedImage(NamedTuple):
    """An image file, in base64."""

    media_type: str
    data: str
    note: str = ""  # for the model, if it is not as it was

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


def image_in(message: Message) -> EncodedImage | None:
    if isinstance(message, AssistantMessage):
        return None
    match message.result.get("image") if isinstance(message, ToolResult) else message.image:
        case {"media_type": str(media_type), "data": str(data)}:
            return EncodedImage(media_type, data)
    return None


@lru_cache(maxsize=32)
def fitted(image: EncodedImage) -> EncodedImage:
    from PIL import Image, ImageOps

    try:
        content = base64.b64decode(image.data)
        opened = Image.open(io.BytesIO(content), formats=FORMATS)
        if max(opened.size) <= MAX_SIDE and len(content) <= MAX_BYTES:
            return image._replace(
                media_type=f"image/{opened.format}".lower().replace("mpo", "jpeg")
            )
        picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return image  # for the provider to judge
    width, height = picture.size
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    media_type, file = "image/png", io.BytesIO()
    picture.save(file, "PNG", compress_level=3)
    if file.tell() > MAX_BYTES:
        media_type, file = "image/jpeg", io.BytesIO()
        picture.convert("RGB").save(file, "JPEG", quality=80)
    note = f"[The image is {width}x{height}, and is shown at {picture.width}x{picture.height}.]"
    return EncodedImage(media_type, base64.b64encode(file.getvalue()).decode(), note)
