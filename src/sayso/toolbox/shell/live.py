"""Shows a command's output as it comes."""

import asyncio
from codecs import getincrementaldecoder

from sayso.toolbox.shell.job import Job
from sayso.workspace.call import Output

TICK_SECONDS = 0.05
WHOLE_BYTES = 1 << 20  # past this, only samples are shown
SAMPLE_BYTES = 400


class LiveOutput:
    """Reads from the spools, so a slow watcher never holds the command up."""

    def __init__(self, job: Job, output: Output) -> None:
        self._job, self._output = job, output
        self._shown_to = dict.fromkeys(job.output, 0)
        self._decoders = {name: getincrementaldecoder("utf-8")("replace") for name in job.output}
        self._room = WHOLE_BYTES

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            await self.catch_up()

    async def catch_up(self) -> None:
        for name, spool in self._job.output.items():
            start, data = spool.read(self._shown_to[name], max(self._room, SAMPLE_BYTES))
            if start + len(data) < spool.size:
                _, sample = spool.read(spool.size - SAMPLE_BYTES, SAMPLE_BYTES)
                data = data[: data.rfind(b"\n") + 1] + b"[...]\n" + sample.partition(b"\n")[2]
            self._shown_to[name], self._room = spool.size, self._room - len(data)
            if text := self._decoders[name].decode(data):
                await self._output(text)
