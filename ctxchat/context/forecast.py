"""Runs the planner dry, to tell what sending would do.

`dry_run` asks the planner for one step after another, as the pipeline does before a request, but applies each cut to a
copy of the view. Only a summary that is not written yet has to be estimated. `Plan.next_cut` then supposes that the
request grows to each trigger in turn, and asks the planner again.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, assert_never

from msgspec import structs

from ctxchat.context.cuts.compact import NewSummary, compaction
from ctxchat.context.cuts.pace import Pace, pace_of, turns_until
from ctxchat.context.cuts.paying import expected_record_size
from ctxchat.context.cuts.planner import Situation, Stage, next_step
from ctxchat.context.cuts.records import stretch_of
from ctxchat.context.cuts.split import Split
from ctxchat.context.cuts.steps import (
    Attempts,
    Send,
    ShrinkItems,
    Slide,
    StartHooks,
    StartSummary,
    Summarise,
    TakeSummary,
    TooBig,
)
from ctxchat.context.view import View
from ctxchat.core.copies import Summary
from ctxchat.core.entry import Compaction, DropInserts, Shrink
from ctxchat.core.gauge import ComingCut, Taken

NOT_WRITTEN_YET = "(This part of the summary will be written when the message is sent.)"

PlannedCut = Shrink | DropInserts | Compaction


class Prepared(NamedTuple):
    """Describes the summary that is being written in the background."""

    split: Split
    written: NewSummary | None  # None until it is ready


class _Growth(NamedTuple):
    tokens: int
    messages: int = 0


@dataclass(frozen=True)
class Plan:
    """Holds the cuts that sending would make, and how things would stand after them."""

    after: Situation
    cuts: tuple[PlannedCut, ...] = ()
    unwritten: int = 0  # the estimated tokens of a summary that the view has only a placeholder for

    @property
    def view(self) -> View:
        return self.after.view

    @property
    def takes(self) -> tuple[Taken, ...]:
        return tuple(map(_taken_by, self.cuts))

    @cached_property
    def next_cut(self) -> ComingCut | None:
        """Return the first cut after these, if the conversation grows and nothing else changes."""
        stage: Stage = "none" if self.after.stage == "none" else "ready"
        now = replace(self.after, stage=stage, background=False, attempts=Attempts())
        last_input = now.view.open_input
        unfinished = last_input.id if last_input else math.inf  # the turn that begins here says nothing of the pace
        pace = pace_of(now.builder, now.view, before=unfinished)
        for growth in sorted(set(_growths_to_triggers(now, pace))):
            later = replace(now, more_tokens=growth.tokens + self.unwritten, more_messages=growth.messages)
            if takes := _takes_next(later, grown=any(growth)):
                turns = turns_until(now.builder, now.view, growth.tokens, before=unfinished)
                return ComingCut(takes, later.tokens, later.messages if growth.messages else None, turns)
        return None


def dry_run(now: Situation, next_id: int, prepared: Prepared | None = None) -> Plan:
    """`next_id` is the id that the first cut would get."""
    cuts: list[PlannedCut] = []
    unwritten = 0
    while True:
        step = next_step(now)
        entry_id = next_id + len(cuts)
        made: list[PlannedCut] = []
        match step:
            case Send() | TooBig():
                return Plan(now, tuple(cuts), unwritten)
            case StartSummary():
                prepared = Prepared(step.split, None)
                now = replace(now, stage="writing")
            case StartHooks():
                now = replace(now, stage="hooks")
            case ShrinkItems():
                made = [structs.replace(cut, id=number) for number, cut in enumerate(step.cuts, entry_id)]
            case Slide():
                made = [compaction(now.builder, now.view, step.split, None, entry_id)]
            case Summarise() | TakeSummary():
                source = Prepared(step.split, None) if isinstance(step, Summarise) else prepared
                assert source, "the planner takes only a summary that has been started"
                new = source.written or _placeholder(now, source.split)
                made = [compaction(now.builder, now.view, source.split, new, entry_id)]
                unwritten += new.still_to_write
                now = replace(now, stage="none")
            case _:
                assert_never(step)
        cuts += made
        now = replace(now, view=now.view.after(*made) if made else now.view, attempts=now.attempts.after(step))


def _placeholder(now: Situation, split: Split) -> NewSummary:
    """Stand in for the summary that would be written. Older records stay, as far as there is room beside the new."""
    weigh = now.builder.meter.text
    size = expected_record_size(split)
    records = list(now.view.summary.records)
    while records and weigh(Summary(tuple(records)).text) + size > split.asked:
        del records[0]
    if split.leaving:
        previous = now.view.compaction
        records.append(stretch_of(split.messages, NOT_WRITTEN_YET, since=previous.boundary if previous else 0))
    return NewSummary(Summary(tuple(records)), still_to_write=size)


def _growths_to_triggers(now: Situation, pace: Pace) -> Iterator[_Growth]:
    yield _Growth(0)
    yield _Growth(max(now.builder.spare(now.view) + 1, 0))
    for trigger in (now.budget.arguments_trigger, now.budget.clear_trigger, now.trigger):
        if trigger.tokens and trigger.tokens > now.tokens:
            yield _Growth(trigger.tokens - now.tokens)
        if trigger.messages and trigger.messages > now.messages:
            messages = trigger.messages - now.messages
            tokens_a_message = pace.tokens / pace.messages if pace.messages else 0
            yield _Growth(round(messages * tokens_a_message), messages)


def _takes_next(later: Situation, *, grown: bool) -> tuple[Taken, ...]:
    step = next_step(later)
    if isinstance(step, ShrinkItems):
        return tuple(map(_taken_by, step.cuts))
    # The messages that the growth is made of are not there yet, so the planner may find too little to compact.
    if not isinstance(step, Slide | Summarise | TakeSummary) and not (grown and later.compaction_due):
        return ()
    slides = later.budget.strategy == "window" or (isinstance(step, Slide) and step.why in ("no room", "too long"))
    return (Taken("slide" if slides else "summary"),)


def _taken_by(cut: PlannedCut) -> Taken:
    match cut:
        case Shrink():
            return Taken(cut.action, len(cut.stubs))
        case DropInserts():
            return Taken("inserts")
        case Compaction():
            return Taken("slide" if cut.strategy == "window" else "summary", cut.count)
        case _:
            assert_never(cut)
