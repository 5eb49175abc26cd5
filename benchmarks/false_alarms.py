"""How much of some public repositories is hidden or redacted, though none holds a real secret.

python benchmarks/false_alarms.py [--list] FOLDER...
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from sayso.settings import load_settings
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace


def measure(folder: Path, show_each: bool) -> str:
    workspace = Workspace(load_settings(folder))
    secrets = workspace.part(Secrets)
    redaction = secrets.redactor.current()
    files = [p for p in workspace.root.rglob("*") if p.is_file() and ".git" not in p.parts]
    hidden = [path for path in files if secrets.is_secret(path)]
    alarms = [f"hidden: {workspace.shown(path)}" for path in hidden]
    lines, characters, seconds = 0, 0, 0.0
    for path in sorted(set(files) - set(hidden)):
        text = path.read_text(errors="replace")
        if "\0" in text:
            continue
        started = time.perf_counter()
        redacted = redaction.text(text)
        seconds += time.perf_counter() - started
        pairs = list(zip(text.split("\n"), redacted.split("\n"), strict=True))
        lines, characters = lines + len(pairs), characters + len(text)
        alarms += [f"{workspace.shown(path)}: {b.strip():.140}" for a, b in pairs if a != b]
    if show_each:
        print(*alarms, sep="\n")
    counts = (len(files), len(hidden), lines, len(alarms) - len(hidden))
    cells = " | ".join(f"{count:,}" for count in counts)
    return f"| {folder.name} | {cells} | {characters / seconds / 1e6:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--list", action="store_true", help="print each alarm")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()  # your own secrets are no part of this
        os.environ.update(HOME=home, SAYSO_HOME=home)
        rows = [measure(folder, arguments.list) for folder in arguments.folders]
    print("| Repository | Files | Hidden | Lines | Redacted | MB/s |\n|---|---|---|---|---|---|")
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
