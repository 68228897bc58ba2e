"""Finds the model in litellm's table that is most like one which the table does not know yet.

A name is read as a series, a version and the rest: `claude-sonnet` and 5.6, or `gpt`, 6.3 and `astra`. A model is
taken to be like the latest earlier one of its series, and of its variant where the table has that. A name with no
version, or one older than all of its series, is no new model, so nothing is guessed of it.
"""

import re
from typing import NamedTuple

from ctxchat.providers.catalog import table
from ctxchat.providers.catalog.table import Facts

# Only their makers run these models, so any other address that serves one is a gateway, with the same window.
_CLOSED_MAKERS = ("openai", "anthropic", "vertex_ai-language-models")

_SIZE = re.compile(r"(?<![a-z\d.])(?:\d+x)?\d+(?:\.\d+)?[bm](?![a-z\d])")  # of the weights: 27b, 8x7b, 1.5b, 135m
_DATE_OR_REVISION = re.compile(r"[-@](?:20\d\d-?\d\d-?\d\d|\d\d-(?:20)?\d\d(?![\d.])|\d{4}(?!\d))|-v\d+(?::\d+)?$")
_VERSION = re.compile(r"\d+(?:[-.p]\d{1,2}(?!\d))*")
_STAGES = {"latest", "preview", "beta", "exp", "experimental"}  # say nothing about what kind of model it is


class _Name(NamedTuple):
    folder: str  # what stands before the last slash, such as the maker
    series: tuple[str, ...]
    version: tuple[int, ...]
    joined: bool  # the version follows its series without a hyphen, which tells `gpt4all` from `gpt-4`
    dated: bool
    variant: frozenset[str]
    sizes: tuple[str, ...]


class Relative(NamedTuple):
    key: str  # in the table
    facts: Facts


def nearest(provider: str, name: str) -> Relative | None:
    """Return the provider's model that is most like this one. Without a provider, any closed model counts."""
    wanted = _read(name)
    if wanted is None:
        return None
    ranked = []
    for key in table.keys_with(wanted.series[0]):
        known_name = key.removeprefix(f"{provider}/")
        known = _read(known_name)
        if known is None or not _may_follow(wanted, known):
            continue
        if key == known_name and table.has_row(f"{provider}/{key}"):  # that row is the provider's own
            continue
        facts = table.look_up(provider, known_name)
        if facts and facts.window and (provider or facts.provider in _CLOSED_MAKERS):
            ranked.append((_likeness(wanted, known, facts), -len(known_name), key, facts))
    if not ranked:
        return None
    *_, key, facts = max(ranked, key=lambda each: each[:3])
    return Relative(key, facts)


def _may_follow(new: _Name, old: _Name) -> bool:
    """A series of several words may differ in its last, as `claude-fable` does from `claude-opus`."""
    related = new.series == old.series or (len(new.series) > 1 and new.series[:-1] == old.series[:-1])
    # A name with a size is an open model's, whatever it is named after.
    same_weights = bool(new.sizes) == bool(old.sizes)
    same_form = (new.folder, new.joined) == (old.folder, old.joined)
    return related and same_weights and same_form and old.version <= new.version


def _likeness(new: _Name, old: _Name, facts: Facts) -> tuple[object, ...]:
    """Return a key that sorts the likeliest last. Among equals the dearest wins, so that a cap on cost holds."""
    shared = len(new.variant & old.variant)
    foreign = len(old.variant - new.variant)
    price = facts.prices.output if facts.prices else 0
    kind = new.series == old.series, new.variant == old.variant, shared, new.sizes == old.sizes
    return kind, old.version, -foreign, not old.dated, price


def _read(name: str) -> _Name | None:
    folder, _, last = name.lower().rpartition("/")
    sizes = tuple(_SIZE.findall(last))
    last = _SIZE.sub("", last)
    undated = _DATE_OR_REVISION.sub("", last)
    dated = undated != last
    if _VERSION.search(undated):  # else the date is the version, as in `mistral-small-2603`
        last = undated
    version = _VERSION.search(last)
    if version is None or not (series := _words(last[: version.start()])):
        return None
    numbers = tuple(map(int, re.findall(r"\d+", version[0])))
    joined = last[version.start() - 1].isalpha()
    variant = frozenset(_words(last[version.end() :])) - _STAGES
    return _Name(folder, series, numbers, joined, dated, variant, sizes)


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[a-z]+", text))
