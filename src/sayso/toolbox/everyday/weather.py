"""The weather, from Open-Meteo."""

from pydantic import BaseModel, Field

from sayso.protocol import Example, Json
from sayso.toolbox.everyday.services import ask_service
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Guide

CREDIT = "Weather data by Open-Meteo.com (https://open-meteo.com/), CC BY 4.0"
MAX_CITY_LENGTH = 200
FORECAST_DAYS = 3
WMO_CODES = {
    "clear": (0,),
    "mainly clear": (1,),
    "partly cloudy": (2,),
    "overcast": (3,),
    "fog": (45, 48),
    "drizzle": (51, 53, 55),
    "freezing drizzle": (56, 57),
    "rain": (61, 63, 65),
    "freezing rain": (66, 67),
    "snow": (71, 73, 75),
    "snow grains": (77,),
    "showers": (80, 81, 82),
    "snow showers": (85, 86),
    "thunderstorm": (95, 96, 99),
}


class _Place(BaseModel, defer_build=True):
    """One match of Open-Meteo's geocoding search."""

    name: str
    admin1: str = ""
    country: str = ""
    # The service leaves out a field that is zero.
    latitude: float = 0
    longitude: float = 0


class _Places(BaseModel, defer_build=True):
    results: list[_Place] = []


class _Current(BaseModel, defer_build=True):
    temperature_2m: float | None
    weather_code: int | None = None
    wind_speed_10m: float | None = None


class _Daily(BaseModel, defer_build=True):
    """The forecast, as parallel lists with one item a day."""

    time: list[str] = []
    weather_code: list[int | None] = []
    temperature_2m_min: list[float | None] = []
    temperature_2m_max: list[float | None] = []


class _Forecast(BaseModel, defer_build=True):
    current: _Current
    daily: _Daily = Field(default_factory=_Daily)


WEATHER = Guide(
    (
        Example("Is it raining in Lisbon?", {"city": "Lisbon"}),
        Example("How cold will Portland, Maine be tomorrow?", {"city": "Portland, Maine"}),
    ),
    returns=("place", "temperature_c", "conditions", "wind_kmh", "forecast", "credit"),
)


async def get_weather(city: str, call: Call) -> Json:
    """The weather in a city, now and for three days. Pass on its credit."""
    settings = call.workspace.settings
    place = await _find(" ".join(city.split()), settings.geocoding_url)
    query = {
        "latitude": place.latitude,
        "longitude": place.longitude,
        "timezone": "auto",
        "current": "temperature_2m,weather_code,wind_speed_10m",
        "daily": "weather_code,temperature_2m_min,temperature_2m_max",
        "forecast_days": FORECAST_DAYS,
    }
    url = f"{settings.forecast_url}/v1/forecast"
    forecast = await ask_service("Open-Meteo", url, _Forecast, query)
    now, daily = forecast.current, forecast.daily
    columns = daily.time, daily.weather_code, daily.temperature_2m_min, daily.temperature_2m_max
    return {
        "place": ", ".join(dict.fromkeys(filter(None, (place.name, place.admin1, place.country)))),
        "temperature_c": now.temperature_2m,
        "conditions": _in_words(now.weather_code),
        "wind_kmh": now.wind_speed_10m,
        "forecast": [
            {"date": date, "conditions": _in_words(code), "low_c": low, "high_c": high}
            for date, code, low, high in zip(*columns, strict=False)
        ],
        "credit": CREDIT,
    }


async def _find(city: str, geocoding_url: str) -> _Place:
    if not 0 < len(city) <= MAX_CITY_LENGTH:
        raise ToolError("city must be the name of a place, such as Lisbon.")
    # In "Paris, Texas" the region filters the first `count` matches, so one is too few.
    query = {"name": city, "count": 20}
    places = await ask_service("Open-Meteo", f"{geocoding_url}/v1/search", _Places, query)
    if not places.results:
        raise ToolError(f"Open-Meteo knows no place called {city!r}. Check the spelling.")
    return places.results[0]


def _in_words(code: int | None) -> str:
    return next((words for words, codes in WMO_CODES.items() if code in codes), "unknown")
