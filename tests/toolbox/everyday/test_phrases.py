import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import JSONResponse

from sayso.tools import TOOL_REGISTRY
from support.paths import FIXTURES
from support.serving import tool_server
from support.sites import mock_site

translate, add_phrase = TOOL_REGISTRY["translate"], TOOL_REGISTRY["add_phrase"]


@pytest.mark.parametrize(
    ("text", "language", "translated"),
    [
        ("Wednesday", "Spanish", "miércoles"),
        ("  MONDAY\r\n", " fReNcH ", "lundi"),
        ("thanks", "de", "danke"),
    ],
)
def test_case_and_spaces_do_not_matter(text, language, translated):
    result = translate(text=text, target_language=language)
    assert result == {"text": text, "target_language": language, "translated": translated}


def test_an_unknown_language_lists_the_supported_ones():
    assert translate("hello", "Klingon") == {
        "error": "Unsupported language 'Klingon'.",
        "supported": ["french", "german", "spanish"],
    }


def test_an_unknown_word_lists_the_known_ones():
    result = translate("unobtainium", "French")
    assert result["error"] == "No French translation of 'unobtainium'."
    assert {"sunday", "hello", "goodbye", "thanks"} < set(result["known_words"])


def test_a_taught_language_outlasts_the_server_and_never_asks(workspace, home):
    phrase = {"language": "Italian", "english": "Good  Night", "translation": "buona notte"}
    with tool_server(workspace) as first:
        first.call("add_phrase", phrase, mode="ask")
    with tool_server(workspace) as second:
        result = second.call("translate", {"text": "good night", "target_language": "ITALIAN"})
    assert result["translated"] == "buona notte"
    assert (home / "phrases.json").stat().st_mode & 0o777 == 0o600
    assert list(workspace.iterdir()) == []


def test_a_taught_phrase_replaces_only_its_own_entry():
    add_phrase("Spanish", "hello", "buenas")
    assert translate("hello", "Spanish")["translated"] == "buenas"
    assert translate("thanks", "Spanish")["translated"] == "gracias"


def test_phrases_taught_at_once_are_all_kept():
    words = [f"word {number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda word: add_phrase("Latin", word, "verbum"), words))
    assert sorted(translate("other", "Latin")["known_words"]) == words


def test_a_blank_phrase_is_not_saved(home):
    assert "translation must hold text" in add_phrase("Latin", "cat", "  ")["error"]
    assert not (home / "phrases.json").exists()


def test_a_phrase_book_of_format_1_opens(home):
    fixture = FIXTURES / "phrases-format-1.json"
    shutil.copy(fixture, home / "phrases.json")
    assert translate("good night", "Italian")["translated"] == "buona notte"


@pytest.mark.parametrize("content", ["{", '{"format": 1, "languages": [1]}', '{"format": 99}'])
def test_a_damaged_phrase_book_is_named_and_never_overwritten(home, content):
    (file := home / "phrases.json").write_text(content)
    assert str(file) in add_phrase("Latin", "cat", "feles")["error"]
    assert file.read_text() == content


@pytest.fixture
def service(monkeypatch):
    with mock_site({"/translate": {"translatedText": "Eichhörnchen"}}) as site:
        monkeypatch.setenv("LIBRETRANSLATE_URL", site.url)
        yield site


def test_only_a_miss_goes_to_libretranslate(service, monkeypatch):
    monkeypatch.setenv("LIBRETRANSLATE_API_KEY", "made-up-key")
    assert translate("hello", "German")["translated"] == "hallo"
    assert translate("squirrel", "German") == {
        "text": "squirrel",
        "target_language": "German",
        "translated": "Eichhörnchen",
    }
    assert [json.loads(request.state.body) for request in service.requests] == [
        {
            "q": "squirrel",
            "source": "en",
            "target": "de",
            "format": "text",
            "api_key": "made-up-key",
        }
    ]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (JSONResponse({"error": "Invalid API key"}, 403), "answered 403: Invalid API key"),
        (JSONResponse({"error": "Slowdown: 5 per 1 minute"}, 429), "Slowdown"),
        ({"translatedText": ""}, "unexpected reply"),
        ("<html>Log in</html>", "unexpected reply"),
    ],
)
def test_a_failure_of_libretranslate_is_passed_on(service, reply, cause):
    service.pages["/translate"] = reply
    assert cause in translate("squirrel", "Dutch")["error"]


async def test_a_plain_call_works_inside_an_event_loop_as_in_a_notebook():
    assert translate(text="hello", target_language="Spanish")["translated"] == "hola"
