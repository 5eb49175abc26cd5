"""AGENTS.md, CLAUDE.md and `rules/`: the user's, the project's, and in time a subfolder's."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from sayso.extensions.documents import ANYWHERE, Documents, entries, markdown_files
from sayso.extensions.front_matter import FrontMatter
from sayso.extensions.imports import Imports, imported_names
from sayso.filesystem.globs import expand_braces, glob_regex
from sayso.protocol import Caller, Json
from sayso.protocol.result_fields import FOLDER_INSTRUCTIONS
from sayso.protocol.text import fair_shares
from sayso.settings.places import PROJECT_FOLDERS
from sayso.settings.unused import notices_of
from sayso.workspace.workspace import Workspace

NAMES = ("agents.override.md", "agents.md", "claude.md")  # a folder's first one with any text
LOCAL_NAMES = ("agents.local.md", "claude.local.md")  # the user's own, which git ignores
MAX_CHARACTERS = 32 << 10
MAX_CONVERSATIONS = 1000
PREFACE = "Follow these instructions. A later file wins, and the user's request wins over all."
CUT = "[Cut to fit. The rest is in the file.]"


@dataclass(frozen=True)
class RuleFile:
    """A file in a `rules/` folder. With `paths`, it comes when the model works on one of them."""

    path: Path
    bounds: Path
    text: str
    paths: tuple[re.Pattern[str], ...]  # each matches a whole path


class InstructionFiles:
    """Reads instruction files. It leaves out the real paths in `seen`, and adds its own."""

    def __init__(self, documents: Documents, seen: set[Path]) -> None:
        self._documents = documents
        self._imports = Imports(documents, seen)
        self.texts = self._imports.texts

    def add_standing(self) -> list[RuleFile]:
        """All that a conversation starts with. Gives the rules that wait for their paths."""
        documents = self._documents
        rules = self._rule_files()
        for folder in reversed(documents.user_folders):
            self._add_first_in(folder, ANYWHERE)
        self.add_rules([rule for rule in rules if rule.bounds == ANYWHERE and not rule.paths])
        for folder in documents.project_folders:
            self.add_folder(folder)
        self.add_rules([rule for rule in rules if not rule.paths])
        return [rule for rule in rules if rule.paths]

    def add_folder(self, folder: Path) -> None:
        bounds, held = self._documents.project_folders[0], entries(folder)
        self._add_first_in(folder, bounds)
        for inner in filter(None, map(held.get, reversed(PROJECT_FOLDERS))):
            self._add_first_in(inner, bounds)
        for path in filter(None, map(held.get, LOCAL_NAMES)):
            self._imports.add(path, self._read(path, bounds), bounds)

    def add_rules(self, rules: list[RuleFile]) -> None:
        for rule in rules:
            self._imports.add(rule.path, rule.text, rule.bounds)

    def _add_first_in(self, folder: Path, bounds: Path) -> None:
        paths = filter(None, map(entries(folder).get, NAMES))
        texts = {path: text for path in paths if (text := self._read(path, bounds))}
        if not texts:
            return
        first = next(iter(texts))
        for path, text in texts.items():
            # A CLAUDE.md that imports AGENTS.md adds to it, and is no copy for another agent.
            extends_first = first.name in (Path(name).name for name in imported_names(text))
            if path == first or extends_first:
                self._imports.add(path, text, bounds)
            elif path.name.lower() == "claude.md" and not self._is_covered(path, text):
                reason = f"{first.name} is used instead. To use both, put @{first.name} in it"
                self._documents.skip("instructions", path, reason)

    def _is_covered(self, path: Path, text: str) -> bool:
        return self._documents.workspace.shown(path) in self.texts or text in self.texts.values()

    def _rule_files(self) -> list[RuleFile]:
        rules = []
        for place in reversed(self._documents.places("rules")):
            top = self._documents.workspace.root if place.is_users else place.folder.parent.parent
            for path in markdown_files(place.folder):
                front = FrontMatter.of(self._read(path, place.bounds))
                globs = front.items("paths") + front.items("globs")
                patterns = tuple(regex for glob in globs for regex in _regexes(glob, top))
                rules.append(RuleFile(path, place.bounds, front.body, patterns))
        return rules

    def _read(self, path: Path, bounds: Path) -> str:
        excluded = self._documents.workspace.settings.instructions_off
        if any(fnmatchcase(str(path), glob.replace("**/", "*")) for glob in excluded):
            return ""
        return self._documents.read(path, bounds, "instructions")


@dataclass
class _Given:
    """What one model's history has been given."""

    room: int = 0  # in characters
    folders: set[Path] = field(default_factory=set)
    files: set[Path] = field(default_factory=set)
    waiting_rules: list[RuleFile] = field(default_factory=list)


