"""Judges whether a cut lowers the bill.

A cut costs its summary and the cache that it breaks, and saves a little on each later request. How many follow is
unknown. Expecting half as many as have been made since the last such cut gives the cheapest rhythm for a request that
grows steadily.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from ctxchat.context.budget import reserve_for
from ctxchat.context.cache import PromptCache, expected_usage
from ctxchat.context.cuts.split import Split, plan_split
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.view import View
from ctxchat.core.entry import Assistant, Bill, Compaction, DropInserts, Shrink, User
from ctxchat.core.model import Model, Prices, Usage

# A compaction made for its price leaves this share of what it can shrink. Less saves more, and hides more.
_LEFT = 0.35
_SUMMARY = 0.05  # A summary is expected to take this share of what it replaces.
_LEAST_EXPECTED = 150  # It is expected to take at least so many tokens.
_SUMMARY_PROMPT = 300  # The instructions to a summariser take about so many tokens.
_MARGIN = 100  # So many more are taken to stay free in each of its requests, and no fewer to be quoted.


class Pricing(Struct, frozen=True):
    """Prices the next request, with a cut and without."""

    builder: RequestBuilder
    view: View
    cache: PromptCache
    time: float

    def next_cost(self, view: View | None = None) -> float:
        builder = self.builder
        view = view or self.view
        held = self.cache.held(builder.pieces(view), builder.model, builder.meter, self.time)
        return _cost(builder.model, builder.weigh(view).tokens, held)

    def after_compaction(self, split: Split) -> tuple[int, float]:
        """Estimate the size and the cost of the next request after this compaction."""
        builder = self.builder
        weights = builder.weigh(self.view)
        said = sum(weights.units.get(unit.id, 0) for unit in split.leaving if isinstance(unit.head, User))
        words = min(said, max(builder.budget.words - weights.parts["words"], 0), split.tokens // 2)
        tokens = weights.tokens - split.tokens + _summary_size(builder, split) + words
        tokens = min(tokens, max(split.landing, weights.tokens - split.tokens))
        warm = self.cache.held(builder.pieces(self.view), builder.model, builder.meter, self.time)
        return tokens, _cost(builder.model, tokens, min(weights.fixed, warm))

    def summary_cost(self, split: Split, summariser: Model, *, on_prefix: bool) -> float | None:
        model = self.builder.model
        size = _summary_size(self.builder, split)
        if not size:
            return 0
        if on_prefix and model.prices and self.cache.keys and not self.cache.expired(model, self.time):
            return self.next_cost() + size * model.prices.output
        return price_of_summary(summariser, split).cost

    def paying_split(self, summariser: Model, *, on_prefix: bool) -> Split | None:
        """Return the compaction that is expected to save more than its summary costs, if there is one."""
        builder = self.builder
        view = self.view
        weights = builder.weigh(view)
        most = weights.fixed + int((weights.tokens - weights.fixed) * _LEFT)
        if not builder.model.prices or (split := plan_split(builder, view, most=most)) is None:
            return None
        outlay = self.summary_cost(split, summariser, on_prefix=on_prefix)
        saving = self._saving(*self.after_compaction(split), since=view.compaction.id if view.compaction else 0)
        return split if outlay is not None and saving > outlay else None

    def batch_pays(self, plans: Sequence[Shrink | DropInserts]) -> bool:
        after = self.view.after(*plans)
        return self._saving(self.builder.weigh(after).tokens, self.next_cost(after), since=self.view.last_cut) > 0

    def _saving(self, tokens: int, cost: float, since: int) -> float:
        """Return what a cut to this size and cost saves on the next request and on those expected after it."""
        model = self.builder.model
        before = self.builder.weigh(self.view).tokens
        replies = [unit for unit in self.view.units.values() if unit.id > since and isinstance(unit.head, Assistant)]
        on_each_later = _cost(model, before, before) - _cost(model, tokens, tokens)
        return self.next_cost() - cost + len(replies) / 2 * on_each_later


class SummaryPrice(NamedTuple):
    requests: int
    cost: float | None


def price_of_summary(model: Model, split: Split) -> SummaryPrice:
    """Estimate how many requests a summary by this model would take, and what they would cost."""
    size = min(split.record, model.limit // 6)
    quoted_in_one = max(model.limit - reserve_for(model, model.limit) - size - _SUMMARY_PROMPT - _MARGIN, _MARGIN)
    requests = math.ceil(split.tokens / quoted_in_one)
    each = Usage(split.tokens // max(requests, 1) + size + _SUMMARY_PROMPT, size)
    return SummaryPrice(requests, requests * model.prices.cost(each) if model.prices else None)


def expected_record_size(split: Split) -> int:
    return min(split.record, max(int(split.tokens * _SUMMARY), _LEAST_EXPECTED))


def bill(cut: Compaction, cost: float, prices: Prices, fixed: int, *, caching: bool) -> Bill:
    """With a cache, the tokens that go were cheap ones, and those that stay are paid for afresh once."""
    before = prices.at(cut.before)
    after = prices.at(cut.after)
    if caching:
        saving = cut.before * before.cache_read - cut.after * after.cache_read
        outlay = cost + max(cut.after - fixed, 0) * (max(after.cache_write, after.input) - after.cache_read)
    else:
        saving = cut.before * before.input - cut.after * after.input
        outlay = cost
    return Bill(cost, max(saving, 0), math.ceil(outlay / saving) if saving > 0 else None)


def missed_saving(model: Model, requests: Sequence[Usage], fixed: int) -> float:
    """Estimate what compacting whenever it paid would have saved, from the sizes of a session's requests alone."""
    prices = model.prices
    if prices is None:
        return 0
    saved = 0.0
    size = 0  # that the request would have had
    last_input = 0
    count = 0  # of the requests since the last compaction
    for usage in requests:
        held = size if 2 * usage.cached >= last_input else 0
        size = min(size + max(usage.input - last_input, 0), usage.input)
        last_input = usage.input
        cost = _cost(model, size, held)
        after = fixed + int(max(size - fixed, 0) * _LEFT)
        with_cut = cost + int((size - after) * _SUMMARY) * prices.output + _cost(model, after, min(fixed, held))
        if cost + count / 2 * (_cost(model, size, size) - _cost(model, after, after)) > with_cut:
            size = after
            cost = with_cut
            count = 0
        count += 1
        saved += prices.cost(Usage(usage.input, 0, usage.cached, usage.cache_written)) - cost
    return max(saved, 0)


def _summary_size(builder: RequestBuilder, split: Split) -> int:
    return 0 if builder.budget.strategy == "window" else expected_record_size(split)


def _cost(model: Model, tokens: int, held: int) -> float:
    return model.prices.cost(expected_usage(model, tokens, held)) if model.prices else 0
