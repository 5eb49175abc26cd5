"""Confines a command, with bubblewrap on Linux and sandbox-exec on macOS."""
