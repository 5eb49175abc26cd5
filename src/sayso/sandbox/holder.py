"""A program that keeps the private network alive between commands, until the server is gone.

A socket belongs to the network where it was made, so the ones made here give the server a way in.
It runs as a script, with the standard library alone, to start quickly.
"""

import os
import socket


def hold(server: socket.socket) -> None:
    server.sendall(b"%d" % os.getpid())
    while family := server.recv(1):
        with socket.socket(family[0]) as made:
            socket.send_fds(server, [family], [made.fileno()])


if __name__ == "__main__":
    hold(socket.socket(fileno=0))
