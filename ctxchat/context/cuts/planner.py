"""Names the next step before a request: which cut to make, or that the request can be sent.

Every cut costs something. Offloading and clearing lose nothing that a handle cannot bring back, but they break the
provider's prompt cache. A compaction also loses detail, and its summary takes time and money. So the rules stand in the
order of their cost, and the first one that applies is the next step. Whoever carries it out then asks again, until the
answer is to send. The rules are pure functions of a `Situation`, so `context/forecast.py` can run the very same loop
dry, and tell the user what sending would do.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ctxchat.context.budget import SHARES, Budget, Threshold
from ctxchat.context.cache import PromptCache
from ctxchat.context.cuts.images import clear_excess
from ctxchat.context.cuts.pace import pace_of
from ctxchat.context.cuts.paying import Pricing, price_of_summary
from ctxchat.context.cuts.shrink import Shrinker
from ctxchat.context.cuts.split import SHORTEST_SUMMARY, Split, plan_split, split_all
from ctxchat.context.cuts.steps import (
    Attempts,
    Send,
    ShrinkItems,
    Slide,
    StartHooks,
    StartSummary,
    Step,
    Summarise,
    TakeSummary,
    TooBig,
)
from ctxchat.context.cuts.working_set import working_set
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.view import View
from ctxchat.core.entry import DropInserts, Shrink
from ctxchat.core.model import Model

_MOST_COMPACTIONS = 2  # for one request: a summary that was prepared long ago may not be enough
_MOST_FORCED = 6  # cuts of the last resort for one request
_FEW_REQUESTS = 4  # a past whose summary would take more is slid, so that nobody pays for that unasked
_WORTH_COMPACTING = 0.15  # of the request; else one that is mostly system prompt would be compacted on every turn
_WORTH_PREPARING = 0.3  # of the request, without what is in use
_LEAD_TURNS = 6  # how long before the window is full a summary should be under way
_EARLIEST_START = 0.6  # of the trigger, for a summary in the background
LATEST_START = 0.9
_PUT_OFF = 0.8  # of the trigger: clearing that gets below this puts the compaction off for a good while
_GROWTH_BEFORE_A_RETRY = 0.05  # of the budget, after a summary has failed


Stage = Literal["none", "writing", "written", "hooks", "ready"]
"""How far the summary in the background has come. One that is "written" still needs the user's hooks."""


@dataclass(frozen=True)
class Situation:
    """Holds all that bears on the next step."""

    builder: RequestBuilder
    view: View
    summariser: Model | None = None  # None where its settings are wrong, which a compaction will report
    cache: PromptCache = field(default_factory=PromptCache)
    time: float = 0.0
    on_prefix: bool = False  # a summary is asked for at the end of the chat's own request
    stage: Stage = "none"
    background: bool = False  # work may go on beside the chat
    exclusive: bool = False  # a summary would keep the chat's own server from answering
    failed_at: int = 0  # the request's size when a summary last failed
    attempts: Attempts = field(default_factory=Attempts)
    more_tokens: int = 0  # supposed to have been added to the view, for looking ahead
    more_messages: int = 0

    @property
    def budget(self) -> Budget:
        return self.builder.budget

    @property
    def tokens(self) -> int:
        return self.builder.weigh(self.view).tokens + self.more_tokens

    @property
    def messages(self) -> int:
        return self.view.count + self.more_messages

    @property
    def full(self) -> bool:
        """Return whether the request is too large to be sent."""
        return self.builder.spare(self.view) < self.more_tokens

    @property
    def trigger(self) -> Threshold:
        return trigger_in_force(self.builder, self.view)

    @property
    def compaction_due(self) -> bool:
        return self.budget.strategy != "off" and (self.full or self.trigger.reached(self.tokens, self.messages))

    @property
    def may_shrink(self) -> bool:
        return self.full or not self.view.cuts_paused

    @property
    def resting(self) -> bool:
        """Return whether a summary has failed lately. It is not tried again until the request has grown."""
        grown = self.tokens - self.failed_at
        return self.failed_at > 0 and 0 <= grown < int(self.budget.tokens * _GROWTH_BEFORE_A_RETRY)

    @property
    def pricing(self) -> Pricing:
        return Pricing(self.builder, self.view, self.cache, self.time)

    @cached_property
    def shrinker(self) -> Shrinker:
        return Shrinker(self.builder, self.view, self.tokens, self.messages)

    @cached_property
    def batch(self) -> list[Shrink | DropInserts]:
        """Return the clearing, offloading and shortening that the triggers call for."""
        return self.shrinker.batch(eager=self.compaction_due)

    @cached_property
    def split(self) -> Split | None:
        """Return where a compaction would fall."""
        return plan_split(self.builder, self.view, growth=self.more_tokens)


