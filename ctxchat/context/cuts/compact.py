"""Writes the entry of a compaction: what the model gets in place of the messages that leave.

That is a summary, the user's own words, the names of the files that were used, and an outline of what is hidden. A
slide is the same but for the summary, which stays as it was. `planner.py` says when a compaction is due, and
`agent/compaction/cutter.py` carries it out.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.context.cuts import loss, stubs
from ctxchat.context.cuts.records import bounded, joined, outline_lines, outline_of
from ctxchat.context.cuts.split import FRAMING, LOSS_SHARE, OVERSIZE, Split, spared_items
from ctxchat.context.cuts.stubs import Weigh
from ctxchat.context.cuts.words import carry, exchanges
from ctxchat.context.cuts.working_set import kept_before
from ctxchat.context.map import said_before, whole_size
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.view import MOST_PATHS, Unit, View, whole_text
from ctxchat.core.copies import FileUse, Ledger, Origin, Summary
from ctxchat.core.entry import Assistant, Compaction, Result, User

# The user's words get this share of the budget even where that keeps a compaction from landing, as in a small window.
# Less loses standing instructions there, and more brings the next compaction sooner.
_LEAST_WORDS = 0.18
_WEIGHED_UNITS = 2000  # the latest that leave, whose details a loss report looks at
_LONGEST_PATH = 200  # characters


class NewSummary(Struct, frozen=True):
    """Holds what a summariser has written for a split."""

    summary: Summary
    quotes: tuple[str, ...] = ()  # what it says that the user said
    cost: float | None = 0.0
    missing: tuple[str, ...] = ()  # the details that it lacks
    still_to_write: int = 0  # tokens, where it only stands in for a summary that is not written yet


def compaction(builder: RequestBuilder, view: View, split: Split, new: NewSummary | None, entry_id: int) -> Compaction:
    """Return the entry that makes this split. Without a new summary the window slides."""
    if new and split.in_place:
        return _in_place(builder, view, split, new, entry_id)
    answering = view.open_input
    kept_input = answering if answering and answering.id < split.boundary else None
    previous = view.compaction
    # A split may have been planned some turns ago, so what is in use is judged anew.
    kept = kept_before(view, spared_items(builder, view, split.spares), split.boundary)
    staying = {each.entry for each in kept}
    older = [unit for unit in view.units.values() if unit.id < split.boundary and unit.head is not answering]
    gone = [unit for unit in older if unit.id not in staying]
    # What stays is put on record with its neighbours now, and not when it leaves at last.
    newly_covered = [unit for unit in older if unit.id not in view.kept]
    messages = [message for unit in newly_covered for message in unit.messages]

    earlier_words = list(view.words)
    for unit in gone:
        if isinstance(unit.left_by, Compaction):
            earlier_words += unit.left_by.words
    said = [each for each in exchanges(messages) if each.user.text.strip() not in view.pins]
    # More are kept than are sent, so that one crowded moment does not lose them for good.
    words = carry(earlier_words, said, new.quotes if new else (), view.unpinned, builder.budget.words * 3 // 2)

    lines = outline_lines(builder.budget)
    topic = new.summary.records[-1].topic if new and new.summary.records else ""
    since = previous.boundary if previous else 0
    # The input being answered is among the messages that the record and its topic were written from.
    on_record = sorted([*messages, kept_input], key=lambda each: each.id) if messages and kept_input else messages
    outline = [*(previous.outline if previous else ()), *outline_of(on_record, topic, lines, since)]

    cut = Compaction(
        id=entry_id,
        strategy=_strategy(new),
        first=since,
        boundary=split.boundary,
        count=sum(len(unit.messages) for unit in newly_covered or gone),
        said=said_before(builder, view, split.boundary),
        kept_input=kept_input.id if kept_input else None,
        kept=kept,
        previous=previous.id if previous else None,
        summary=new.summary if new else _old_summary(view, split, builder.meter.text),
        ledger=next_ledger(view, newly_covered),
        outline=bounded(outline, lines),
        words=words,
        missing=new.missing if new else (),
    )
    landing = split.landing - (new.still_to_write if new else 0)
    return replace(cut, words_room=_room_for_words(builder, view, cut, landing))


def with_lost_details(view: View, split: Split, new: NewSummary, weigh: Weigh) -> NewSummary:
    """Append the weightiest names that the summary lacks, and list the details that are missing even then."""
    summary = new.summary
    missing = missing_details(view, split, summary)
    appended: list[str] = []
    if summary.records and not summary.block and not split.in_place:  # a provider's block must go back as it came
        # A short history must not come back whole through this list.
        room = min(split.room - weigh(summary.text), int(split.record * LOSS_SHARE * 1.5), split.tokens // 10)
        # A summariser is right to leave out a value that was superseded, and in a list it would look current.
        appended = [
            detail for detail, weight in missing.items() if weight >= loss.WEIGHTY and not loss.is_value(detail)
        ]
        while appended and weigh(_also(appended)) > room:
            appended.pop()
    if appended:
        *older, latest = summary.records
        summary = replace(summary, records=(*older, replace(latest, text=latest.text + _also(appended))))
    return replace(new, summary=summary, missing=tuple(detail for detail in missing if detail not in appended))


def missing_details(view: View, split: Split, summary: Summary) -> dict[str, float]:
    """Return the paths, names and numbers that leave the view and are not in the summary or the ledger."""
    originals = _weighed_texts([unit for unit in split.leaving if split.in_place or unit.head is not view.open_input])
    if split.in_place:
        return loss.missing(originals, summary.text)
    originals = [*((record.text, 2.5) for record in view.summary.records), *originals]
    ledger = next_ledger(view, split.leaving)
    paths = [file.path for file in (*ledger.files_read, *ledger.files_changed)]
    return loss.missing(originals, "\n".join([summary.text, ledger.notes, *paths, *view.pins]))


def next_ledger(view: View, leaving: Sequence[Unit]) -> Ledger:
    """Return the ledger as it is once these units have left the view."""
    return Ledger(
        files_read=_latest_uses([*view.ledger.files_read, *_file_uses(leaving, changed=False)]),
        files_changed=_latest_uses([*view.ledger.files_changed, *_file_uses(leaving, changed=True)]),
        files_reverted=view.reverted[-MOST_PATHS:],
        notes=view.notes,
    )


def _in_place(builder: RequestBuilder, view: View, split: Split, new: NewSummary, entry_id: int) -> Compaction:
    messages = split.messages
    words_room = min(builder.budget.words, split.tokens // 10)
    from_the_start = view.compaction is None and split.leaving[0].id == min(view.units)
    words = carry((), exchanges(messages), new.quotes, view.unpinned, words_room, from_the_start=from_the_start)
    carried = "\n".join(said.text for said in words)
    return Compaction(
        id=entry_id,
        strategy="summary",
        first=messages[0].id,
        boundary=split.boundary,
        count=len(messages),
        said=whole_size(builder, view, split.leaving),
        entries=tuple(message.id for message in messages),
        summary=new.summary,
        words=words,
        missing=tuple(detail for detail in new.missing if detail not in carried),
    )


def _strategy(new: NewSummary | None) -> Literal["summary", "provider", "window"]:
    if new is None:
        return "window"
    return "provider" if new.summary.block else "summary"


def _old_summary(view: View, split: Split, weigh: Weigh) -> Summary:
    """Return the summary that a slide keeps. If that no longer fits, only its start and end stay."""
    summary = view.summary
    if weigh(summary.text) <= split.room * OVERSIZE:
        return summary
    ends = stubs.head_and_tail(summary.text, split.room, weigh)
    return Summary((joined(summary.records, ends),)) if ends and summary.records else Summary()


def _room_for_words(builder: RequestBuilder, view: View, cut: Compaction, landing: int) -> int:
    """The user's words get the room that is left below the landing, but never half of what the cut frees."""
    before = builder.weigh(view)
    without_words = view.after(cut)
    rest = builder.weigh(without_words).tokens + FRAMING
    below_the_landing = max(landing - rest, min(landing, builder.budget.landing) * 2 * _LEAST_WORDS)
    in_the_window = builder.spare(without_words) - 2 * FRAMING
    half_of_the_gain = before.parts["words"] + (before.tokens - before.parts["words"] - rest) // 2
    room = min(below_the_landing, in_the_window, half_of_the_gain)
    return max(min(int(room / builder.meter.scale), builder.budget.words), 0)


