"""Keeps the list of rooms in a file."""

from pathlib import Path


def save(hotel, path):
    Path(path).write_text(hotel.export_rooms(), encoding="utf-8")


def load(hotel, path):
    return hotel.import_rooms(Path(path).read_text(encoding="utf-8"))
