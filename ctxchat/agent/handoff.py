"""Begins a session that goes on from another."""

import time

from msgspec.structs import replace

from ctxchat.agent.model.window import ContextWindow
from ctxchat.context.cuts.compact import exchanges
from ctxchat.context.cuts.ledger import next_ledger
from ctxchat.context.cuts.words import carry, wishes
from ctxchat.context.view import View
from ctxchat.core.entry import Compaction, Entry, Link, Notes, Pin, System
from ctxchat.core.text import one_line
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.log import Log


def hand_on(catalog: Catalog, window: ContextWindow, goal: str, brief: str) -> Record:
    """It has the system prompt, the pins, the notes, the files and the user's standing wishes, and the brief."""
    old, view = window.session.record, window.view
    earlier = [*view.words, *(said for fold in view.folds for said in fold.words)]
    said = carry(earlier, exchanges([each for _, each in view.messages()]), (), view.unpinned, window.budget.words)
    ledger = next_ledger(view, list(view.units.values()))
    entries: list[Entry] = [System(text=window.builder.system(view), surroundings=window.builder.surroundings(view))]
    entries += [Link(session=each) for each in (*view.linked, old.id)]
    entries += [Notes(text=view.notes)] * bool(view.notes) + [Pin(text=text) for text in view.pins]
    rules = tuple(dict.fromkeys([*ledger.rules, *wishes(said)]))
    start = Compaction(
        strategy="summary",
        first=0,
        boundary=len(entries) + 1,
        count=0,
        summary=brief,
        ledger=replace(ledger, rules=rules),
    )
    entries = [replace(each, id=number, time=time.time()) for number, each in enumerate([*entries, start], 1)]
    entries[-1] = replace(entries[-1], after=window.builder.weigh(View(entries)).tokens)
    title = one_line(goal, 60) or one_line(f"{old.title.removesuffix(' (continued)')} (continued)", 200)
    with catalog.database.transaction():
        record = catalog.add(replace(old, id=catalog.new_id(), title=title, parent=None))
        Log(catalog.database, record.key).append(entries)
    return record
