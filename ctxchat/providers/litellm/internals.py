"""Makes litellm cheaper, by putting off or leaving out work whose result a chat does not need."""

import importlib
import re
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGES = "openai.types"
_EXPORT = re.compile(r"^from (\.[\w.]*) import (?:\(([^)]*)\)|(.*))$", re.MULTILINE)
_HARMLESS = re.compile(r"\s*(?:(?:#.*|from __future__ import annotations)\s*)*")


def defer_imports() -> None:
    """Call before importing litellm."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True  # a model's validator is built on first use, not for each of thousands
    sys.meta_path.insert(0, _Finder())


def skip_bookkeeping(litellm: Any) -> None:
    """After each call litellm prices it and prepares a record for its loggers. We price calls, and have no loggers."""

    async def nothing(*_: object, **__: object) -> None:
        pass

    calls = litellm.litellm_core_utils.litellm_logging.Logging
    calls.dispatch_success_handlers = nothing
    calls.response_cost_calculator = lambda *_, **__: None


class _Finder(MetaPathFinder):
    """OpenAI's packages of types import a thousand modules, only to pass their names on."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(_PACKAGES):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and spec.origin.endswith("__init__.py"):
            source = Path(spec.origin).read_text("utf-8")
            if _HARMLESS.fullmatch(_EXPORT.sub("", source)) and "*" not in source:  # else it is imported as usual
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
