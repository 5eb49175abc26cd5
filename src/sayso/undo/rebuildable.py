"""Tells which ignored paths a tool can build again. Every other ignored path may be precious."""

import os

FOLDERS = (
    *("node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit"),
    *(".turbo", ".parcel-cache", ".angular", ".gradle", ".dart_tool", ".stack-work"),
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    *(".venv", "htmlcov", ".zig-cache", "dist-newstyle", "DerivedData", "CMakeFiles"),
    *(".cache", ".ccache", "Pods", "elm-stuff"),
)
FOLDER_ENDINGS = (".egg-info",)
FILE_ENDINGS = (".pyc", ".pyo", ".o", ".class", ".tsbuildinfo")
# A folder that holds one of these says so itself.
MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt", "conda-meta")
# People use these names too, so they count only beside a build tool's own file.
OUTPUT_FOLDERS = ("build", "_build", "dist", "target", "coverage", "vendor")
BUILD_FILES = (
    *("package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "mix.exs"),
    *("build.gradle", "build.gradle.kts", "build.sbt", "CMakeLists.txt", "meson.build", "Makefile"),
    *("composer.json", "Gemfile"),
)
# The same names, as lines of an ignore file.
REBUILDABLE_PATTERNS = (
    *(f"{name}/" for name in (*FOLDERS, *OUTPUT_FOLDERS)),
    *(f"*{ending}" for ending in (*FOLDER_ENDINGS, *FILE_ENDINGS)),
)


def looks_rebuildable(path: str, is_folder: bool) -> bool:
    parent, name = os.path.split(path)
    if not is_folder:
        return name.endswith(FILE_ENDINGS)
    if name in FOLDERS or name.endswith(FOLDER_ENDINGS) or _holds_any(path, MARKERS):
        return True
    return name in OUTPUT_FOLDERS and _holds_any(parent, BUILD_FILES)


def _holds_any(folder: str, names: tuple[str, ...]) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in names)
