"""Stands in for `git` and for its hooks, inside the sandbox, and asks the server to run them.

It runs as a script, with the standard library alone, to start quickly.
"""

import json
import os
import signal
import socket
import sys


def main(called_as: str, arguments: list[str]) -> int:
    helpers, folder = os.path.dirname(__file__), os.getcwd()
    name = os.path.basename(called_as)
    request = {"name": name, "arguments": arguments, "folder": folder, "variables": {**os.environ}}
    with socket.socket(socket.AF_UNIX) as line:
        os.chdir(helpers)  # a socket's path must be short
        line.connect("socket")
        os.chdir(folder)
        socket.send_fds(line, [b"."], [0, 1, 2])
        line.sendall(json.dumps(request).encode() + b"\n")
        answer = json.loads(line.makefile().readline() or '{"status": 1}')
    if program := answer.get("run"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and git would too
        os.execv(program, [name, *arguments])
    if complaint := answer.get("complaint"):
        print(f"sayso: {complaint}", file=sys.stderr)
    return int(answer["status"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
