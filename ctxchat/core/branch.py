"""Which entries of a log still count, after its rewinds and undos."""

from collections.abc import Iterable

from ctxchat.core.entry import Cut, Drop, Entry, Insert, Message, Notes, PutBack, Revision, Rewind, Started, Undo


class Branch:
    """Learns a log's rewinds, undos and drops, and then answers for any of its entries."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.rewound: list[Rewind] = []
        self.undone: set[int] = set()
        self.dropped: set[int] = set()  # messages that the model may not be given in any form
        edits = list[Drop | PutBack]()
        for entry in entries:
            if isinstance(entry, Rewind):
                self.rewound.append(entry)
            elif isinstance(entry, Undo):
                self.undone.add(entry.cut)
            elif isinstance(entry, Drop | PutBack):
                edits.append(entry)
        for edit in sorted(filter(self.in_force, edits), key=lambda edit: edit.id):
            (self.dropped.update if isinstance(edit, Drop) else self.dropped.difference_update)(edit.entries)

    def for_model(self, message_id: int) -> bool:
        return message_id not in self.dropped and self.holds_id(message_id)

    def holds_id(self, message_id: int) -> bool:
        return not any(each.to <= message_id < each.id and message_id not in each.keeps for each in self.rewound)

    def holds(self, entry: Entry) -> bool:
        """False for a message or cut that a rewind took back. Pins, prompts and bills outlast a rewind."""
        if not self.rewound:
            return True
        if isinstance(entry, Revision):
            return self.holds_id(entry.cut)
        in_a_turn = isinstance(entry, Message | Started | Cut | Insert) or (
            isinstance(entry, Notes) and not entry.by_user
        )
        return not in_a_turn or self.holds_id(entry.id)

    def in_force(self, entry: Entry) -> bool:
        return self.holds(entry) and entry.id not in self.undone


def on_branch(entries: Iterable[Entry]) -> list[Entry]:
    """A whole log without what its rewinds took back."""
    entries = list(entries)
    branch = Branch(entries)
    return [entry for entry in entries if branch.holds(entry)]
