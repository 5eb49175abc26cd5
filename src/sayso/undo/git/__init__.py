"""Undo for git: HEAD, branches, tags, the index, the stash and an operation in progress."""