def _file_uses(units: Sequence[Unit], *, changed: bool) -> list[FileUse]:
    """Return the files that these units' calls changed, or else those that they read."""
    uses = []
    for unit in units:
        paths = [result.file.path for result in unit.results if result.file and result.file.changed == changed]
        for path in paths:
            if path.isprintable() and len(path) <= _LONGEST_PATH:
                uses.append(FileUse(path, (Origin(unit.id, unit.id),)))
    return uses


def _latest_uses(uses: Sequence[FileUse]) -> tuple[FileUse, ...]:
    """Keep the latest use of each file, oldest first."""
    latest: dict[str, FileUse] = {}
    for use in uses:
        latest.pop(use.path, None)
        latest[use.path] = use
    return tuple(latest.values())[-MOST_PATHS:]


def _weighed_texts(units: Sequence[Unit]) -> list[tuple[str, float]]:
    """Return each text of these units, with how much it matters that its details are kept."""
    weights = {User: 4.0, Assistant: 1.5, Result: 1.0}
    originals = []
    for unit in units[-_WEIGHED_UNITS:]:
        originals += [(whole_text(message), weights[type(message)]) for message in unit.messages]
        if isinstance(unit.head, Assistant):
            values = [value for call in unit.head.calls for value in (call.parsed() or {}).values()]
            # A number among the arguments is an offset or a limit, which no later turn needs.
            texts = [value for value in values if isinstance(value, str) and not value.isdigit()]
            originals.append((" ".join(texts), weights[Assistant]))
    return originals


def _also(details: Sequence[str]) -> str:
    return f"\n\nAlso mentioned: {', '.join(details)}"
