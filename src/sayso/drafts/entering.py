"""Turns a server that is starting into a draft's server."""

import fcntl
import os
from dataclasses import replace
from pathlib import Path

from sayso.drafts.copying import copy_workspace
from sayso.drafts.overlay import mount_overlays, overlay_problem
from sayso.filesystem.draft_view import WORKSPACE, CopyView, DraftLayout
from sayso.filesystem.git_places import history_folders
from sayso.settings import Settings
from sayso.storage import open_for_append
from sayso.workspace.workspace import Workspace


def enter_draft(settings: Settings, draft: Path) -> Settings:
    """Give the settings with which the server sees the draft in place of the real folder."""
    lock = open_for_append(draft / "lock")  # held until the process ends
    fcntl.flock(lock, fcntl.LOCK_EX)
    (draft / "problem").unlink(missing_ok=True)
    try:
        return _enter(replace(settings, draft=draft), draft, os.fstat(lock).st_mtime_ns)
    except OSError as error:
        (draft / "problem").write_text(str(error))  # for the agent, which only sees us go
        raise


def _enter(settings: Settings, draft: Path, began_ns: int) -> Settings:
    root, state = settings.workspace, settings.state.resolve()
    layout = DraftLayout.read(draft) or _new_layout(settings, draft, began_ns)
    if layout.copy:
        return replace(settings, workspace=Path(layout.copy), copy_of=root, add_dirs=())
    layout.overlaid = _with_new(layout.overlaid, _folders_of(settings), root)
    layout.write(draft)
    mount_overlays(draft, [root / name for name in layout.overlaid], state)
    return settings


def _new_layout(settings: Settings, draft: Path, began_ns: int) -> DraftLayout:
    root, state = settings.workspace, settings.state.resolve()
    if settings.drafts == "copy":
        why_copy = f"{settings.source('drafts')} says so"
    else:
        why_copy = overlay_problem(draft, [root], state)
    if not why_copy:
        return DraftLayout(began_ns, [WORKSPACE])
    copy = settings.copies_folder / draft.name / (root.name or "root")
    copy_workspace(root, copy, state)
    layout = DraftLayout(began_ns, copy=str(copy), why_copy=why_copy)
    CopyView(draft, layout).note_stamps()
    layout.write(draft)
    return layout


def _folders_of(settings: Settings) -> list[Path]:
    """Those that the server may write in. Git's can lie outside, as for a linked worktree."""
    folders = Workspace(settings).folders
    histories = [found for folder in folders for found in history_folders(folder)]
    return [*folders, *histories]


def _with_new(overlaid: list[str], folders: list[Path], root: Path) -> list[str]:
    names = list(overlaid)
    for folder in folders:
        if not any(folder.is_relative_to(root / name) for name in names):
            names.append(str(folder))
    return names
