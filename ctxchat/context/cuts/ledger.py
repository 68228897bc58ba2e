"""What a compaction carries over into the ledger."""

from collections.abc import Sequence

import msgspec

from ctxchat.context.view import Unit, View
from ctxchat.core.entry import Assistant, Ledger

_MOST_FILES = 60


def next_ledger(view: View, leaving: Sequence[Unit]) -> Ledger:
    """The ledger once these units have left the view."""
    before = view.ledger
    return msgspec.structs.replace(
        before,
        files_read=_latest([*before.files_read, *_paths(leaving, "read_file")]),
        files_changed=_latest([*before.files_changed, *_paths(leaving, "write_file", "edit_file")]),
        files_reverted=view.reverted[-_MOST_FILES:],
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
