import pytest

from support.serving import tool_server
from support.sites import OPEN_METEO, mock_site


@pytest.fixture
def offline_server(workspace):
    """The real tool server, with a mock in the place of the weather service."""
    with (
        mock_site(OPEN_METEO) as site,
        tool_server(workspace, wait=True, geocoding_url=site.url, forecast_url=site.url) as running,
    ):
        yield running
