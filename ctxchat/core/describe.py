"""Words a cut the same way for every front end and export."""

import math

from ctxchat.core.entry import Bill, Compaction, Cut, Shrink, handle
from ctxchat.core.gauge import CacheState
from ctxchat.core.text import dollars, duration, plural, short_count

_COMPACTED = {
    "summary": "compacted",
    "provider": "compacted by the provider",
    "window": "slid out of the window",
    "offload": "offloaded",
}
_SHRUNK = {"clear": ("tool result", "cleared"), "offload": ("item", "offloaded"), "shorten": ("old call", "shortened")}


def cut_line(cut: Cut) -> str:
    """Such as "38 messages compacted, 96.1k → 9.4k"."""
    if isinstance(cut, Compaction):
        what = f"{plural(cut.count, 'message')} {_COMPACTED[cut.strategy]}" if cut.count else "summary shortened"
    else:
        noun, verb = _SHRUNK[cut.action]
        what = f"{plural(len(cut.stubs), noun)} {verb}"
    return f"{what}, {short_count(cut.before)} → {short_count(cut.after)}"


def cut_details(cut: Cut) -> list[str]:
    if isinstance(cut, Shrink):
        items = [f"{handle(stub.entry)} ({short_count(stub.tokens)})" for stub in cut.stubs]
        more = f" and {len(items) - 12} more" if len(items) > 12 else ""
        return [f"Stored whole: {', '.join(items[:12])}{more}"]
    lines = [f"{cut.before / max(cut.after, 1):.1f}× smaller{_bill(cut.bill) if cut.bill else ''}"]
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


def _bill(bill: Bill) -> str:
    payback = "never pays back" if bill.payback is None else f"pays back after {plural(bill.payback, 'turn')}"
    return f", cost {dollars(bill.cost)}, saves {dollars(bill.saving)} a turn, {payback}"
