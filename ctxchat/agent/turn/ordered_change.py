"""Holds a small model to its file tools once the user has ordered a change to a file.

Left to itself, such a model describes the change, or says that it has made it, and no wording of the prompt cures that.
Its server can hold a reply to a JSON Schema, so each reply is given the form of a call until a file has changed. The
calls ask for approval as any others do, and the model can always ask the user instead.

It also invents folders, and the text of files that it has not seen. So it begins by reading a file that the user has
named, unless one is to be made anew.

Taking a question for an order would press the model into a change that nobody wanted. So only a plain order in English
counts, and after any other message the model is free.
"""

import re
from collections.abc import Sequence

from ctxchat.context.cuts.words import typed
from ctxchat.context.view import View
from ctxchat.core import traits
from ctxchat.core.entry import Result
from ctxchat.core.message import Json

_MOST_HELD = 5  # calls in one turn, after which a model that has got nowhere may say so

_FILE = r"(?<![\w./~-])[\w./~-]*\w\.[a-z]\w{1,4}\b"
_AS_AN_ORDER = r"(?:^|[.!?:;,]\s+|\b(?:and|then|now|also|please|(?:can|could|would) you)\s+)"
_CHANGING = r"(?:fix|correct|change|edit|update|rename|replace|set|add|append|insert|remove|delete|sort)\b"
# What is only written or made may be meant for the chat, so it must have a file as its place.
_MAKING = rf"(?:create|write|make|save|put|copy)\b(?:(?:[^.!?\n]*\b(?:file|to|into|as|called|named))? [`'\"]?{_FILE})"
_ORDER = re.compile(rf"{_AS_AN_ORDER}(?:{_CHANGING}|{_MAKING})", re.IGNORECASE | re.MULTILINE)
_ORDER_TO_MAKE = re.compile(rf"{_AS_AN_ORDER}{_MAKING}", re.IGNORECASE | re.MULTILINE)
_RESERVATION = re.compile(r"\b(?:how|why|what|whether|if|should|explain|show|tell|yet|don['’]t|do not|without)\b", re.I)


def next_call(view: View, definitions: Sequence[Json]) -> Json | None:
    """Return the schema of the calls of which the next reply must be one, or None if the model is free."""
    order = view.open_input
    if order is None or not _orders_a_change(typed(order)):
        return None
    results = [result for unit in view.units.values() if unit.id > order.id for result in unit.results]
    if len(results) >= _MOST_HELD or any(map(_settles_the_order, results)):
        return None
    offered = {each["function"]["name"]: each["function"]["parameters"] for each in definitions}
    if not any(traits.traits_of(name).changes == "file" for name in offered):
        return None
    has_read = any(result.file for unit in view.units.values() for result in unit.results)
    allowed = _allowed(typed(order), is_first_call=not results, has_read=has_read)
    arguments = {name: schema for name, schema in offered.items() if name in allowed}
    if arguments.keys() <= {traits.ASK_USER.name}:
        return None
    if not results and traits.READ_FILE.name in arguments:
        arguments[traits.READ_FILE.name] = _object_of(path={"enum": _files_named(typed(order))})
    return {"anyOf": [_object_of(name={"const": name}, arguments=schema) for name, schema in arguments.items()]}


def _allowed(order: str, *, is_first_call: bool, has_read: bool) -> set[str]:
    tools = [traits.READ_FILE, traits.ASK_USER]
    if not is_first_call:
        tools += [traits.LIST_FILES, traits.SEARCH_FILES]
    if has_read or not is_first_call or _ORDER_TO_MAKE.search(order):
        tools.append(traits.WRITE_FILE)
    if has_read:
        tools.append(traits.EDIT_FILE)
    return {tool.name for tool in tools}


def _files_named(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(_FILE, text)))


def _orders_a_change(text: str) -> bool:
    return bool(_files_named(text) and _ORDER.search(text) and not _RESERVATION.search(text))


def _settles_the_order(result: Result) -> bool:
    if result.success:
        return traits.traits_of(result.name).changes == "file"
    return result.why_failed.kind == "denied"


def _object_of(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
