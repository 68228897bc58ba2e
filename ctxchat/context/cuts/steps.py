"""Names the next step before a request: send it, or which cut to make. The cheapest that is enough comes first."""

from dataclasses import dataclass, field
from typing import Literal

from ctxchat.context.budget import Budget, Threshold
from ctxchat.context.cache import PromptCache
from ctxchat.context.cuts import compact
from ctxchat.context.cuts.compact import Split
from ctxchat.context.cuts.forecast import pace
from ctxchat.context.cuts.paying import Pricing
from ctxchat.context.cuts.shrink import Shrinker
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.view import View
from ctxchat.context.warner import nearness
from ctxchat.core.entry import DropInserts, Shrink
from ctxchat.core.model import Model

_LEAD_TURNS = 6  # how long before the window is full a summary should be under way
_FEW_REQUESTS = 4
_MOST_COMPACTIONS = 2  # a summary that was prepared long ago may not be enough
_MOST_FORCED = 6

Stage = Literal["none", "writing", "written", "hooks", "ready"]
"""Of the summary in the background. One that is "written" still needs the user's hooks."""


@dataclass(frozen=True, slots=True)
class Situation:
    """All that bears on the next step, besides the view."""

    summariser: Model | None  # None where its settings are wrong, which a compaction will report
    cache: PromptCache = field(default_factory=PromptCache)
    time: float = 0.0
    on_prefix: bool = False  # a summary is asked for at the end of the chat's own request
    most_cost: float | None = None  # of a summary
    stage: Stage = "none"
    background: bool = False  # work may go on beside the chat
    exclusive: bool = False  # a summary would keep the chat's own server from answering
    failed_at: int = 0  # the request's size when a summary last failed
    # Since room was last made:
    failed: bool = False
    compactions: int = 0
    forced: int = 0


@dataclass(frozen=True, slots=True)
class Send:
    crowded: bool = False  # a compaction is due, but would free little


@dataclass(frozen=True, slots=True)
class Offload:
    """Results that have just come in."""

    plan: Shrink


@dataclass(frozen=True, slots=True)
class Lossless:
    plans: tuple[Shrink | DropInserts, ...]
    forced: bool = False


@dataclass(frozen=True, slots=True)
class Summarise:
    split: Split


@dataclass(frozen=True, slots=True)
class Slide:
    split: Split
    why: Literal["strategy", "no room", "too long", "failed", "forced"]


@dataclass(frozen=True, slots=True)
class StartSummary:
    split: Split


@dataclass(frozen=True, slots=True)
class StartHooks:
    pass


@dataclass(frozen=True, slots=True)
class TakeSummary:
    """The one from the background, waiting for it if need be."""


@dataclass(frozen=True, slots=True)
class TooBig:
    """No cut can make the request fit."""


Step = Send | Offload | Lossless | Summarise | Slide | StartSummary | StartHooks | TakeSummary | TooBig


def next_step(builder: RequestBuilder, view: View, now: Situation) -> Step:
    shrinker, full, due = Shrinker(builder, view), builder.spare(view) < 0, is_due(builder, view)
    if full and (plan := shrinker.arrivals()):
        return Offload(plan)
    if full and (plan := shrinker.oversize_input()):
        return Lossless((plan,))
    if (full or not view.held) and (plans := _lossless(shrinker, Pricing(builder, view, now.cache, now.time), now)):
        return Lossless(tuple(plans))
    if full and builder.spare(view.after(DropInserts())) >= 0 and not (due and now.stage == "ready"):
        return Lossless((DropInserts(),))
    step = _compaction(builder, view, now, full) if due and now.compactions < _MOST_COMPACTIONS else Send()
    if not isinstance(step, Send):
        return step
    if full:
        return _last_resort(builder, view, now)
    return _for_its_price(builder, view, now) or (None if now.exclusive else _look_ahead(builder, view, now)) or step


def idle_step(builder: RequestBuilder, view: View, now: Situation) -> Step | None:
    """Between turns: swap in a summary that is due, or begin the next one."""
    if view.held:  # the user has just taken a cut back, and may want a larger model
        return None
    if now.stage in ("written", "ready") and is_due(builder, view) and not _clearing_will_do(builder, view):
        return StartHooks() if now.stage == "written" else TakeSummary()
    return _look_ahead(builder, view, now)


def trigger_in_force(budget: Budget, view: View) -> Threshold:
    return Threshold(budget.tokens) if view.held or budget.strategy == "off" else budget.trigger


def is_due(builder: RequestBuilder, view: View) -> bool:
    """Whether a compaction is."""
    reached = trigger_in_force(builder.budget, view).reached(builder.weigh(view).tokens, view.count)
    return builder.budget.strategy != "off" and (reached or builder.spare(view) < 0)


