"""The language servers that sayso knows, and where it looks for them."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from sayso.protocol import Json

PROJECT_PROGRAMS = (".venv/bin", "venv/bin", "node_modules/.bin")


@dataclass(frozen=True)
class Language:
    name: str
    suffixes: dict[str, str]  # each with the protocol's name for such a file
    commands: tuple[str, ...]  # the first that is installed is used
    options: Json = field(default_factory=dict)  # given to the server as it starts

    def find_command(self, root: Path) -> list[str] | None:
        """The project's own copy comes first. That is safe, since it only runs in the sandbox."""
        project = os.pathsep.join(str(root / folder) for folder in PROJECT_PROGRAMS)
        for search_path in (project, None):
            for program, *arguments in map(str.split, self.commands):
                if found := shutil.which(program, path=search_path):
                    return [found, *arguments]
        return None


LANGUAGES = (
    Language(
        "Python",
        {".py": "python", ".pyi": "python"},
        (
            "pyright-langserver --stdio",
            "basedpyright-langserver --stdio",
            "ty server",
            "pyrefly lsp",
            "pylsp",
        ),
    ),
    Language(
        "TypeScript",
        dict.fromkeys((".ts", ".mts", ".cts"), "typescript")
        | dict.fromkeys((".js", ".mjs", ".cjs"), "javascript")
        | {".tsx": "typescriptreact", ".jsx": "javascriptreact"},
        ("typescript-language-server --stdio",),
        # Or, while the project loads, it answers from one file alone, and knows no path alias.
        {"tsserver": {"useSyntaxServer": "never"}},
    ),
    Language(
        "C and C++",
        {".c": "c", ".h": "c"} | dict.fromkeys((".cc", ".cpp", ".cxx", ".hh", ".hpp"), "cpp"),
        ("clangd --background-index=false",),
    ),
    Language("Go", {".go": "go"}, ("gopls",)),
    Language("Rust", {".rs": "rust"}, ("rust-analyzer",)),
)


def language_of(path: Path) -> Language | None:
    return next((language for language in LANGUAGES if path.suffix in language.suffixes), None)
