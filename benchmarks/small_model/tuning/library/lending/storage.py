"""Keeps the catalogue in a file."""

from pathlib import Path


def save(library, path):
    Path(path).write_text(library.export_catalogue(), encoding="utf-8")


def load(library, path):
    return library.import_catalogue(Path(path).read_text(encoding="utf-8"))
