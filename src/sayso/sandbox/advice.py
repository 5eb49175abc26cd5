"""Tells the model when a command seems to have been stopped by the sandbox, and what it can do."""

import os
import re
import sys

from sayso.sandbox.layout import Layout

WRITABLE = {
    "read-only": "It let this command write only to its temp folder.",
    "workspace": "It lets commands write only to the workspace and their temp folder, and not to "
    ".git, .sayso, .claude or sayso's own code. A plain git command asks to write .git.",
    "git": "It lets git write the workspace and .git, but not its hooks or config.",
}
NO_WRITE = "Read-only file system|EROFS|resource busy"
if sys.platform == "darwin":
    NO_WRITE += "|Operation not permitted"
NO_NETWORK = (
    "network is unreachable|could not resolve|failure resolving|name resolution|nodename nor"
    "|(couldn't|cannot|failed to) connect|connection refused|network (connectivity is|was) disabled"
    "|dial tcp|EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED"
)
NO_ACCESS = "Permission denied|EACCES|not permitted"
NO_FILE = "No such file|ENOENT"


def advice(layout: Layout, output: str) -> str:
    def lines(sign: str) -> str:
        return "\n".join(filter(re.compile(sign, re.IGNORECASE).search, output.splitlines()))

    if not output:
        return ""
    refused, missing = lines(f"{NO_ACCESS}|regular files|unsupported file type"), lines(NO_FILE)
    secrets = [
        path.name
        for path, access in layout
        if access == "hidden" and (f"{path}/" in missing or _names(refused, path.name))
    ]
    not_owner = lines("chang(e|ing) ownership") or (refused and layout.root.stat().st_uid != 0)
    in_temp = _names(missing, "/tmp") and str(layout.root) not in missing
    signs = {
        WRITABLE[layout.sandbox_level]: lines(NO_WRITE),
        "It reaches no network, and none of this machine's services.": lines(NO_NETWORK),
        f"It hides {', '.join(dict.fromkeys(secrets)):.200}, so leave that out.": secrets,
        "Its /tmp is not the one that file tools see.": in_temp,
        "In it, root has no power over other users' files.": os.geteuid() == 0 and not_owner,
        "It could not be set up.": lines("^(bwrap|nsenter|sandbox-exec): "),
    }
    if not (causes := " ".join(cause for cause, sign in signs.items() if sign)):
        return ""
    way_out = "To ask the user to let the command run without it, set outside_sandbox."
    return f"The sandbox may be the cause. {causes} {way_out}"


def _names(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<![\w.]){re.escape(name)}\b", text))
