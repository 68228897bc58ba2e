"""Turns a value as someone wrote it into the type of its setting, or says what would be allowed."""

import math
import re
import tomllib
from contextlib import suppress
from decimal import Decimal

from msgspec import inspect

from ctxchat.config.keys import alternatives, either, loose
from ctxchat.core.size import SIZE_FORMS, Size, parse_size
from ctxchat.core.text import storable

_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_NUMBER = re.compile(r"\$?([1-9]\d{0,2}(?:[,_ ]\d{3}){1,4}|\d{0,15}\.?\d{1,15}) ?(k|m|%)? ?(?:tokens?|s|seconds?)?")
_COMMA = re.compile(r"(?<!\d),|,(?!\d{3}(?!\d))")  # not the one in 90,000


class Typed(str):
    """Text from a flag or a variable, which may be a TOML value or a bare string."""

    def value(self) -> object:
        with suppress(ValueError, RecursionError):
            parsed = tomllib.loads(f"value = {self}")
            if len(parsed) == 1:
                return parsed["value"]
        return str(self)


def convert(value: object, kind: inspect.Type) -> object:
    """Raises ValueError, whose text says what the setting takes."""
    options = alternatives(kind)
    takes_text = any(isinstance(each, inspect.StrType) for each in options)
    if isinstance(value, Typed):
        parsed = value.value()
        takes_list = isinstance(parsed, list) and len(options) > 1
        value = parsed if not takes_text or takes_list or isinstance(parsed, str) else str(value)
    optional = isinstance(kind, inspect.UnionType) and kind.includes_none
    if optional and isinstance(value, str) and loose(value) in (("",) if takes_text else ("", "none", "null")):
        return None
    for option in options:
        if (converted := _convert(value, option)) is not None:
            return converted
    raise ValueError(f"expected {either([_form(each) for each in options])}")


def _convert(value: object, kind: inspect.Type) -> object | None:
    match kind:
        case inspect.StrType():
            return storable(value) if isinstance(value, str) else None
        case inspect.BoolType():
            return _TRUTH.get(loose(str(value)))
        case inspect.IntType() | inspect.FloatType():
            return _number(value, kind)
        case inspect.LiteralType():
            word = "off" if value is False else loose(str(value))
            return next((each for each in kind.values if loose(str(each)) == word), None)
        case inspect.DataclassType() if kind.cls is Size:
            return parse_size(value)
        case inspect.UnionType():  # the words first, since a size says what is wrong with anything else
            options = sorted(alternatives(kind), key=lambda each: not isinstance(each, inspect.LiteralType))
            return next((found for each in options if (found := _convert(value, each)) is not None), None)
        case inspect.VarTupleType():
            return _items(value, kind.item_type)
        case inspect.AnyType():
            return _json(value)
    raise TypeError(f"no setting can have the type {kind}")


def _number(value: object, kind: inspect.IntType | inspect.FloatType) -> float | None:
    if isinstance(value, str):
        found = _NUMBER.fullmatch(" ".join(value.lower().split()))
        # "5m" seconds would be minutes to one reader and millions to another.
        if not found or (found[2] == "%" and kind.le != 1) or (found[2] == "m" and isinstance(kind, inspect.FloatType)):
            return None
        scale = {None: "1", "k": "1e3", "m": "1e6", "%": "0.01"}[found[2]]
        value = float(Decimal(re.sub("[,_ ]", "", found[1])) * Decimal(scale))
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e18:
        return None
    low = (kind.gt is not None and value <= kind.gt) or (kind.ge is not None and value < kind.ge)
    high = (kind.lt is not None and value >= kind.lt) or (kind.le is not None and value > kind.le)
    if low or high:
        return None
    if isinstance(kind, inspect.FloatType):
        return float(value)
    return int(value) if value == int(value) else None


def _items(value: object, kind: inspect.Type) -> tuple[object, ...] | None:
    if isinstance(value, str):
        parts = _COMMA.split(value.strip().removeprefix("[").removesuffix("]"))
        value = [part.strip().strip("\"'") for part in parts if part.strip()]
    items = tuple(_convert(each, kind) for each in (value if isinstance(value, list) else [value]))
    return None if None in items else items


def _json(value: object) -> object:
    """TOML also has dates and infinities, which no request can carry."""
    if isinstance(value, dict):
        return {name: _json(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_json(each) for each in value]
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError("expected text, a number, true or false, a list or a table")


def _form(kind: inspect.Type) -> str:
    match kind:
        case inspect.BoolType():
            return "true or false"
        case inspect.FloatType(le=1):
            return f'a share {"above" if kind.gt is not None else "from"} 0 and up to 1, such as 0.75 or "75%"'
        case inspect.IntType() | inspect.FloatType():
            bounds = {"above": kind.gt, "of at least": kind.ge, "below": kind.lt, "of at most": kind.le}
            within = " and ".join(f"{words} {bound:,g}" for words, bound in bounds.items() if bound is not None)
            return f"a {'whole ' if isinstance(kind, inspect.IntType) else ''}number {within}".strip()
        case inspect.LiteralType():
            return either([f'"{each}"' for each in kind.values])
        case inspect.VarTupleType():
            return f"a list of {_form(kind.item_type)}"
        case inspect.UnionType():
            return either([_form(each) for each in alternatives(kind)])
        case inspect.DataclassType():
            return SIZE_FORMS
    return "text in quotes"
