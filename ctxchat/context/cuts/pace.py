"""Measures how fast the window is filling.

The forecast says from this how many turns are left until the next cut. The planner uses it to start a summary in the
background early enough.
"""

import math
import statistics
from itertools import dropwhile
from typing import NamedTuple

from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.view import View
from ctxchat.core.entry import User

_RECENT_TURNS = 5
_FEWEST_TURNS = 4  # from which the user is given an estimate
_MOST_TURNS = 20  # that it rests on. More would be steadier, and slower to follow a change of work
_MOST_ERROR = 0.2  # the standard error of a turn's mean size, as a share of it
_ROUNDED_FROM = 10  # turns. A larger estimate is rounded to fives


class Pace(NamedTuple):
    """A pace is what a recent turn added to the view, on average."""

    tokens: float = 0
    messages: float = 0


def pace_of(builder: RequestBuilder, view: View, before: float = math.inf) -> Pace:
    """Return the pace of the turns before an entry's id."""
    sizes = builder.weigh(view).units
    turns = 0
    tokens = 0
    messages = 0
    for unit in dropwhile(lambda unit: unit.id >= before, reversed(view.units.values())):
        tokens += sizes.get(unit.id, 0)
        messages += len(unit.messages)
        if isinstance(unit.head, User):
            turns += 1
        if turns == _RECENT_TURNS:
            break
    return Pace(tokens / turns, messages / turns) if turns else Pace()


def turns_until(builder: RequestBuilder, view: View, growth: int, before: float) -> int | None:
    """Estimate how many more turns fit into so many tokens. There is no estimate from few turns, or unlike ones."""
    sizes = _turn_sizes(builder, view, before)
    if len(sizes) < _FEWEST_TURNS:
        return None
    mean = statistics.fmean(sizes)
    if not mean or statistics.stdev(sizes) / math.sqrt(len(sizes)) > mean * _MOST_ERROR:
        return None
    turns = int(growth / mean)
    return turns if turns < _ROUNDED_FROM else 5 * round(turns / 5)


def _turn_sizes(builder: RequestBuilder, view: View, before: float) -> list[int]:
    """Return what each recent turn added, with its inserts. A result that was cleared since counts in full."""
    sizes: list[int] = []
    met: set[int] = set()
    openings = [unit.id for unit in view.units.values() if isinstance(unit.head, User) and unit.id < before]
    first = min(openings[-_MOST_TURNS:], default=0)
    for piece in dropwhile(lambda piece: piece.unit != first, builder.pieces(view)):
        if piece.unit is not None and piece.unit >= before:
            break
        unit = None if piece.unit is None or piece.unit in met else view.units.get(piece.unit)
        if unit and isinstance(unit.head, User):
            sizes.append(0)
        sizes[-1] += builder.meter.tokens(piece)
        if unit:
            met.add(unit.id)
            sizes[-1] += sum(stub.tokens for stub, action in unit.stubs.values() if action != "offload")
    return sizes
