"""Translation from English, by a phrase book that the user can add to."""

import unicodedata
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sayso.protocol import Example, Json
from sayso.storage import private_folder, read_document, write_document
from sayso.toolbox.everyday import libretranslate
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Guide

Book = dict[str, dict[str, str]]  # language, then English phrase, then translation

FORMAT = 1
MAX_TEXT_LENGTH = 10_000
MAX_WORDS_LISTED = 200
LANGUAGES = ("spanish", "french", "german")
BUILT_IN = {
    "monday": ("lunes", "lundi", "Montag"),
    "tuesday": ("martes", "mardi", "Dienstag"),
    "wednesday": ("miércoles", "mercredi", "Mittwoch"),
    "thursday": ("jueves", "jeudi", "Donnerstag"),
    "friday": ("viernes", "vendredi", "Freitag"),
    "saturday": ("sábado", "samedi", "Samstag"),
    "sunday": ("domingo", "dimanche", "Sonntag"),
    "hello": ("hola", "bonjour", "hallo"),
    "goodbye": ("adiós", "au revoir", "auf Wiedersehen"),
    "thanks": ("gracias", "merci", "danke"),
}

ASK = Guide(
    (
        Example("Put hello into French.", {"text": "hello", "target_language": "French"}),
        Example("I need the Spanish for Sunday.", {"text": "Sunday", "target_language": "Spanish"}),
        Example("German word for goodbye?", {"text": "goodbye", "target_language": "German"}),
    ),
    returns=("translated",),
)


async def translate(text: str, target_language: str, call: Call) -> Json:
    """Translate an English word or phrase into a language, such as Spanish."""
    _require_text(text=text, target_language=target_language)
    settings = call.workspace.settings
    book = _whole_book(_file(call))
    language = _language_key(target_language)
    if phrase := book.get(language, {}).get(_key(text)):
        translated = phrase
    elif settings.translate_url:
        translated = await libretranslate.translated(
            settings, text.strip(), target_language.strip()
        )
    elif language in book:
        known = list(book[language])[:MAX_WORDS_LISTED]
        raise ToolError(f"No {language.title()} translation of {text!r:.100}.", known_words=known)
    else:
        raise ToolError(f"Unsupported language {target_language!r:.100}.", supported=sorted(book))
    return {"text": text, "target_language": target_language, "translated": translated}


TEACH = Guide(
    (
        Example(
            "Learn that cat is gatto in Italian.",
            {"language": "Italian", "english": "cat", "translation": "gatto"},
        ),
        Example(
            "Add to the phrase book: the French for good night is bonne nuit.",
            {"language": "French", "english": "good night", "translation": "bonne nuit"},
        ),
    ),
    returns=("language", "english", "translation"),
)


def add_phrase(language: str, english: str, translation: str, call: Call) -> Json:
    """Teach translate a phrase that the user gives, in any language, for good."""
    from filelock import FileLock

    _require_text(language=language, english=english, translation=translation)
    language, english, translation = _language_key(language), _key(english), translation.strip()
    file = _file(call)
    try:
        # The servers of all workspaces share the file.
        with FileLock(private_folder(file.parent) / "phrases.lock", mode=0o600):
            taught = _taught(file)
            taught.setdefault(language, {})[english] = translation
            write_document(file, FORMAT, {"languages": taught})
    except OSError as error:
        raise ToolError(f"Could not save the phrase: {error}") from None
    return {"language": language, "english": english, "translation": translation}


def _file(call: Call) -> Path:
    return call.workspace.settings.state / "phrases.json"


def _whole_book(file: Path) -> Book:
    book = {
        language: {english: row[column] for english, row in BUILT_IN.items()}
        for column, language in enumerate(LANGUAGES)
    }
    for language, phrases in _taught(file).items():
        book.setdefault(language, {}).update(phrases)
    return book


def _taught(file: Path) -> Book:
    try:
        return TypeAdapter(Book).validate_python(read_document(file, FORMAT).get("languages", {}))
    except ValidationError:
        raise ToolError(f"{file} is not a phrase book. Mend or remove it.") from None
    except OSError as error:
        raise ToolError(f"Could not read the phrase book: {error}") from None


def _require_text(**arguments: str) -> None:
    for name, text in arguments.items():
        if not text.strip() or len(text) > MAX_TEXT_LENGTH:
            raise ToolError(f"{name} must hold text, of at most {MAX_TEXT_LENGTH:,} characters.")


def _key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _language_key(language: str) -> str:
    return libretranslate.LANGUAGE_NAMES.get(_key(language), _key(language))
