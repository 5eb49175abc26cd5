"""The folders that hold a project's and a user's set-up: sayso's own, and Claude Code's."""

import os
from pathlib import Path

HOME = Path("~")
PROJECT_FOLDERS = (".sayso", ".claude")  # the stronger first


def claude_folder() -> Path:
    moved = os.environ.get("CLAUDE_CONFIG_DIR", "").strip()
    return (Path(moved) if moved else HOME / ".claude").expanduser()


def claude_state_file() -> Path:
    """Where Claude Code lists the user's MCP servers."""
    is_moved = os.environ.get("CLAUDE_CONFIG_DIR", "").strip()
    return (claude_folder() if is_moved else HOME.expanduser()) / ".claude.json"


def up_to_git_root(folder: Path) -> list[Path]:
    """The folder, and then each one above it in its repository, if it is in one."""
    above = [folder, *folder.parents]
    top = next((at for at, each in enumerate(above) if os.path.exists(each / ".git")), 0)
    return above[: top + 1]


def user_folders(config: Path) -> list[Path]:
    """The stronger first. `config` is sayso's configuration folder."""
    return list(dict.fromkeys([config, HOME.expanduser() / ".sayso", claude_folder()]))
