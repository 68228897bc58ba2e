"""Plans a compaction: which units leave the view, and the entry that says so."""

import math
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from ctxchat.context.budget import Threshold, reserve_for
from ctxchat.context.cuts import loss, stubs
from ctxchat.context.cuts.ledger import next_ledger
from ctxchat.context.cuts.rules import Quotes
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.view import Unit, View, whole_text
from ctxchat.core.entry import Assistant, Bill, Compaction, Result, User, handle
from ctxchat.core.message import Signed
from ctxchat.core.model import Model, Prices, Usage
from ctxchat.core.size import Size
from ctxchat.core.text import one_line

SHORTEST_SUMMARY = 40
_FRAMING = 45  # tokens around the summary
_ALSO = "Also mentioned: "
_LOSS_SHARE = 0.15  # of the summary's room


@dataclass(frozen=True, slots=True)
class Split:
    """Where a compaction would fall."""

    leaving: tuple[Unit, ...]  # with the input being answered, where that comes before the boundary
    boundary: int
    tokens: int  # of what really leaves
    room: int  # for the summary

    @property
    def asked(self) -> int:
        """The room for the summariser's own words."""
        return int(self.room * (1 - _LOSS_SHARE))


@dataclass(frozen=True, slots=True)
class Summary:
    text: str
    quotes: Quotes = field(default_factory=Quotes)
    block: Signed | None = None
    cost: float | None = 0.0


