"""Puts overlays on folders, for this process and its children alone. It takes Linux 5.11."""

import ctypes
import os
import shutil
import struct
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from sayso.filesystem.draft_view import upper_folder
from sayso.storage import private_folder

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000
CAPABILITY_VERSION = 0x20080522


def overlay_problem(draft: Path, folders: Sequence[Path], state: Path) -> str:
    """Why there can be no overlay, or "". A child tries, since a process cannot go back."""
    if sys.platform != "linux":
        return "this system has no overlay mounts"
    mounted = [line.split()[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines()]
    for folder in folders:
        inside = os.fsencode(folder).replace(b" ", rb"\040") + b"/"
        if any(place.startswith(inside) for place in mounted):
            return f"another file system is mounted inside {folder}"
    if not (child := os.fork()):
        try:
            mount_overlays(draft, folders, state)
        except OSError as error:
            os._exit(error.errno or 1)
        os._exit(0)
    number = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return f"an overlay cannot be mounted here ({os.strerror(number)})" if number else ""


def mount_overlays(draft: Path, folders: Sequence[Path], state: Path) -> None:
    """The process must have one thread. `state` stays real, even inside one of the folders."""
    user, group = os.getuid(), os.getgid()
    try:
        _call("unshare", CLONE_NEWNS)  # root keeps its reach over other users' files
    except PermissionError:
        _call("unshare", CLONE_NEWUSER | CLONE_NEWNS)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _mount("none", Path("/"), flags=MS_REC | MS_SLAVE)

    with ExitStack() as opened:

        def named(path: Path) -> str:
            """A name that no mount covers, and with no comma or colon to break the options."""
            opened.callback(os.close, descriptor := os.open(path, os.O_PATH))
            return f"/proc/self/fd/{descriptor}"

        real_state, options = named(state), {}
        for number, folder in enumerate(folders):
            upper = private_folder(upper_folder(draft, number))
            shutil.copymode(folder, upper)
            work = private_folder(upper.with_name("work"))
            places = f"lowerdir={named(folder)},upperdir={named(upper)},workdir={named(work)}"
            options[folder] = f"{places},userxattr,index=off"
        for folder, text in options.items():
            _mount("overlay", folder, options=text)
        if any(map(state.is_relative_to, folders)):
            _mount(real_state, state, flags=MS_BIND)
    if user:  # or the server could write where its user cannot
        _call("capset", struct.pack("Ii", CAPABILITY_VERSION, 0), bytes(24))


def _mount(source: str, target: Path, flags: int = 0, options: str = "") -> None:
    name = source.encode()
    _call("mount", name, bytes(target), name, ctypes.c_ulong(flags), options.encode())


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
