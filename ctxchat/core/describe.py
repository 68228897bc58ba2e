"""Words a cut the same way for every front end and export."""

import math

from ctxchat.core.entry import Bill, Compaction, Cut, Drop, Fold, Item, PutBack, Rewrite, Shrink, Stretch, handle
from ctxchat.core.gauge import CacheState
from ctxchat.core.text import dollars, duration, plural, short_count

_COMPACTED = {
    "summary": "compacted",
    "provider": "compacted by the provider",
    "window": "slid out of the window",
    "offload": "offloaded",
}
_SHRUNK = {"clear": ("tool result", "cleared"), "offload": ("item", "offloaded"), "shorten": ("old call", "shortened")}


MOST_ITEMS = 12


def cut_line(cut: Cut) -> str:
    """Such as "38 messages compacted, 96.1k → 9.4k"."""
    match cut:
        case Compaction() if cut.is_brief:
            return f"brief from the earlier session, {short_count(cut.after)} in all"
        case Compaction():
            what = f"{plural(cut.count, 'message')} {_COMPACTED[cut.strategy]}" if cut.count else "summary shortened"
        case Shrink():
            noun, verb = _SHRUNK[cut.action]
            what = f"{plural(len(cut.stubs), noun)} {verb}"
        case Drop() | PutBack():
            what = f"{plural(len(cut.entries), 'message')} {'dropped' if isinstance(cut, Drop) else 'restored'}"
        case Fold():
            what = f"{plural(len(cut.entries), 'message')} of {_span(cut.stretch)} compacted"
        case Rewrite():
            what = "summary written again"
    before, after = short_count(cut.before), short_count(cut.after)
    return f"{what}, {before} → {after}" if before != after else f"{what}, {cut.before:,} → {cut.after:,}"


def cut_items(cut: Cut) -> list[str]:
    """What went, or came back: a line each."""
    match cut:
        case Shrink():
            named = (Item(stub.entry, f"{stub.label} ({short_count(stub.tokens)})".lstrip()) for stub in cut.stubs)
            lines, more = [f"{handle(each.entry)} {each.label}" for each in named], len(cut.stubs) - MOST_ITEMS
        case Drop() | PutBack():
            lines = [f"{handle(each.entry)} {each.label}" for each in cut.items]
            more = sum(each > cut.items[-1].entry for each in cut.entries) if len(cut.items) == MOST_ITEMS else 0
        case Compaction() if cut.count:
            own = [each for each in cut.outline if each.last >= cut.first]
            lines, more = [f"{_span(each)} {each.text}".rstrip() for each in own], len(own) - MOST_ITEMS
        case _:
            return []
    return lines[:MOST_ITEMS] + [f"and {more:,} more"] * (more > 0)


def cut_summary(cut: Cut) -> str:
    return cut.stretch.text if isinstance(cut, Fold) else cut.summary if isinstance(cut, Compaction | Rewrite) else ""


def cut_details(cut: Cut) -> list[str]:
    if isinstance(cut, Fold):
        return [f"Focus: {cut.focus}"] * bool(cut.focus) + [f"Not in the summary: {', '.join(cut.missing)}"] * bool(
            cut.missing
        )
    if not isinstance(cut, Compaction) or cut.is_brief:
        return cut_items(cut)
    lines = [f"{cut.before / max(cut.after, 1):.1f}× smaller{_bill(cut.bill) if cut.bill else ''}"]
    lines += cut_items(cut)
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
    return "cache warm" + (f" for {duration(math.ceil(cache.seconds / 60) * 60)}" if cache.seconds else "")


def _span(stretch: Stretch) -> str:
    return f"{handle(stretch.first)}..{handle(stretch.last)}"


def _bill(bill: Bill) -> str:
    payback = "never pays back" if bill.payback is None else f"pays back after {plural(bill.payback, 'turn')}"
    return f", cost {dollars(bill.cost)}, saves {dollars(bill.saving)} a turn, {payback}"
