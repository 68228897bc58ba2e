"""The settings' names, read off the Settings struct, and help with a wrong one."""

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


@cache
def schema() -> inspect.Type:
    return inspect.type_info(Settings)


def fields(kind: inspect.Type) -> dict[str, inspect.Type]:
    """A table's settings, or nothing for any other type."""
    kind = required(kind)
    return {each.name: each.type for each in kind.fields} if isinstance(kind, inspect.StructType) else {}


def alternatives(kind: inspect.Type) -> list[inspect.Type]:
    """The types that a value may have, other than None."""
    if isinstance(kind, inspect.Metadata):
        return alternatives(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [each for member in kind.types for each in alternatives(member)]
    return [] if isinstance(kind, inspect.NoneType) else [kind]


def required(kind: inspect.Type) -> inspect.Type:
    return alternatives(kind)[0]


def dotted(key: Key) -> str:
    """The key as TOML spells it."""
    return ".".join(part if re.fullmatch(r"[\w-]+", part) else json.dumps(part, ensure_ascii=False) for part in key)


def split_key(text: str) -> Key:
    return tuple(found[1] or found[2] or (found[3] or "").strip() for found in _PART.finditer(text))


def loose(name: str) -> str:
    """What is left of a name when letter case and the marks between its words do not count."""
    return re.sub(r"[\s_-]", "", name).casefold()


def setting_keys() -> list[str]:
    """Every dotted key, except those under a name that the user chooses."""
    return [dotted(key) for key in _keys(schema(), ()) if "NAME" not in key]


def all_keys() -> list[str]:
    """Every dotted key, with NAME where the user chooses one."""
    return [dotted(key) for key in _keys(schema(), ())]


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
    from difflib import get_close_matches

    def spelled(key: Key) -> str:
        return PREFIX + "__".join(key).upper() if variable else dotted(key)

    if _is_api_key(name):
        return explain_api_key((*table, name))
    here = {loose(each): spelled((*table, each)) for each in fields(kind)}
    everywhere = list(_keys(schema(), ()))
    wanted = loose(name)
    # The second spelling is that of CTXCHAT_CONTEXT_TRIGGER, which lacks its second underscore.
    meant = [key for key in everywhere if wanted in (loose(key[-1]), loose("".join(key)))]
    near = get_close_matches(wanted, here, 1, 0.7) or [each for each in here if len(wanted) > 2 and wanted in each]
    if not meant and not near:
        names = get_close_matches(wanted, {loose(key[-1]) for key in everywhere}, 1, 0.8)
        meant = [key for key in everywhere if loose(key[-1]) in names]

    start = f"{dotted((*table, name))} is not a setting."
    if meant:
        above = " A top-level setting goes above the first [table]." if table and len(meant[0]) == 1 else ""
        return f"{start} Did you mean {either([spelled(key) for key in meant])}?{above}"
    if near:
        return f"{start} Did you mean {here[near[0]]}?"
    return f"{start} {f'[{dotted(table)}]' if table else 'The top level'} takes: {', '.join(fields(kind))}."


def either(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} or {words[-1]}"
