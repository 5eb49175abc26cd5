"""A program that keeps the private network alive between commands, until the server is gone.

A socket belongs to the network where it was made, so the ones made here give the server a way in.
It runs as a script, with the standard library alone, to start quickly.
"""

import os
import socket
import sys


def hold(server: socket.socket, temp_folder: str) -> None:
    try:
        server.sendall(b"%d" % os.getpid())
        while family := server.recv(1):
            with socket.socket(family[0]) as made:
                socket.send_fds(server, [family], [made.fileno()])
    finally:
        os.execlp("sh", "sh", "-c", 'chmod -R u+rwX "$0"; rm -rf "$0"', temp_folder)


if __name__ == "__main__":
    hold(socket.socket(fileno=0), sys.argv[1])
