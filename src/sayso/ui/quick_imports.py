"""Makes the command line's imports quick, since they are most of its start-up time."""

import gc
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

# New objects between two looks for garbage. Imports make many objects, and no garbage.
WHILE_LOADING, WHILE_WORKING = 50_000, 2000
# sayso sends and reads plain JSON, and these typed models are half of the SDK's import time.
UNUSED_PACKAGES = ("openai.types", "openai.types.responses", "openai.types.shared")


def begin_loading() -> None:
    gc.set_threshold(WHILE_LOADING)
    # Many containers set PYTHONDONTWRITEBYTECODE, with which every start would compile for seconds.
    sys.dont_write_bytecode = False
    # httpx would load its own command line, with rich and click: a third of its import time.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    for name in UNUSED_PACKAGES:
        if name not in sys.modules:
            _defer(name)


def finish_loading() -> None:
    """Each finished request stays in memory, with the whole history in it, until the next look."""
    if gc.get_threshold()[0] == WHILE_LOADING:
        gc.freeze()
        gc.set_threshold(WHILE_WORKING)


def _defer(name: str) -> None:
    """Have a package's `__init__.py` run only once one of its names is wanted.

    importlib's LazyLoader would run it at the first import of a module in the package.
    """
    parent, _, own_name = name.rpartition(".")
    library_name, *folders = parent.split(".")
    library = find_spec(library_name)
    roots = (library and library.submodule_search_locations) or ()
    spec = PathFinder.find_spec(name, [os.path.join(root, *folders) for root in roots])
    if not (spec and (loader := spec.loader)):
        return  # this release of the library has no such package
    package = sys.modules[name] = module_from_spec(spec)
    if parent in sys.modules:
        setattr(sys.modules[parent], own_name, package)

    def load(attribute: str) -> Any:
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = load
