"""The real program in a real pseudo-terminal, with a screen that a test can read."""

import os
import signal
import sys
import time

import pexpect
import pyte


class Terminal:
    def __init__(self, folder, *arguments, columns=100, **variables):
        self.screen = pyte.HistoryScreen(columns, 30, history=20000)
        self.raw = ""
        self._stream = pyte.Stream(self.screen)
        unset = ("NO_COLOR", "COLUMNS", "LINES", "VISUAL")
        environment = {name: value for name, value in os.environ.items() if name not in unset}
        self.process = pexpect.spawn(
            sys.executable,
            ["-m", "sayso.main", *arguments],
            cwd=folder,
            env=environment | {"TERM": "xterm-256color"} | variables,
            dimensions=(30, columns),
            encoding="utf-8",
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
        )
        self.process.delaybeforesend = None

    @property
    def text(self):
        """The scrollback and the screen."""
        columns = range(self.screen.columns)
        above = ["".join(row[x].data for x in columns) for row in self.screen.history.top]
        return "\n".join(line.rstrip() for line in [*above, *self.screen.display]).rstrip()

    def type(self, keys):
        self.process.send(keys)

    def wait_for(self, wanted, count=1):
        self.wait_until(lambda: self.text.count(wanted) >= count)

    def wait_until(self, condition):
        deadline = time.monotonic() + 25
        while not condition():
            assert time.monotonic() < deadline and not self.process.eof(), self.text
            self._read()

    def wait_for_exit(self):
        self.wait_until(self.process.eof)
        self.process.close()
        return self.process.exitstatus

    def _read(self):
        try:
            data = self.process.read_nonblocking(1 << 16, 0.05)
        except (pexpect.TIMEOUT, pexpect.EOF):
            return
        self.raw += data
        self._stream.feed(data)
