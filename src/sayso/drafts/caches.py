"""Tells what a draft's tests and builds left behind from the work that it did."""

import os

from sayso.filesystem.draft_view import DraftView
from sayso.filesystem.ignores import IgnoresByFolder
from sayso.undo.rebuildable import FOLDER_ENDINGS, FOLDERS, looks_rebuildable
from sayso.workspace.workspace import Workspace

# Nobody means to keep these, so they count even in a project that has no ignore file.
NAMES = (*FOLDERS, ".coverage", ".eslintcache", ".DS_Store")
ENDINGS = (*FOLDER_ENDINGS, ".pyc")


class CacheFinder:
    """Other build output counts only where the project ignores it."""

    def __init__(self, workspace: Workspace, view: DraftView) -> None:
        self._root, self._view = workspace.root, view
        self._ignores = IgnoresByFolder(workspace.root)

    def is_cache(self, path: str) -> bool:
        if os.path.basename(path) in NAMES or path.endswith(ENDINGS):
            return True
        own, real = self._view.own_path(path), os.path.join(self._root, path)
        if any(os.path.exists(f"{own}/{name}") for name in ("CACHEDIR.TAG", "pyvenv.cfg")):
            return True
        is_folder = os.path.isdir(own) or os.path.isdir(real)
        is_output = looks_rebuildable(own, is_folder) or looks_rebuildable(real, is_folder)
        return is_output and not os.path.isabs(path) and self._ignores.cover(real, is_folder)
