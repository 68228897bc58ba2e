"""What a compaction carries over into the ledger."""

from collections.abc import Sequence

from ctxchat.context.cuts.rules import Quotes, update_rules
from ctxchat.context.request.ledger import start_of
from ctxchat.context.view import Unit, View
from ctxchat.core.entry import Assistant, Ledger, User

_OPENING_CHARS = 600
_MOST_RULES = 200
_MOST_FILES = 60


def next_ledger(view: View, leaving: Sequence[Unit], quotes: Quotes) -> Ledger:
    """The ledger once these units have left the view."""
    before, gone = view.ledger, {unit.id for unit in leaving}
    said = [unit.head for unit in view.units.values() if isinstance(unit.head, User)]
    rules = update_rules(before.rules, said, gone, quotes, view.unpinned)
    opening = before.opening
    if view.compaction is None:
        opening = start_of(next((each.text.strip() for each in said if each.text.strip()), ""), _OPENING_CHARS)
    return Ledger(
        opening="" if opening in view.unpinned else opening,
        rules=rules[-_MOST_RULES:],
        files_read=_latest([*before.files_read, *_paths(leaving, "read_file")]),
        files_changed=_latest([*before.files_changed, *_paths(leaving, "write_file", "edit_file")]),
        notes=view.notes,
    )


def _paths(units: Sequence[Unit], *tools: str) -> list[str]:
    """Of the calls to these tools that succeeded."""
    calls = [
        unit.head.calls[result.index].meant()
        for unit in units
        for result in unit.results
        if isinstance(unit.head, Assistant) and result.success and result.index < len(unit.head.calls)
    ]
    paths = [(call.parsed() or {}).get("path") for call in calls if call.name in tools]
    return [path for path in paths if isinstance(path, str) and path.isprintable() and len(path) <= 200]


def _latest(paths: list[str]) -> tuple[str, ...]:
    return tuple(reversed(list(dict.fromkeys(reversed(paths)))[:_MOST_FILES]))
