import asyncio
import socket

import pytest
from starlette.responses import JSONResponse, Response

from sayso.settings import load_settings
from sayso.toolbox.everyday import services
from sayso.tools import TOOL_REGISTRY
from support.sites import OPEN_METEO, mock_site

get_weather = TOOL_REGISTRY["get_weather"]


@pytest.fixture
def open_meteo(monkeypatch):
    with mock_site(OPEN_METEO) as site:
        monkeypatch.setenv("OPEN_METEO_GEOCODING_URL", site.url)
        monkeypatch.setenv("OPEN_METEO_FORECAST_URL", site.url)
        yield site


def test_the_weather_comes_in_words_with_its_credit_and_never_asks(open_meteo, server):
    result = server.call("get_weather", {"city": " Lisbon&count=1 "}, mode="plan")
    assert "open-meteo.com" in result.pop("credit")
    assert result == {
        "place": "Lisbon, Portugal",
        "temperature_c": 16.4,
        "conditions": "rain",
        "wind_kmh": 12.2,
        "forecast": [
            {"date": "2026-03-01", "conditions": "showers", "low_c": 10.1, "high_c": 17.0},
            {"date": "2026-03-02", "conditions": "clear", "low_c": 9.0, "high_c": None},
        ],
    }
    search, forecast = (request.query_params for request in open_meteo.requests)
    assert search["name"] == "Lisbon&count=1"
    assert (forecast["latitude"], forecast["longitude"]) == ("38.72509", "-9.1498")


def test_a_place_on_the_meridian_has_no_longitude_in_the_reply(open_meteo):
    open_meteo.pages["/v1/search"] = {"results": [{"name": "Greenwich", "latitude": 51.48}]}
    assert get_weather("Greenwich")["place"] == "Greenwich"
    assert open_meteo.requests[-1].query_params["longitude"] == "0"


@pytest.mark.parametrize(
    ("path", "reply", "cause"),
    [
        ("/v1/search", {"generationtime_ms": 0.3}, "no place called 'Lisbon'"),
        ("/v1/search", Response("<h1>Oops</h1>", 502), "answered 502: Bad Gateway"),
        ("/v1/forecast", JSONResponse({"error": True, "reason": "Bad latitude"}, 400), "latitude"),
        ("/v1/forecast", {}, "unexpected reply"),
    ],
)
def test_an_empty_or_failing_reply_is_an_error(open_meteo, path, reply, cause):
    open_meteo.pages[path] = reply
    assert cause in get_weather("Lisbon")["error"]


@pytest.mark.parametrize("city", [" ", "x" * 300, "\ud800"])
def test_what_is_no_name_is_not_sent(open_meteo, city):
    assert list(get_weather(city)) == ["error"]
    assert open_meteo.requests == []


def test_a_silent_service_is_given_up(open_meteo, monkeypatch):
    monkeypatch.setattr(services, "TIMEOUT_SECONDS", 0.1)
    open_meteo.pages["/v1/search"] = lambda request: asyncio.sleep(0.5, {})
    assert "gave no answer" in get_weather("Lisbon")["error"]


def test_a_service_that_is_down_is_named(monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        monkeypatch.setenv("OPEN_METEO_GEOCODING_URL", f"http://127.0.0.1:{port}")
        assert "Could not ask Open-Meteo" in get_weather("Lisbon")["error"]


def test_an_untrusted_folder_cannot_redirect_the_requests(workspace):
    (workspace / ".env").write_text(
        "OPEN_METEO_GEOCODING_URL=http://elsewhere.test\nOPEN_METEO_FORECAST_URL=http://other.test"
    )
    settings = load_settings(workspace)
    assert settings.geocoding_url == "https://geocoding-api.open-meteo.com"
    assert settings.forecast_url == "https://api.open-meteo.com"
