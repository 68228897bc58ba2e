"""Takes the end of a conversation back, with only the cuts and pins that depend on it."""

from ctxchat.agent.session.session import Session
from ctxchat.core.entry import Compaction, Cut, Drop, Fold, Message, Notes, PutBack, Rewind, Rewrite, Shrink, Unpin
from ctxchat.core.report import Branched


def rewind(session: Session, to: int, answering: int | None = None) -> Branched:
    """`answering` is the input that is to be answered again, and so has to be in view."""
    taken = [each for each in session.log.forwards(to) if session.branch.holds(each)]
    notes = next((each.id for each in taken if isinstance(each, Notes) and not each.by_user), session.next_id)

    def depends(cut: Cut) -> bool:
        if isinstance(cut, Shrink):
            return all(stub.entry >= to for stub in cut.stubs)
        if isinstance(cut, Drop):
            return min(cut.entries) >= to
        if isinstance(cut, PutBack | Fold):
            return max(cut.entries) >= to or (isinstance(cut, Fold) and answering in cut.entries)
        if isinstance(cut, Rewrite):
            return False  # it holds only while its compaction does
        hides_input = answering is not None and answering < cut.boundary and cut.kept_input != answering
        return cut.boundary > to or hides_input or cut.id > notes

    cuts = [each for each in taken if isinstance(each, Cut)]
    texts = {each.text.strip() for each in taken if isinstance(each, Message)}
    pins = tuple(text for text, pinned in session.view.pins.items() if pinned >= to and text in texts)
    # A clearing of what is itself taken back is not worth a word.
    dropped = tuple(
        cut
        for cut in cuts
        if isinstance(cut, Compaction | Fold | PutBack) and depends(cut) and session.branch.in_force(cut)
    )
    entry = session.append(Rewind(to=to, keeps=tuple(cut.id for cut in cuts if not depends(cut))))
    for text in pins:
        session.append(Unpin(text=text))
    return Branched(entry.id, dropped, pins)
