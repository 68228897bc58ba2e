"""Lays the config file, the environment and flags over the defaults."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from msgspec import Struct, inspect, structs

from ctxchat.config.checks import problems
from ctxchat.config.home import Home
from ctxchat.config.keys import (
    PREFIX,
    Key,
    dotted,
    explain_api_key,
    explain_unknown,
    fields,
    loose,
    required,
    schema,
    setting_keys,
)
from ctxchat.config.settings import Settings
from ctxchat.config.sources import Source, from_assignment, from_environment, from_file
from ctxchat.config.values import Typed, convert
from ctxchat.core.error import ChatError
from ctxchat.core.size import Size
from ctxchat.core.text import one_line, printable

__all__ = ["DEFAULT", "Loaded", "flatten", "load_settings", "setting_keys", "with_setting"]

DEFAULT = "default"
_DEEPEST_KEY = 16
_SECRET = re.compile("key|token|secret|password|auth|credential|cookie", re.IGNORECASE)


class Loaded(NamedTuple):
    settings: Settings
    origins: dict[str, str]  # for every key of `flatten`: DEFAULT, a file and line, a variable or a flag


def load_settings(home: Home, file: Path | None, environ: Mapping[str, str], overrides: Sequence[str]) -> Loaded:
    draft = _Draft(Settings())
    if file or os.path.lexists(home.config_file):
        draft.apply(from_file(file or home.config_file))
    for source in (*from_environment(environ), *(from_assignment(each, "--set") for each in overrides)):
        draft.apply(source)
    settings = draft.finish()
    return Loaded(settings, {dotted(key): draft.places.get(key, DEFAULT) for key, _ in _leaves(settings, ())})


def with_setting(settings: Settings, assignment: str) -> Settings:
    draft = _Draft(settings)
    draft.apply(from_assignment(assignment, "/set"))
    return draft.finish()


def flatten(settings: Settings) -> dict[str, object]:
    """Each setting as a JSON value, for showing: credentials are hidden."""
    return {dotted(key): _plain(value, key[-1] if len(key) > 3 else "") for key, value in _leaves(settings, ())}


def _plain(value: object, name: str) -> object:
    """`name` is given inside tables whose keys the user chooses, such as headers."""
    match value:
        case Size():
            return str(value)
        case ((Size() | "pays") as only,):
            return str(only)
        case tuple() | list():
            return [_plain(each, name) for each in value]
        case dict():
            return {inner: _plain(each, inner) for inner, each in value.items()}
        case str():
            return "(hidden)" if _SECRET.search(name) else re.sub(r"(?<=://)[^/@\s]+(?=@)", "(hidden)", value)
    return value


def _leaves(value: object, key: Key) -> Iterator[tuple[Key, object]]:
    if isinstance(value, Struct):
        for name, each in structs.asdict(value).items():
            if isinstance(each, dict):
                for chosen, inner in each.items():
                    yield from _leaves(inner, (*key, name, chosen))
            else:
                yield from _leaves(each, (*key, name))
    else:
        yield key, value


class _Draft:
    """Settings while layers are laid over them: one checked value a key."""

    def __init__(self, start: Settings) -> None:
        self.values = dict(_leaves(start, ()))
        self.places: dict[Key, str] = {}  # of tables too; the latest comes last
        self.in_this_source: set[Key] = set()

    def apply(self, source: Source) -> None:
        value = source.value
        for name in reversed(source.key[:_DEEPEST_KEY]):
            value = {name: value}
        self.in_this_source.clear()
        try:
            self._put(source, (), (), schema(), value)
        except RecursionError:
            raise _refusal(source.place, "its tables are nested too deeply.") from None

    def finish(self) -> Settings:
        settings = cast(Settings, self._build((), schema(), list(self.values)))
        for problem in problems(settings):
            place = next((place for key, place in reversed(self.places.items()) if key in problem.keys), "settings")
            raise _refusal(place, problem.text)
        return settings

    def _put(self, source: Source, key: Key, written: Key, kind: inspect.Type, value: object) -> None:
        place = source.place_of(written)
        self.places.pop(key, None)
        self.places[key] = place
        table = required(kind)
        if key == ("model",) and isinstance(value, dict):
            raise _refusal(place, 'model takes a name, as in model = "work". Describe a model in [models.NAME].')
        if not isinstance(table, inspect.StructType | inspect.DictType):
            self._set(key, place, kind, value)
            return
        if isinstance(value, Typed):
            value = value.value()
        if not isinstance(value, dict):
            example = dotted((*key, next(iter(fields(table)), "NAME")))
            raise _refusal(place, f"{dotted(key)} is a table, not a value. Set what is in it, such as {example}.")
        for name, each in value.items():
            if isinstance(table, inspect.DictType):
                self._put_named(source, key, (*written, name), name, table.value_type, each)
            elif field := next((field for field in fields(table) if loose(field) == loose(name)), None):
                self._put(source, (*key, field), (*written, name), fields(table)[field], each)
            else:
                text = explain_unknown(key, table, name, variable=source.place.startswith(PREFIX))
                raise _refusal(source.place_of((*written, name)), text)

    def _put_named(self, source: Source, key: Key, written: Key, name: str, kind: inspect.Type, value: object) -> None:
        """Put an item into a table whose keys the user chooses."""
        if fields(kind) and isinstance(value, dict) and value:
            # TOML reads [models.gpt-4.1] as a table "1" inside a table "gpt-4".
            rest = {part: each for part, each in value.items() if isinstance(each, dict) and part[:1].isdigit()}
            for part, each in rest.items():
                self._put_named(source, key, (*written, part), f"{name}.{part}", kind, each)
            value = {part: each for part, each in value.items() if part not in rest}
            if not value:
                return
        if key[0] == "models" and len(key) > 1 and loose(name) == "apikey":
            raise _refusal(source.place_of(written), explain_api_key((*key, name)))
        if source.key:  # a variable cannot spell letter case or a dash
            taken = [each[len(key)] for each in self.values if len(each) > len(key) and each[: len(key)] == key]
            name = name if name in taken else next((each for each in taken if loose(each) == loose(name)), name)
        self._put(source, (*key, name), written, kind, value)
        if fields(kind):
            self.values.setdefault((*key, name), None)  # so that an empty table is found to lack something

    def _set(self, key: Key, place: str, kind: inspect.Type, value: object) -> None:
        if key in self.in_this_source:
            raise _refusal(place, f"{dotted(key)} is set twice, in two spellings. Remove one.")
        self.in_this_source.add(key)
        if isinstance(kind, inspect.AnyType):
            value = _untyped(value)
        try:
            converted = convert(value, kind)
        except ValueError as error:
            raise _refusal(place, f"{dotted(key)} cannot be {_shown(value, key)}: {error}.") from None
        # An empty system prompt means none at all, whereas other empty settings mean the default.
        self.values[key] = "" if converted is None and key == ("system_prompt",) else converted

    def _build(self, key: Key, kind: inspect.Type, within: list[Key]) -> object:
        table = required(kind)
        if not isinstance(table, inspect.StructType | inspect.DictType):
            return self.values[key]
        groups: dict[str, list[Key]] = {}
        for each in within:
            if len(each) > len(key):
                groups.setdefault(each[len(key)], []).append(each)
        if isinstance(table, inspect.DictType):
            return {name: self._build((*key, name), table.value_type, group) for name, group in groups.items()}
        if not groups and key in self.values and table is not kind:
            return None
        for field in table.fields:
            if field.required and field.name not in groups:
                raise _refusal(self.places.get(key, "settings"), f"[{dotted(key)}] needs {field.name} = … as well.")
        kinds = fields(table)
        return table.cls(**{name: self._build((*key, name), kinds[name], group) for name, group in groups.items()})


def _untyped(value: object) -> object:
    if isinstance(value, dict):
        return {name: _untyped(each) for name, each in value.items()}
    return value.value() if isinstance(value, Typed) else value


def _shown(value: object, key: Key) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "this list"
    if key[-1] == "api_key_env":
        return "this"
    if isinstance(value, Typed):
        value = value.value()
    return one_line(json.dumps(value, ensure_ascii=False, default=str), 60)


def _refusal(place: str, text: str) -> ChatError:
    return ChatError("settings", printable(f"{place}: {text}"))