def _lossless(shrinker: Shrinker, pricing: Pricing, now: Situation) -> list[Shrink | DropInserts]:
    builder, view, model = pricing.builder, pricing.view, pricing.builder.model
    if now.cache.exists(model) and now.cache.expired(model, now.time) and (plans := shrinker.while_cold()):
        return plans
    due = is_due(builder, view)
    if plans := shrinker.batch(eager=due):
        left = builder.weigh(view).tokens - shrinker.batch_frees(plans)
        # The summary would follow at once, and would find the cache broken.
        summarising = builder.budget.strategy == "summary" and now.on_prefix and not (now.failed or now.failed_at)
        futile = due and summarising and not now.compactions and builder.budget.trigger.reached(left, view.count)
        return [] if futile and builder.spare(view) >= 0 else plans
    paying = builder.budget.clear_trigger.pays and (plans := shrinker.everything())
    return plans if paying and pricing.batch_pays(plans) else []


def _for_its_price(builder: RequestBuilder, view: View, now: Situation) -> Step | None:
    """A compaction that is not due, but lowers the bill."""
    budget = builder.budget
    if not (budget.trigger.pays and now.summariser) or budget.strategy == "off" or view.held or now.compactions:
        return None
    if now.stage != "none":
        return StartHooks() if now.stage == "written" else TakeSummary() if now.stage == "ready" else None
    if now.failed or _resting(builder, view, now):
        return None
    split = Pricing(builder, view, now.cache, now.time).paying_split(now.summariser, on_prefix=now.on_prefix)
    if split is None or split.room < compact.SHORTEST_SUMMARY:
        return None
    if budget.strategy == "window":
        return Slide(split, "strategy")
    hidden = now.background and not now.exclusive and not now.cache.expired(builder.model, now.time)
    return StartSummary(split) if hidden else Summarise(split)


def _compaction(builder: RequestBuilder, view: View, now: Situation, full: bool) -> Step:
    may_wait = now.background and not full
    if may_wait and now.stage == "written":
        return StartHooks()
    if may_wait and (now.stage == "hooks" or (now.stage == "writing" and not now.exclusive)):
        return Send()
    if now.stage != "none":
        return TakeSummary()
    if (split := compact.plan_split(builder, view)) is None:
        return Send()
    budget, tokens, messages = (
        builder.budget,
        builder.weigh(view).tokens,
        trigger_in_force(builder.budget, view).messages,
    )
    # Without this, a request that is mostly system prompt would be compacted on every turn.
    if not (full or split.tokens >= tokens * 0.15 or (messages is not None and view.count >= messages)):
        return Send(crowded=True)
    if budget.strategy == "window":
        return Slide(split, "strategy")
    if split.room < compact.SHORTEST_SUMMARY:
        return Slide(split, "no room")
    long = split.tokens > _FEW_REQUESTS * budget.tokens
    if long and now.summariser and compact.price_of(now.summariser, split)[0] > _FEW_REQUESTS:
        return Slide(split, "too long")
    if now.failed and full:
        return Slide(split, "failed")
    if not full and (now.failed or _resting(builder, view, now)):
        return Send()
    return StartSummary(split) if may_wait and not now.exclusive else Summarise(split)


def _last_resort(builder: RequestBuilder, view: View, now: Situation) -> Step:
    budget = builder.budget
    if budget.strategy == "off" or now.forced >= _MOST_FORCED or builder.weigh(view).fixed > budget.tokens:
        return TooBig()
    if plan := Shrinker(builder, view).last_resort():
        return Lossless((plan,), forced=True)
    return Slide(split, "forced") if (split := compact.split_all(builder, view)) else TooBig()


def _resting(builder: RequestBuilder, view: View, now: Situation) -> bool:
    """A summary that failed is not tried again until the request has grown."""
    return now.failed_at > 0 and 0 <= builder.weigh(view).tokens - now.failed_at < builder.budget.tokens // 20


def _clearing_will_do(builder: RequestBuilder, view: View) -> bool:
    """Whether the next batch of clearing puts the compaction off for a good while."""
    shrinker = Shrinker(builder, view)
    freed, trigger = shrinker.batch_frees(shrinker.batch(eager=True)), trigger_in_force(builder.budget, view)
    return freed > 0 and nearness(trigger, builder.weigh(view).tokens - freed, view.count) < 0.8


def _look_ahead(builder: RequestBuilder, view: View, now: Situation) -> StartSummary | None:
    budget, tokens, trigger = builder.budget, builder.weigh(view).tokens, trigger_in_force(builder.budget, view)
    summarising = budget.strategy in ("summary", "provider")
    if not (now.background and summarising) or now.stage != "none" or _resting(builder, view, now):
        return None
    near = nearness(trigger, tokens, view.count)
    if near < 0.6 and tokens < budget.tokens * 0.6:
        return None
    # A server that does one thing at a time needs it by the trigger. Any other has until the window is full.
    deadline = (trigger.tokens or budget.tokens) if now.exclusive else budget.tokens
    if (near < 0.9 and tokens + _LEAD_TURNS * pace(builder, view) < deadline) or _clearing_will_do(builder, view):
        return None
    split = compact.plan_split(builder, view, growth=max((trigger.tokens or tokens) - tokens, 0))
    if split and split.room >= compact.SHORTEST_SUMMARY and tokens * 0.3 <= split.tokens <= budget.tokens:
        return StartSummary(split)
    return None
