"""Where the embedded model's files go. They can all be made again, so SAYSO_HOME has no say."""

from pathlib import Path

import platformdirs

from sayso.storage import private_folder


def cache_folder(name: str) -> Path:
    return private_folder(platformdirs.user_cache_path("sayso") / name)
