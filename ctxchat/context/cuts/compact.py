"""Plans a compaction: which units leave the view, and the entry that says so."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.context.budget import Threshold, reserve_for
from ctxchat.context.cuts import loss, stubs
from ctxchat.context.cuts.ledger import next_ledger
from ctxchat.context.cuts.records import bounded, outline_lines, outline_of, records_of, summary_text
from ctxchat.context.cuts.words import carry
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.view import Unit, View, whole_text
from ctxchat.core.entry import Assistant, Bill, Compaction, Message, Result, Stretch, User
from ctxchat.core.message import Signed
from ctxchat.core.model import Model, Prices, Usage
from ctxchat.core.size import Size

SHORTEST_SUMMARY = 40
_SHORT_RECORD, _LONGEST_RECORD = 300, 4000
_FRAMING = 45  # tokens around the summary, or around the user's words
_LEAST_WORDS = 0.15  # of the budget, even where that keeps a compaction from landing
_ALSO = "Also mentioned: "
_LOSS_SHARE = 0.15  # of the summary's room


@dataclasses.dataclass(frozen=True, slots=True)
class Split:
    """Where a compaction would fall."""

    leaving: tuple[Unit, ...]  # with the input being answered, where that comes before the boundary
    boundary: int
    tokens: int  # of what really leaves
    room: int  # for the summary
    landing: int  # the most that it should leave

    @property
    def asked(self) -> int:
        """The room for the summariser's own words."""
        return int(self.room * (1 - _LOSS_SHARE))

    @property
    def record(self) -> int:
        """For one stretch. Several fit, so that each is written once and stays as it is."""
        return min(max(self.asked // 3, min(self.asked, _SHORT_RECORD)), _LONGEST_RECORD)


class Summary(Struct, frozen=True):
    text: str
    quotes: tuple[str, ...] = ()  # what the summariser says the user said
    block: Signed | None = None
    cost: float | None = 0.0
    records: tuple[Stretch, ...] = ()  # that the text is made of, if it is
    goal: str = ""
    topic: str = ""


def plan_split(
    builder: RequestBuilder, view: View, keep: Threshold | None = None, growth: int = 0, most: int | None = None
) -> Split | None:
    """Keep the latest units, within `keep` and the landing. `growth` will be added before the cut is made.

    `most` is a lower landing than the budget's.
    """
    budget, weights, answering = builder.budget, builder.weigh(view), view.open_input
    units = list(view.units.values())
    held = weights.units.get(answering.id, 0) if answering else 0
    ledger = max(weights.parts["ledger"], min(budget.ledger, weights.parts["ledger"] + 100))
    most = min(most or budget.landing, budget.landing)
    free = max((budget.tokens - weights.fixed - weights.parts["ledger"] - held) // 2 - _FRAMING, 0)
    room = min(budget.summary_within(most), free)
    landing = most - weights.fixed - ledger - _FRAMING - (room if budget.strategy != "window" else 0)
    said = weights.parts["words"] + sum(weights.units.get(unit.id, 0) for unit in units if isinstance(unit.head, User))
    keep = keep or budget.keep
    if not keep.chosen:
        landing -= min(budget.words, said, max(landing, 0) * 2 // 3)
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
    return _split(builder, view, start, room, most)


def split_all(builder: RequestBuilder, view: View) -> Split | None:
    """Keep only the input being answered, and no summary: the last way to make a request fit."""
    return _split(builder, view, len(view.units), 0, builder.budget.landing)


def _split(builder: RequestBuilder, view: View, start: int, room: int, landing: int) -> Split | None:
    units, weights, answering = list(view.units.values()), builder.weigh(view), view.open_input
    leaving = tuple(units[:start])
    gone = [unit for unit in leaving if unit.head is not answering]
    if not gone and (not view.summary or builder.meter.text(view.summary) <= room * 1.3):
        return None
    floor = view.compaction.boundary if view.compaction else 0
    if start < len(units):
        boundary = units[start].id
    else:
        boundary = max((entry for unit in units for entry in unit.entries), default=0) + 1
    return Split(leaving, max(boundary, floor), sum(weights.units.get(unit.id, 0) for unit in gone), room, landing)


def _is_answer(unit: Unit) -> bool:
    return isinstance(unit.head, Assistant) and not unit.head.calls


def summarised(builder: RequestBuilder, view: View, split: Split, summary: Summary, focus: str = "") -> Compaction:
    cut, weigh = _cut(builder, view, split, "provider" if summary.block else "summary", summary), builder.meter.text
    missing = _lacking(view, split, cut, summary.text)
    lacking = tuple(detail for detail, weight in missing.items() if weight >= loss.WEIGHTY)
    text, records = summary.text, summary.records
    if lacking and not summary.block:  # the provider's block must go back as it came
        # A short history must not come back whole through this list.
        room = min(split.room - weigh(text), int(split.record * _LOSS_SHARE * 1.5), split.tokens // 10)
        named = next((count for count in range(len(lacking), 0, -1) if weigh(_also(lacking[:count])) <= room), 0)
        if named and records:
            records = (*records[:-1], replace(records[-1], text=records[-1].text + _also(lacking[:named])))
            text = summary_text(records, summary.goal)
        elif named:
            text += _also(lacking[:named])
    cut = replace(cut, summary=text, records=records, focus=focus, missing=tuple(missing))
    return replace(cut, block=summary.block, block_length=len(text)) if summary.block else cut


def slid(builder: RequestBuilder, view: View, split: Split) -> Compaction:
    """No model call: the ledger and any earlier summary stay."""
    cut = _cut(builder, view, split, "window", Summary(""))
    if builder.meter.text(view.summary) > split.room * 1.3:
        cut = replace(cut, summary=stubs.head_and_tail(view.summary, split.room, builder.meter.text))
    else:
        length = view.compaction.block_length if view.block and view.compaction else 0
        cut = replace(cut, summary=view.summary, records=tuple(records_of(view)), block=view.block, block_length=length)
    return replace(cut, missing=tuple(_lacking(view, split, cut, cut.summary)))


def with_words(builder: RequestBuilder, view: View, cut: Compaction, landing: int) -> Compaction:
    """The user's words get the room that is left below the landing, but never half of what the cut frees."""
    budget, weights = builder.budget, builder.weigh(view)
    bare = view.after(replace(cut, words_room=0))
    rest, scale = builder.weigh(bare).tokens + _FRAMING, builder.meter.scale
    room = min(max(landing - rest, landing * 2 * _LEAST_WORDS), builder.spare(bare) - 2 * _FRAMING)
    room = min(room, weights.parts["words"] + (weights.tokens - weights.parts["words"] - rest) // 2)
    return replace(cut, words_room=max(min(int(room / scale), budget.words), 0))


def price_of(model: Model, split: Split) -> tuple[int, float | None]:
    """About how many requests a summary by this model would take, and what they would cost."""
    size = min(split.record, model.limit // 6)
    requests = math.ceil(split.tokens / max(model.limit - reserve_for(model, model.limit) - size - 400, 100))
    each = Usage(split.tokens // max(requests, 1) + size + 300, size)
    return requests, requests * model.prices.cost(each) if model.prices else None


def plan_by_hand(builder: RequestBuilder, view: View, keep: Size | None = None) -> Split | None:
    """For a compaction that was asked for, which must free something however empty the window is."""
    kept = builder.budget.keep
    if keep:
        kept = dataclasses.replace(Threshold.of([keep], builder.budget.tokens), chosen=True)
    elif kept.tokens is not None:
        kept = dataclasses.replace(kept, tokens=min(kept.tokens, sum(builder.weigh(view).units.values()) // 4))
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


def _cut(
    builder: RequestBuilder,
    view: View,
    split: Split,
    strategy: Literal["summary", "provider", "window"],
    summary: Summary,
) -> Compaction:
    answering, previous, lines = view.open_input, view.compaction, outline_lines(builder.budget)
    gone = [unit for unit in view.units.values() if unit.id < split.boundary and unit.head is not answering]
    messages = [message for unit in gone for message in unit.messages]
    said = [(user, answer) for user, answer in exchanges(messages) if user.text.strip() not in view.pins]
    # More are kept than are sent, so that one crowded moment does not lose them for good.
    before = [*view.words, *(each for unit in gone if unit.fold for each in unit.fold.words)]
    words = carry(before, said, summary.quotes, view.unpinned, builder.budget.words * 3 // 2)
    outline = [*(previous.outline if previous else ()), *outline_of(messages, summary.topic, lines)]
    return Compaction(
        strategy=strategy,
        first=previous.boundary if previous else 0,
        boundary=split.boundary,
        count=len(messages),
        kept_input=answering.id if answering and answering.id < split.boundary else None,
        previous=previous.id if previous else None,
        ledger=next_ledger(view, gone),
        outline=bounded(outline, lines),
        words=words,
    )


def exchanges(messages: Sequence[Message]) -> list[tuple[User, int]]:
    """Each message of the user's, with the size of all that answered it."""
    found: list[tuple[User, int]] = []
    for message in messages:
        if isinstance(message, User):
            found.append((message, 0))
        elif found:
            found[-1] = found[-1][0], found[-1][1] + len(message.text[:1000].encode())
    return found


def weighed_texts(units: Sequence[Unit]) -> list[tuple[str, float]]:
    """With how much it matters that a detail of each is kept."""
    originals = []
    for unit in units[-2000:]:
        for message in unit.messages:
            weight = 4.0 if isinstance(message, User) else 1.0 if isinstance(message, Result) else 1.5
            originals.append((whole_text(message), weight))
        if isinstance(unit.head, Assistant):
            # A number among the arguments is an offset or a limit, which no later turn needs.
            given = [
                each for call in unit.head.calls for each in (call.parsed() or {}).values() if isinstance(each, str)
            ]
            originals.append((" ".join(each for each in given if not each.isdigit()), 1.5))
    return originals


def _lacking(view: View, split: Split, cut: Compaction, summary: str) -> dict[str, float]:
    originals = [(record.text, 2.5) for record in records_of(view)]
    originals += weighed_texts([unit for unit in split.leaving if unit.id != cut.kept_input])
    ledger = cut.ledger
    kept = [summary, ledger.opening, ledger.notes, *ledger.rules, *ledger.files_read, *ledger.files_changed, *view.pins]
    return loss.missing(originals, "\n".join(kept))


def _also(lacking: tuple[str, ...]) -> str:
    return f"\n\n{_ALSO}{', '.join(lacking)}"