def plan_split(builder: RequestBuilder, view: View, keep: Threshold | None = None, growth: int = 0) -> Split | None:
    """Keep the latest units, within `keep` and the landing. `growth` will be added before the cut is made."""
    budget, weights, answering = builder.budget, builder.weigh(view), view.open_input
    units = list(view.units.values())
    held = weights.units.get(answering.id, 0) if answering else 0
    ledger = max(weights.parts["ledger"], min(budget.ledger, weights.parts["ledger"] + 400))
    room = min(budget.summary, max((budget.tokens - weights.fixed - weights.parts["ledger"] - held) // 2 - _FRAMING, 0))
    landing = budget.landing - weights.fixed - ledger - _FRAMING - (room if budget.strategy != "window" else 0)
    keep = keep or budget.keep
    start, tokens, messages = len(units), 0, 0
    for unit in reversed(units):
        tokens, messages = tokens + weights.units.get(unit.id, 0), messages + len(unit.messages)
        outside = held if answering and unit.id > answering.id else 0
        needed = unit is units[-1] and bool(answering or unit.results)  # the model has yet to see it
        if not needed and not (keep.allows(tokens + growth, messages) and tokens + outside + growth <= landing):
            break
        start -= 1
    if 0 < start < len(units) - 1 and _is_answer(units[start]) and isinstance(units[start + 1].head, User):
        start += 1  # an answer is of little use without its question
    return _split(builder, view, start, room)


def split_all(builder: RequestBuilder, view: View) -> Split | None:
    """Keep only the input being answered, and no summary: the last way to make a request fit."""
    return _split(builder, view, len(view.units), 0)


def _split(builder: RequestBuilder, view: View, start: int, room: int) -> Split | None:
    units, weights, answering = list(view.units.values()), builder.weigh(view), view.open_input
    leaving = tuple(units[:start])
    gone = [unit for unit in leaving if unit.head is not answering]
    if not gone and (not view.summary or builder.meter.text(view.summary) <= room * 1.3):
        return None
    floor = view.compaction.boundary if view.compaction else 0
    if start < len(units):
        boundary = units[start].id
    else:
        boundary = max((message.id for unit in units for message in unit.messages), default=0) + 1
    return Split(leaving, max(boundary, floor), sum(weights.units.get(unit.id, 0) for unit in gone), room)


def _is_answer(unit: Unit) -> bool:
    return isinstance(unit.head, Assistant) and not unit.head.calls


def summarised(builder: RequestBuilder, view: View, split: Split, summary: Summary, focus: str = "") -> Compaction:
    cut = _cut(view, split, "provider" if summary.block else "summary", summary.quotes)
    missing = _lacking(view, split, cut, summary.text)
    lacking = tuple(detail for detail, weight in missing.items() if weight >= loss.WEIGHTY)
    text = summary.text
    if lacking and not summary.block:  # the provider's block must go back as it came
        # A short history must not come back whole through this list.
        room = min(split.room - builder.meter.text(text), int(split.room * _LOSS_SHARE), split.tokens // 10)
        named = next(
            (count for count in range(len(lacking), 0, -1) if builder.meter.text(_also(lacking[:count])) <= room), 0
        )
        text += _also(lacking[:named]) if named else ""
    length = len(text) if summary.block else 0
    return replace(cut, summary=text, block=summary.block, block_length=length, focus=focus, missing=tuple(missing))


def slid(builder: RequestBuilder, view: View, split: Split) -> Compaction:
    """No model call: the ledger and any earlier summary stay."""
    cut = _cut(view, split, "window", Quotes())
    fits = builder.meter.text(view.summary) <= split.room * 1.3
    summary = view.summary if fits else stubs.head_and_tail(view.summary, split.room, builder.meter.text)
    lacking = _lacking(view, split, cut, summary)
    if fits and view.block and view.compaction:
        cut = replace(cut, block=view.block, block_length=view.compaction.block_length)
    return replace(cut, summary=summary, missing=tuple(lacking))


def outlined(builder: RequestBuilder, view: View, split: Split) -> Compaction:
    """A slide that leaves the first words of the user's messages as a preview."""
    cut = slid(builder, view, split)
    lines = [
        f"{handle(unit.id)}: {one_line(unit.head.text, 70)}" for unit in split.leaving if isinstance(unit.head, User)
    ]
    room = min(split.room - builder.meter.text(cut.summary), split.tokens // 5) - 10
    outline = stubs.head_and_tail("\n".join(lines), room, builder.meter.text) if room > 10 else ""
    summary = f"{cut.summary}\n\nThe user's offloaded messages begin:\n{outline}".strip() if outline else cut.summary
    return replace(cut, strategy="offload", summary=summary)


def price_of(model: Model, split: Split) -> tuple[int, float | None]:
    """About how many requests a summary by this model would take, and what they would cost."""
    size = min(split.asked, model.limit // 6)
    requests = math.ceil(split.tokens / max(model.limit - reserve_for(model, model.limit) - size - 400, 100))
    each = Usage(split.tokens // max(requests, 1) + size + 300, size)
    return requests, requests * model.prices.cost(each) if model.prices else None


def plan_by_hand(builder: RequestBuilder, view: View, keep: Size | None = None) -> Split | None:
    """For a compaction that was asked for, which must free something however empty the window is."""
    kept = Threshold.of([keep], builder.budget.tokens) if keep else builder.budget.keep
    if not keep and kept.tokens is not None:
        kept = Threshold(min(kept.tokens, sum(builder.weigh(view).units.values()) // 4), kept.messages)
    return plan_split(builder, view, kept)


def bill(cut: Compaction, cost: float, prices: Prices, fixed: int, caching: bool) -> Bill:
    """With a cache, the tokens that go were cheap ones, and those that stay are paid for afresh once."""
    before, after = prices.at(cut.before), prices.at(cut.after)
    if caching:
        saving = cut.before * before.cache_read - cut.after * after.cache_read
        outlay = cost + max(cut.after - fixed, 0) * (max(after.cache_write, after.input) - after.cache_read)
    else:
        saving, outlay = cut.before * before.input - cut.after * after.input, cost
    return Bill(cost, max(saving, 0), math.ceil(outlay / saving) if saving > 0 else None)


def _cut(view: View, split: Split, strategy: Literal["summary", "provider", "window"], quotes: Quotes) -> Compaction:
    answering, previous = view.open_input, view.compaction
    gone = [unit for unit in view.units.values() if unit.id < split.boundary and unit.head is not answering]
    return Compaction(
        strategy=strategy,
        first=previous.boundary if previous else 0,
        boundary=split.boundary,
        count=sum(len(unit.messages) for unit in gone),
        kept_input=answering.id if answering and answering.id < split.boundary else None,
        previous=previous.id if previous else None,
        ledger=next_ledger(view, gone, quotes),
    )


def _lacking(view: View, split: Split, cut: Compaction, summary: str) -> dict[str, float]:
    originals = [(view.summary, 2.5)]
    for unit in [unit for unit in split.leaving if unit.id != cut.kept_input][-2000:]:
        for message in unit.messages:
            weight = 4.0 if isinstance(message, User) else 1.0 if isinstance(message, Result) else 1.5
            originals.append((whole_text(message), weight))
        if isinstance(unit.head, Assistant):
            originals += [(" ".join(map(str, (call.parsed() or {}).values())), 1.5) for call in unit.head.calls]
    ledger = cut.ledger
    kept = [summary, ledger.opening, ledger.notes, *ledger.rules, *ledger.files_read, *ledger.files_changed, *view.pins]
    return loss.missing(originals, "\n".join(kept))


def _also(lacking: tuple[str, ...]) -> str:
    return f"\n\n{_ALSO}{', '.join(lacking)}"
