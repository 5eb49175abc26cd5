"""Bytes and names: atomic writes, text forms, diffs, globs and ignore files."""
