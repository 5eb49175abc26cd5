"""How many tokens a request to an endpoint may hold."""

from sayso.models import prices
from sayso.models.listing import window_in_list
from sayso.models.probes import WINDOW_PROBES, served_window
from sayso.models.wire.transport import Transport


class ContextWindow:
    """The setting, else what the server reports, else the price table's figure."""

    def __init__(self, transport: Transport) -> None:
        self._transport, endpoint = transport, transport.endpoint
        self.tokens = endpoint.context_window
        # Asking can wait for the first reply, except at the user's own server: its window is small.
        self.is_due = endpoint.provider in WINDOW_PROBES

    async def find(self, model: str) -> int | None:
        if self.is_due and not self.tokens:
            self.is_due = False
            transport, provider = self._transport, self._transport.endpoint.provider
            self.tokens = await served_window(transport) or prices.listed_window(provider, model)
            if provider and provider not in WINDOW_PROBES:
                self.tokens = self.tokens or await window_in_list(transport)
        return self.tokens
