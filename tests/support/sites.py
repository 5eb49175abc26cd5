"""A stand-in on loopback for any web site or service."""

import inspect
from contextlib import contextmanager

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from support.serving import serving


class Site:
    """`pages` maps a path to HTML, a JSON object, a response, or a function that gives one."""

    def __init__(self, pages):
        self.pages, self.requests, self.url = dict(pages), [], ""

    def named(self, host, path="/"):
        return self.url.replace("127.0.0.1", host) + path

    @property
    def paths_seen(self):
        return [request.url.path for request in self.requests]

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        self.requests.append(request := Request(scope, receive))
        request.state.body = await request.body()
        page = self.pages.get(request.url.path, Response("No such page", 404))
        page = page(request) if inspect.isfunction(page) else page
        page = await page if inspect.isawaitable(page) else page
        if isinstance(page, str | dict):
            page = HTMLResponse(page) if isinstance(page, str) else JSONResponse(page)
        await page(scope, receive, send)


@contextmanager
def mock_site(pages=()):
    site = Site(pages)
    with serving(site) as site.url:
        yield site


# Shaped after the replies that Open-Meteo documents.
OPEN_METEO = {
    "/v1/search": {
        "results": [
            {
                "id": 2267057,
                "name": "Lisbon",
                "latitude": 38.72509,
                "longitude": -9.1498,
                "timezone": "Europe/Lisbon",
                "country": "Portugal",
                "admin1": "Lisbon",
            }
        ],
        "generationtime_ms": 0.6,
    },
    "/v1/forecast": {
        "timezone": "Europe/Lisbon",
        "current_units": {"temperature_2m": "°C", "wind_speed_10m": "km/h"},
        "current": {
            "time": "2026-03-01T12:00",
            "interval": 900,
            "temperature_2m": 16.4,
            "weather_code": 61,
            "wind_speed_10m": 12.2,
        },
        "daily": {
            "time": ["2026-03-01", "2026-03-02"],
            "weather_code": [80, 0],
            "temperature_2m_min": [10.1, 9.0],
            "temperature_2m_max": [17.0, None],
        },
    },
}
