"""Words a cut the same way for every front end and export.

The engine has many kinds of cut, and the user learns five words for them all, which `FIVE_WORDS` explains. A word says
what the model is left with, and not how that came about.
"""

import math
from collections.abc import Sequence
from typing import assert_never

from ctxchat.core.entry import (
    Bill,
    Compaction,
    Cut,
    Drop,
    DropInserts,
    Edit,
    Notes,
    Pin,
    Restore,
    Rewrite,
    Shrink,
    Status,
    System,
    Unpin,
)
from ctxchat.core.gauge import CacheState, Taken
from ctxchat.core.handles import handle
from ctxchat.core.text import dollars, duration, one_line, plural, short_count

MOST_ITEMS = 12  # that a cut lists by name

FIVE_WORDS = {
    "summarised": "a summary stands in for older messages",
    "cleared": "a line and a handle stay; /open e12 reads it",
    "offloaded": "a preview of a long item stays",
    "dropped": "you took it out; only /restore brings it back",
    "recalled": "a passage came back for your message",
}

_COMPACTED = {
    "summary": "summarised",
    "provider": "summarised by the provider",
    "window": "cleared",  # the outline keeps a line with their handles
    "offload": "offloaded",
}
_SHRUNK = {
    "clear": ("tool result", "cleared"),
    "offload": ("item", "offloaded"),
    "shorten": ("tool input", "cleared"),
    "clear_images": ("image", "cleared"),
}
_TAKEN = {
    "clear": ("old tool result", "cleared"),
    "offload": ("long item", "offloaded"),
    "shorten": ("old tool input", "cleared"),
    "clear_images": ("image", "cleared"),
    "inserts": ("recalled passage", "cleared"),
    "summary": ("older message", "summarised"),
    "slide": ("older message", "cleared"),
}
_STATUS_WORDS: dict[Status, str] = {
    "live": "",
    "compacted": "summarised",
    "shortened": "input cleared",
    "image_cleared": "image cleared",
}


def status_word(status: Status) -> str:
    """Return the word for what became of a message or a cut, which is empty while it stands as it was."""
    return _STATUS_WORDS.get(status, status)


def cut_line(cut: Cut | DropInserts) -> str:
    """Return a line such as "38 messages summarised, 96.1k → 9.4k"."""
    if isinstance(cut, Compaction) and cut.is_brief:
        return f"{cut_name(cut)}, {short_count(cut.after)} in all"
    sizes = cut_sizes(cut)
    return f"{cut_name(cut)}, {sizes}" if sizes else cut_name(cut)


def cut_name(cut: Cut | DropInserts) -> str:
    match cut:
        case Compaction():
            return _compaction_name(cut)
        case Shrink():
            noun, verb = _SHRUNK[cut.action]
            return f"{plural(len(cut.stubs), noun)} {verb}"
        case Drop():
            return f"{plural(len(cut.entries), 'message')} dropped"
        case Restore():
            return f"{plural(len(cut.entries), 'message')} restored"
        case Rewrite():
            return "summary reworded" if cut.by_user else "summary written again"
        case DropInserts() if cut.passages:
            return f"{plural(cut.passages, 'recalled passage')} dropped"
        case DropInserts():
            return "recalled passages and notices cleared"
        case _:
            assert_never(cut)


def cut_sizes(cut: Cut | DropInserts) -> str:
    """Return the request's size before and after the cut, or nothing where that was not recorded."""
    if not (cut.before or cut.after):
        return ""
    return " → ".join(told_apart(cut.before, cut.after))


def told_apart(before: int, after: int) -> tuple[str, str]:
    """Write two counts in short, or in full where they would then look the same."""
    if short_count(before) == short_count(after):
        return f"{before:,}", f"{after:,}"
    return short_count(before), short_count(after)


def edit_line(edit: Edit) -> str:
    """Name any change that /undo can take back."""
    match edit:
        case Pin():
            return f"the pin “{one_line(edit.text, 60)}”"
        case Unpin():
            return f"the removal of “{one_line(edit.text, 60)}”"
        case Notes():
            return "your wording of the notes"
        case System():
            return "the change of the system prompt"
        case _:
            return cut_line(edit)


def takes_line(takes: Sequence[Taken], *, present: bool = False) -> str:
    """Return a clause such as "6 old tool results will be cleared", or with `present`, "… are cleared"."""
    clauses: list[str] = []
    for taken in takes:
        noun, verb = _TAKEN[taken.kind]
        what = plural(taken.count, noun) if taken.count else f"{noun}s"
        if clauses:
            clauses.append(f"{what} {verb}")
        elif present:
            clauses.append(f"{what} {'is' if taken.count == 1 else 'are'} {verb}")
        else:
            clauses.append(f"{what} will be {verb}")
    return " and ".join(clauses)


def cut_items(cut: Cut) -> list[str]:
    """Return a line for each thing that went, or came back."""
    match cut:
        case Shrink():
            lines = [f"{handle(stub.entry)} {stub.label} ({short_count(stub.tokens)})" for stub in cut.stubs]
            more = len(lines) - MOST_ITEMS
        case Drop() | Restore():
            lines = [f"{handle(item.entry)} {item.label}" for item in cut.items]
            more = 0
            if len(lines) == MOST_ITEMS:  # the entry names only the first few
                more = len([each for each in cut.entries if each > cut.items[-1].entry])
        case Compaction():
            own = [line for line in cut.outline if cut.count and line.last >= cut.first]
            lines = [f"{line.handles} {line.text}".rstrip() for line in own]
            more = len(lines) - MOST_ITEMS
        case Rewrite():
            return []
        case _:
            assert_never(cut)
    return [*lines[:MOST_ITEMS], f"and {more:,} more"] if more > 0 else lines


def cut_summary(cut: Cut) -> str:
    return cut.summary.text if isinstance(cut, Compaction | Rewrite) else ""


def cut_details(cut: Cut) -> list[str]:
    """Return the lines that a cut's row shows when it is unfolded."""
    if not isinstance(cut, Compaction) or cut.is_brief:
        return cut_items(cut)
    gain = f"{cut.before / max(cut.after, 1):.1f}× smaller"
    lines = [f"{gain}, {_bill_line(cut.bill)}" if cut.bill else gain, *cut_items(cut)]
    if cut.focus:
        lines.append(f"Focus: {cut.focus}")
    if cut.words and cut.words_room:
        lines.append(f"Your own words stay, in up to {short_count(cut.words_room)} tokens (/ledger)")
    if cut.missing:
        lacking = "Not in the summary" if cut.strategy in ("summary", "provider") else "Now out of view"
        lines.append(f"{lacking}: {', '.join(cut.missing)}")
    return lines


def cache_line(cache: CacheState) -> str:
    if not cache.tokens:
        return "cache cold"
    if not cache.seconds:
        return "cache warm"
    return f"cache warm for {duration(math.ceil(cache.seconds / 60) * 60)}"


def _compaction_name(cut: Compaction) -> str:
    if cut.is_brief:
        return "brief from the earlier session"
    if not cut.count:
        return "summary made shorter"
    messages = plural(cut.count, "message")
    if cut.in_place:
        messages += f" of {handle(cut.first)}..{handle(cut.boundary - 1)}"
    return f"{messages} {_COMPACTED[cut.strategy]}"


def _bill_line(bill: Bill) -> str:
    payback = "never pays back" if bill.payback is None else f"pays back after {plural(bill.payback, 'turn')}"
    return f"cost {dollars(bill.cost)}, saves {dollars(bill.saving)} a turn, {payback}"