def trigger_in_force(builder: RequestBuilder, view: View) -> Threshold:
    """Return the size at which a compaction is due. While cuts are paused or off, that is a full window.

    No compaction frees the working set, so a large one raises the trigger.
    """
    budget = builder.budget
    if view.cuts_paused or budget.strategy == "off":
        return Threshold(budget.tokens)
    in_use = working_set(builder, view)
    trigger = budget.trigger
    if trigger.tokens is not None:
        highest = max(int(budget.tokens * (1 - SHARES.memory)), trigger.tokens)  # memories must still have room
        trigger = replace(trigger, tokens=min(trigger.tokens + in_use.over_the_trigger, highest))
    if trigger.messages is not None:
        messages_in_use = sum(len(view.units[key].messages) for key in in_use.units)
        trigger = replace(trigger, messages=trigger.messages + messages_in_use)
    return trigger


def clear_excess_images(now: Situation) -> Step | None:
    """The provider would refuse more images or bytes than it takes, whatever the settings say of other cuts."""
    cut = clear_excess(now.builder, now.view)
    return ShrinkItems((cut,)) if cut else None


def offload_new_results(now: Situation) -> Step | None:
    """A result that is too large to send gives way to a preview."""
    if now.full and (cut := now.shrinker.arrivals()):
        return ShrinkItems((cut,), "new results")
    return None


def offload_long_input(now: Situation) -> Step | None:
    """The user's message gives way to a preview only if no compaction could make room for it."""
    if now.full and (cut := now.shrinker.oversize_input()):
        return ShrinkItems((cut,))
    return None


def offload_documents_without_room(now: Situation) -> Step | None:
    """A document in use that no compaction could spare is offloaded. Its handle stays, and its passages come back."""
    if now.compaction_due and (cut := now.shrinker.documents_without_room()):
        return ShrinkItems((cut,))
    return None


def shrink_while_cold(now: Situation) -> Step | None:
    """Once the provider's cache has expired there is nothing to lose, so old items go early."""
    model = now.builder.model
    cold = now.cache.exists(model) and now.cache.expired(model, now.time)
    if now.may_shrink and cold and (cuts := now.shrinker.while_cold()):
        return ShrinkItems(tuple(cuts))
    return None


def shrink_at_triggers(now: Situation) -> Step | None:
    """Old results, pastes and arguments go in one batch, unless a summary would have to follow soon."""
    if now.may_shrink and now.batch and not (_summary_would_follow(now) or _prepared_summary_is_next(now)):
        return ShrinkItems(tuple(now.batch))
    return None


def shrink_for_its_price(now: Situation) -> Step | None:
    """With the trigger "pays", old items go as soon as that is expected to lower the bill."""
    if not (now.may_shrink and now.budget.clear_trigger.pays) or now.batch:
        return None
    cuts = now.shrinker.everything()
    if not cuts or not now.pricing.batch_pays(cuts) or _paying_summary_would_follow(now, cuts):
        return None
    return ShrinkItems(tuple(cuts))