class Instructions:
    """Gives each conversation its instructions, and remembers which of them it has had."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._readers: dict[str, _Given] = {}  # the longest idle first

    def follow(self, caller: Caller, window: int | None, afresh: bool) -> tuple[str, list[str]]:
        """From now on, give this conversation the instructions for the paths that it works on.

        `afresh`, this gives the text for its start, and notices of what was cut or left out.
        """
        reader = self._readers.pop(caller.reader, None)
        if len(self._readers) >= MAX_CONVERSATIONS:
            del self._readers[next(iter(self._readers))]
        is_new = afresh or not reader
        reader = self._readers[caller.reader] = reader if reader and not afresh else _Given()
        reader.room = min(MAX_CHARACTERS, (window or 1 << 20) // 2)
        if not is_new:
            return "", []
        documents = Documents(self._workspace, caller)
        files = InstructionFiles(documents, reader.files)
        reader.waiting_rules = files.add_standing()
        reader.folders.add(self._workspace.root)
        if not afresh:  # it was resumed, and has the standing ones already
            return "", []
        text, cut = _fitted(files.texts, reader.room)
        notices = [f"{name} is too long, so the model gets only its start." for name in cut]
        return text, notices + notices_of(documents.skipped)

    def near(self, path: str, caller: Caller) -> Json:
        """What joins the result of a model's call that is the first to reach a folder or a rule."""
        if not (caller.call and (reader := self._readers.get(caller.reader))):
            return {}
        root, real = self._workspace.root, self._workspace.resolve(path)
        files = InstructionFiles(Documents(self._workspace, caller), reader.files)
        for folder in (*reversed(real.parents), real):
            if folder.is_relative_to(root) and folder not in reader.folders:
                reader.folders.add(folder)
                files.add_folder(folder)
        waiting = reader.waiting_rules
        files.add_rules([rule for rule in waiting if any(p.match(str(real)) for p in rule.paths)])
        text, _ = _fitted(files.texts, reader.room)
        return {FOLDER_INSTRUCTIONS: text} if text else {}


def _regexes(glob: str, top: Path) -> list[re.Pattern[str]]:
    """As in .gitignore, a glob with no slash holds at any depth, and a folder's for all in it."""
    glob = glob.rstrip("/")
    glob = glob.removeprefix("./").lstrip("/") if "/" in glob else f"**/{glob}"
    start = re.escape(str(top).rstrip("/"))
    try:
        globs = expand_braces(glob)
    except ValueError:
        globs = ["**"]  # a rule that comes too often is better than one that never does
    return [re.compile(f"{start}/{glob_regex(each)}(/|$)") for each in globs]


def _fitted(texts: dict[str, str], room: int) -> tuple[str, list[str]]:
    """The files as one text that fits, and the names of those that were cut."""
    shares = fair_shares({name: len(text) for name, text in texts.items()}, room)
    cut = [name for name, share in shares.items() if share < len(texts[name])]
    kept = texts | {name: f"{texts[name][: shares[name]]}\n{CUT}" for name in cut}
    sections = [f"From {name}:\n{text}" for name, text in kept.items()]
    return "\n\n".join([PREFACE, *sections]) if sections else "", cut
