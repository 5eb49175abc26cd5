"""Gathers what the sandbox saw of one command, for `advice` to put in words."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from sayso.sandbox.advice import Observed, advice
from sayso.sandbox.layout import Layout
from sayso.sandbox.request import SandboxRequest
from sayso.sandbox.stand_ins import StandIns
from sayso.workspace.environment import withheld_names
from sayso.workspace.workspace import Workspace


class Explainer:
    """Tells each thing once, though a background job is asked about many times."""

    def __init__(
        self,
        workspace: Workspace,
        request: SandboxRequest,
        layout: Layout,
        stand_ins: StandIns | None,
    ) -> None:
        self._workspace, self._request, self._layout = workspace, request, layout
        self._stand_ins = stand_ins
        self._reads = stand_ins.reads() if stand_ins else Counter[Path]()
        self.left_mark = f".left-{token_hex(4)}"  # made in /tmp if the command leaves a process

    def explain(self, output: str) -> str:
        """`output` is what the command printed that may tell of a failure."""
        mark, network = self._layout.temp / self.left_mark, self._request.network
        observed = Observed(left_running=mark.exists(), secrets_read=self._secrets_read(output))
        with suppress(OSError):
            mark.unlink()
        if network:
            observed.refusals, network.refusals = network.refusals, {}
        if output:
            observed.withheld_variables = withheld_names(self._workspace, self._request.variables)
        return advice(self._workspace, self._layout, observed, output)

    def _secrets_read(self, output: str) -> list[Path]:
        """Many programs read .env at each start, so while all goes well it is told only once."""
        if not self._stand_ins:
            return []
        before, self._reads = self._reads, self._stand_ins.reads()
        told = self._stand_ins.told.setdefault(self._request.conversation, set())
        news = [path for path in self._reads - before if output or path not in told]
        told.update(news)
        return news