def drop_inserts_to_fit(now: Situation) -> Step | None:
    """Where our own notes are all that keeps the request from fitting, nobody should wait for a summary."""
    if not now.full or (now.compaction_due and now.stage == "ready"):
        return None
    needed = now.more_tokens
    # A large working set keeps the window nearly full for long, and the user's memories must not be missing so long.
    has_memories = any(insert.topic == "memory" for insert in now.view.inserts.values())
    if has_memories and working_set(now.builder, now.view).over_the_trigger:
        needed += int(now.budget.tokens * SHARES.memory)
    fits_without = now.builder.spare(now.view.after(DropInserts())) >= needed
    return ShrinkItems((DropInserts(),)) if fits_without else None


def take_prepared_summary(now: Situation) -> Step | None:
    """A compaction that is due uses the summary from the background. The request waits for it only if it must."""
    if not _may_compact(now) or now.stage == "none":
        return None
    if now.background and not now.full:
        if now.stage == "written":
            return StartHooks()
        if now.stage == "hooks" or (now.stage == "writing" and not now.exclusive):
            return None
    return TakeSummary()


def compact_at_trigger(now: Situation) -> Step | None:
    """With no summary under way, the older messages are summarised now, or slid out where none can be had."""
    if not _may_compact(now) or now.stage != "none" or now.split is None or _frees_too_little(now):
        return None
    split = now.split
    if now.budget.strategy == "window":
        return Slide(split, "strategy")
    if split.room < SHORTEST_SUMMARY:
        return Slide(split, "no room")
    if _takes_many_requests(now, split):
        return Slide(split, "too long")
    if now.full:
        return Slide(split, "failed") if now.attempts.summary_failed else Summarise(split)
    if now.attempts.summary_failed or now.resting:
        return None
    return StartSummary(split) if now.background and not now.exclusive else Summarise(split)


def last_resort(now: Situation) -> Step | None:
    """A request that still does not fit loses its largest items, and then all but the user's latest message."""
    if not now.full:
        return None
    no_room_at_all = now.builder.weigh(now.view).fixed > now.budget.tokens
    if now.budget.strategy == "off" or now.attempts.forced >= _MOST_FORCED or no_room_at_all:
        return TooBig()
    if cut := now.shrinker.last_resort():
        return ShrinkItems((cut,), "forced")
    split = split_all(now.builder, now.view)
    return Slide(split, "forced") if split else TooBig()


def compact_for_its_price(now: Situation) -> Step | None:
    """With the trigger "pays", a compaction that is not due is made if it is expected to lower the bill."""
    budget = now.budget
    if not budget.trigger.pays or budget.strategy == "off" or now.view.cuts_paused or now.attempts.compactions:
        return None
    if now.summariser is None or now.stage in ("writing", "hooks"):
        return None
    if now.stage != "none":
        return _finish_prepared_summary(now)
    if now.attempts.summary_failed or now.resting:
        return None
    split = now.pricing.paying_split(now.summariser, on_prefix=now.on_prefix)
    if split is None or split.room < SHORTEST_SUMMARY:
        return None
    if budget.strategy == "window":
        return Slide(split, "strategy")
    cache_is_warm = not now.cache.expired(now.builder.model, now.time)
    return StartSummary(split) if now.background and not now.exclusive and cache_is_warm else Summarise(split)


def summarise_ahead(now: Situation) -> Step | None:
    """The next summary is begun early, so that nobody waits for it. A server that is busy with the chat is spared."""
    return None if now.exclusive else _summary_to_prepare(now)


def send_though_crowded(now: Situation) -> Step | None:
    """A compaction that would free little is left out, and the user is told what takes the room."""
    if _may_compact(now) and now.stage == "none" and _frees_too_little(now):
        return Send(crowded=True)
    return None


RULES: tuple[Callable[[Situation], Step | None], ...] = (
    clear_excess_images,
    offload_new_results,
    offload_long_input,
    offload_documents_without_room,
    shrink_while_cold,
    shrink_at_triggers,
    shrink_for_its_price,
    drop_inserts_to_fit,
    take_prepared_summary,
    compact_at_trigger,
    last_resort,
    compact_for_its_price,
    summarise_ahead,
    send_though_crowded,
)


def next_step(now: Situation) -> Step:
    """Return the first step that a rule calls for, or `Send` when the request is ready."""
    for rule in RULES:
        if step := rule(now):
            return step
    return Send()


