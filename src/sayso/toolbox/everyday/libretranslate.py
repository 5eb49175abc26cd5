"""LibreTranslate, which takes what the phrase book lacks."""

from pydantic import BaseModel, Field

from sayso.settings import Settings
from sayso.toolbox.everyday.services import ask_service

LANGUAGE_CODES = {
    "albanian": "sq", "arabic": "ar", "azerbaijani": "az", "basque": "eu", "bengali": "bn",
    "bulgarian": "bg", "catalan": "ca", "chinese": "zh", "czech": "cs", "danish": "da",
    "dutch": "nl", "english": "en", "esperanto": "eo", "estonian": "et", "finnish": "fi",
    "french": "fr", "galician": "gl", "german": "de", "greek": "el", "hebrew": "he",
    "hindi": "hi", "hungarian": "hu", "indonesian": "id", "irish": "ga", "italian": "it",
    "japanese": "ja", "korean": "ko", "latvian": "lv", "lithuanian": "lt", "malay": "ms",
    "norwegian": "nb", "persian": "fa", "polish": "pl", "portuguese": "pt", "romanian": "ro",
    "russian": "ru", "slovak": "sk", "slovenian": "sl", "spanish": "es", "swedish": "sv",
    "tagalog": "tl", "thai": "th", "turkish": "tr", "ukrainian": "uk", "urdu": "ur",
    "vietnamese": "vi",
}  # fmt: skip
LANGUAGE_NAMES = {code: name for name, code in LANGUAGE_CODES.items()}


class _Translation(BaseModel, defer_build=True):
    text: str = Field(alias="translatedText", min_length=1)


async def translated(settings: Settings, text: str, language: str) -> str:
    """A language that is not listed above is sent as it is, since it may be a code."""
    target = LANGUAGE_CODES.get(language.casefold(), language)
    body = {"q": text, "source": "en", "target": target, "format": "text"}
    if settings.translate_key:
        body["api_key"] = settings.translate_key
    url = settings.translate_url.removesuffix("/translate") + "/translate"
    return (await ask_service("LibreTranslate", url, _Translation, body=body)).text
