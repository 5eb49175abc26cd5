"""Grep's `glob` and `type`, which mean the same whichever engine searches."""

import re

from sayso.filesystem.globs import literal
from sayso.toolbox.search.scope import SearchScope, matcher

# Any other type is taken as a file name's ending.
_ENDINGS = {
    "c": "c h",
    "cpp": "cpp cc cxx hpp hh hxx h",
    "csharp": "cs",
    "css": "css scss",
    "elixir": "ex exs",
    "haskell": "hs",
    "html": "html htm",
    "js javascript": "js jsx mjs cjs vue",
    "kotlin": "kt kts",
    "md markdown": "md markdown mdx",
    "perl": "pl pm",
    "py python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "sh shell bash": "sh bash zsh",
    "ts typescript": "ts tsx mts cts",
    "yaml yml": "yaml yml",
}
_TYPES = {name: endings.split() for names, endings in _ENDINGS.items() for name in names.split()}
_ONE_GLOB = re.compile(r"(?:\{[^{}]*\}|[^,])+")


class FileFilter:
    """As in an ignore file, a glob with no slash matches at any depth. `!` leaves files out."""

    def __init__(self, scope: SearchScope, glob: str, type: str) -> None:
        kept, dropped = [], []
        for pattern in map(str.strip, _ONE_GLOB.findall(glob)):
            for one in scope.globs(pattern.removeprefix("!")):
                anywhere = one if "/" in one else f"**/{one}"
                if pattern.startswith("!"):
                    dropped += [anywhere, f"{anywhere}/**"]
                else:
                    kept.append(anywhere)
        type = type.strip().lstrip("*.").lower()
        typed = [f"*.{literal(ending)}" for ending in _TYPES.get(type, [type]) if ending]
        # What an engine can tell from a name alone, so that it opens fewer files.
        self.names = tuple(typed or (one.rpartition("/")[2] for one in kept))
        # A model may write a glob from the workspace, though it gives a path too.
        self._prefixes = scope.prefix, f"{scope.root}/"
        self._is_kept, self._is_dropped = matcher(kept or ["**"]), matcher(dropped)
        self._is_typed = matcher(typed or ["*"])

    def admits(self, path: str) -> bool:
        forms = [path.removeprefix(start) for start in self._prefixes if path.startswith(start)]
        return (
            any(map(self._is_kept, forms))
            and not any(map(self._is_dropped, forms))
            and bool(self._is_typed(path.rpartition("/")[2]))
        )
