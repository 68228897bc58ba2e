"""The ledger: what stays in every request word for word, whatever a summary says."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ctxchat.context.notes import note, quote
from ctxchat.core.entry import Ledger

_HEADER = note("kept word for word from earlier. Where a later message differs, the later one holds.")
_PINS = "Pinned by the user:"
_RULES = "The user's standing instructions:"
_OPENING = "The conversation began with this (history, not a task):"
_NOTES = "Your notes:"
_REVERTED = "Files in which the user reverted your changes:"
_FULL = "(The ledger is full, so some of it is left out.)"


@dataclass(frozen=True, slots=True)
class Page:
    """The ledger as it is sent."""

    text: str
    left_out: tuple[str, ...]  # standing instructions that there is no room for


def write_ledger(pins: Sequence[str], ledger: Ledger, limit: int, count: Callable[[str], int]) -> Page:
    """Pins always go in. Then, while there is room: instructions (newest first), notes, opening, files."""
    room = limit - count(_HEADER) - count(_FULL) - sum(count(pin) + 2 for pin in pins) - count(_PINS) * bool(pins)
    full = False

    def fitting(heading: str, items: Iterable[str]) -> list[str]:
        nonlocal room, full
        taken: list[str] = []
        for item in reversed(list(items)):
            cost = count(item) + 2 + (0 if taken else count(heading))
            if cost <= room:
                taken.insert(0, item)
                room -= cost
            else:
                full = True
        return taken

    wanted = [rule for rule in ledger.rules if not any(rule in pin for pin in pins)]
    rules = fitting(_RULES, wanted)
    notes = fitting(_NOTES, [ledger.notes] if ledger.notes else [])
    if ledger.notes and not notes:
        notes = fitting(_NOTES, ["(Too long for here: read them with the notes tool.)"])
    opening = ledger.opening if ledger.opening not in (*pins, *rules) else ""
    while len(opening) > 80 and count(opening) + count(_OPENING) + 2 > room * 2 // 3:
        opening = _start(opening, len(opening) * 2 // 3)
    sections = [
        _listed(_PINS, pins),
        _listed(_RULES, rules),
        "\n".join([_NOTES, *notes]) if notes else "",
        _listed(_OPENING, fitting(_OPENING, [opening] if opening else [])),
        _in_line(_REVERTED, fitting(_REVERTED, ledger.files_reverted)),
        _in_line("Files changed:", fitting("Files changed:", ledger.files_changed)),
        _in_line("Files read:", fitting("Files read:", ledger.files_read)),
    ]
    body = quote("\n".join(filter(None, sections)))
    text = "\n".join([_HEADER, body, _FULL] if full else [_HEADER, body]) if body else ""
    return Page(text, tuple(rule for rule in wanted if rule not in rules))


def _listed(heading: str, items: Sequence[str]) -> str:
    return "\n".join([heading, *(f"- {item}" for item in items)]) if items else ""


def _in_line(heading: str, items: Sequence[str]) -> str:
    return f"{heading} {', '.join(items)}" if items else ""


def _start(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[:chars].rstrip() + "…"