def idle_step(now: Situation) -> Step | None:
    """Return what can be done between turns: take a summary that is due, or begin the next one."""
    if now.view.cuts_paused:  # the user has just taken a cut back, and may want a larger model
        return None
    if now.stage in ("written", "ready") and now.compaction_due and not _clearing_will_do(now):
        return _finish_prepared_summary(now)
    return _summary_to_prepare(now)


def _may_compact(now: Situation) -> bool:
    return now.compaction_due and now.attempts.compactions < _MOST_COMPACTIONS


def _finish_prepared_summary(now: Situation) -> Step:
    return StartHooks() if now.stage == "written" else TakeSummary()


def _frees_too_little(now: Situation) -> bool:
    too_many_messages = now.trigger.messages is not None and now.messages >= now.trigger.messages
    if now.split is None or now.full or too_many_messages:
        return False
    return now.split.tokens < now.tokens * _WORTH_COMPACTING


def _takes_many_requests(now: Situation, split: Split) -> bool:
    if now.summariser is None or split.tokens <= _FEW_REQUESTS * now.budget.tokens:
        return False
    return price_of_summary(now.summariser, split).requests > _FEW_REQUESTS


def _summary_would_follow(now: Situation) -> bool:
    """Return whether the batch would only break the cache that a summary is about to be read from."""
    if now.full or not now.compaction_due or now.attempts.compactions:
        return False
    if now.budget.strategy != "summary" or not now.on_prefix or now.attempts.summary_failed or now.failed_at:
        return False
    left = now.tokens - now.shrinker.batch_frees(now.batch)
    return now.trigger.reached(left, now.messages)


def _paying_summary_would_follow(now: Situation, cuts: list[Shrink | DropInserts]) -> bool:
    """Return whether a compaction for its price is coming with these cuts or without, so they would be in vain."""
    if now.full or not now.budget.trigger.pays:
        return False
    if now.stage != "none":
        return True
    return all(compact_for_its_price(each) for each in (now, replace(now, view=now.view.after(*cuts))))


def _prepared_summary_is_next(now: Situation) -> bool:
    """Return whether the batch would break the cache only to make a finished summary wait for a few more turns."""
    is_finished = now.stage not in ("none", "writing")
    return is_finished and not now.attempts.compactions and not _puts_compaction_off(now, now.batch)


def _clearing_will_do(now: Situation) -> bool:
    return _puts_compaction_off(now, now.shrinker.batch(eager=True))


def _puts_compaction_off(now: Situation, batch: list[Shrink | DropInserts]) -> bool:
    freed = now.shrinker.batch_frees(batch)
    return freed > 0 and now.trigger.nearness(now.tokens - freed, now.messages) < _PUT_OFF


def _summary_to_prepare(now: Situation) -> StartSummary | None:
    summarising = now.budget.strategy in ("summary", "provider")
    if not (now.background and summarising) or now.stage != "none" or now.resting:
        return None
    if not _compaction_is_near(now) or _clearing_will_do(now):
        return None
    until_the_trigger = max((now.trigger.tokens or now.tokens) - now.tokens, 0)
    split = plan_split(now.builder, now.view, growth=until_the_trigger)
    worthwhile = (now.tokens - working_set(now.builder, now.view).tokens) * _WORTH_PREPARING
    if split and split.room >= SHORTEST_SUMMARY and worthwhile <= split.tokens <= now.budget.tokens:
        return StartSummary(split)
    return None


def _compaction_is_near(now: Situation) -> bool:
    nearness = now.trigger.nearness(now.tokens, now.messages)
    if nearness >= LATEST_START:
        return True
    if nearness < _EARLIEST_START and now.tokens < now.budget.tokens * _EARLIEST_START:
        return False
    # A server that does one thing at a time needs the summary by the trigger. Any other has until the window is full.
    deadline = (now.trigger.tokens if now.exclusive else None) or now.budget.tokens
    return now.tokens + _LEAD_TURNS * pace_of(now.builder, now.view).tokens >= deadline
