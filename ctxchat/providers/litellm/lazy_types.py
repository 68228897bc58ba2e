"""OpenAI's packages of types import a thousand modules only to pass their names on, and litellm needs few of them.

Importing each when it is first asked for takes about 0.4 s and 20 MB off the worker's start.
"""

import importlib
import re
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_PACKAGES = "openai.types"
_EXPORT = re.compile(r"^from (\.[\w.]*) import (?:\(([^)]*)\)|(.*))$", re.MULTILINE)
_HARMLESS = re.compile(r"\s*(?:(?:#.*|from __future__ import annotations)\s*)*")


def import_types_on_demand() -> None:
    """Call before importing litellm."""
    sys.meta_path.insert(0, _Finder())


class _Finder(MetaPathFinder):
    """Takes over a package that does nothing but pass names on. Any other is imported as usual."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(_PACKAGES):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin.endswith("__init__.py"):
            source = Path(spec.origin).read_text("utf-8")
            if _HARMLESS.fullmatch(_EXPORT.sub("", source)) and "*" not in source:
                spec.loader = _Exports(source)
        return spec


class _Exports(Loader):
    def __init__(self, source: str) -> None:
        self._origins = {
            words[-1]: (module, words[0])
            for module, several, one in _EXPORT.findall(source)
            for item in re.sub("#.*", "", several or one).split(",")
            if (words := item.split())
        }

    def exec_module(self, module: ModuleType) -> None:
        def on_demand(name: str) -> object:
            if name not in self._origins:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            place, original = self._origins[name]
            if place == ".":
                return importlib.import_module(f".{original}", module.__name__)
            vars(module)[name] = found = getattr(importlib.import_module(place, module.__name__), original)
            return found

        vars(module).update(__getattr__=on_demand, __all__=list(self._origins))
