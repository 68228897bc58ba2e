"""This module reads the settings' names off the `Settings` struct, and helps with a wrong one."""

import json
import re
from collections.abc import Iterator
from functools import cache

from msgspec import inspect

from ctxchat.config.settings import Settings

Key = tuple[str, ...]

PREFIX = "CTXCHAT_"  # of the variables that hold settings
_PART = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^."']+))\s*""")
_KEY_NAMES = {"apikey", "key", "apitoken", "token"}
# From this likeness on, a name counts as a misspelling of another.
_LIKENESS_IN_TABLE = 0.7
_LIKENESS_ELSEWHERE = 0.8
_SHORTEST_FRAGMENT = 3  # letters of a name that are enough to suggest it


@cache
def schema() -> inspect.Type:
    return inspect.type_info(Settings)


def fields(kind: inspect.Type) -> dict[str, inspect.Type]:
    """Return the types of a table's settings by name. Any other type has none."""
    kind = required(kind)
    return {each.name: each.type for each in kind.fields} if isinstance(kind, inspect.StructType) else {}


def alternatives(kind: inspect.Type) -> list[inspect.Type]:
    """Return the types that a value may have, other than None."""
    if isinstance(kind, inspect.Metadata):
        return alternatives(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [each for member in kind.types for each in alternatives(member)]
    return [] if isinstance(kind, inspect.NoneType) else [kind]


def required(kind: inspect.Type) -> inspect.Type:
    return alternatives(kind)[0]


def dotted(key: Key) -> str:
    """Return the key as TOML spells it."""
    return ".".join(part if re.fullmatch(r"[\w-]+", part) else json.dumps(part, ensure_ascii=False) for part in key)


def split_key(text: str) -> Key:
    return tuple(found[1] or found[2] or (found[3] or "").strip() for found in _PART.finditer(text))


def loose(name: str) -> str:
    """Return what is left of a name when letter case and the marks between its words do not count."""
    return re.sub(r"[\s_-]", "", name).casefold()


def setting_keys() -> list[str]:
    """Return every dotted key, except those under a name that the user chooses."""
    return [dotted(key) for key in all_keys() if "NAME" not in key]


def all_keys() -> list[Key]:
    """Return every key, with NAME where the user chooses one."""
    return list(_keys(schema(), ()))


def _keys(kind: inspect.Type, key: Key) -> Iterator[Key]:
    kind = required(kind)
    if isinstance(kind, inspect.DictType) and fields(kind.value_type):
        yield from _keys(kind.value_type, (*key, "NAME"))
    elif table := fields(kind):
        for name, each in table.items():
            yield from _keys(each, (*key, name))
    else:
        yield key


def _is_api_key(name: str) -> bool:
    return loose(name) in _KEY_NAMES or loose(name).endswith("apikey")


def explain_api_key(key: Key) -> str:
    return (
        f"{dotted(key)} is refused, because keys do not belong in settings. Put the key in an environment variable: "
        "the provider's usual one, or one that the model's table names, such as api_key_env = \"WORK_API_KEY\"."
    )


def explain_unknown(table: Key, kind: inspect.Type, name: str, *, variable: bool) -> str:
    """Say that `table`, of type `kind`, has no such name, and what was probably meant."""
    if _is_api_key(name):
        return explain_api_key((*table, name))
    start = f"{dotted((*table, name))} is not a setting."
    meant = _probably_meant(table, kind, loose(name))
    if not meant:
        holder = f"[{dotted(table)}]" if table else "The top level"
        return f"{start} {holder} takes: {', '.join(fields(kind))}."
    spell = _as_variable if variable else dotted
    text = f"{start} Did you mean {either([spell(key) for key in meant])}?"
    if table and len(meant[0]) == 1:
        text += " A top-level setting goes above the first [table]."
    return text


def _probably_meant(table: Key, kind: inspect.Type, wanted: str) -> list[Key]:
    """Look for the same name in any table, then for a similar one in this table, then for a similar one anywhere."""
    from difflib import get_close_matches

    everywhere = all_keys()
    # The second spelling is that of CTXCHAT_CONTEXT_TRIGGER, which lacks its second underscore.
    same = [key for key in everywhere if wanted in (loose(key[-1]), loose("".join(key)))]
    if same:
        return same
    here = {loose(name): (*table, name) for name in fields(kind)}
    near = get_close_matches(wanted, here, 1, _LIKENESS_IN_TABLE)
    if not near and len(wanted) >= _SHORTEST_FRAGMENT:
        near = [name for name in here if wanted in name]
    if near:
        return [here[near[0]]]
    near = get_close_matches(wanted, {loose(key[-1]) for key in everywhere}, 1, _LIKENESS_ELSEWHERE)
    return [key for key in everywhere if loose(key[-1]) in near]


def _as_variable(key: Key) -> str:
    return PREFIX + "__".join(key).upper()


def either(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} or {words[-1]}"
