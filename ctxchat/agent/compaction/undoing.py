"""Takes cuts back."""

from ctxchat.agent.model.window import ContextWindow
from ctxchat.context.view import Unit
from ctxchat.core.entry import Compaction, Cut, Restore, Undo, handle
from ctxchat.core.error import ChatError


def undo(window: ContextWindow, cut_id: int | None = None) -> list[Cut]:
    """Take back a cut, and the later compactions that were built on it."""
    cuts = list[Cut]()
    for cut in window.session.cuts_in_force():
        if cut_id is None or cut.id <= cut_id:
            if cut_id not in (None, cut.id):
                break
            cuts = [*cuts, cut] if isinstance(cut, Compaction) else [cut]
            for each in cuts:
                window.session.append(Undo(cut=each.id, hold=each is cut and _would_be_redone(window, cut)))
            return cuts
        cuts += [cut] if isinstance(cut, Compaction) else []
    if cut_id is None:
        raise ChatError("usage", "There is no cut to undo.")
    raise ChatError("usage", f"{handle(cut_id)} is not a cut that is in force. /undo alone takes back the latest.")


def restore(window: ContextWindow, unit: Unit, entry_id: int) -> None:
    """Put one cleared, offloaded or shortened message back whole."""
    if unit.status(entry_id) == "live":
        raise ChatError("usage", f"{handle(entry_id)} is whole already.")
    after = window.view.after(Restore(entry=entry_id))
    if (spare := window.builder.spare(after)) < 0:
        raise ChatError("usage", f"{handle(entry_id)} is {-spare:,} tokens too large to restore. /open shows it.")
    hold = triggers_at(window, window.builder.weigh(after).tokens, after.count)
    window.session.append(Restore(entry=entry_id, hold=hold))


def _would_be_redone(window: ContextWindow, cut: Cut) -> bool:
    if cut.after >= cut.before:
        return False
    messages = window.view.count + (cut.count if isinstance(cut, Compaction) else 0)
    return triggers_at(window, window.tokens + cut.before - cut.after, messages)


def triggers_at(window: ContextWindow, tokens: int, messages: int) -> bool:
    budget = window.budget
    return any(
        each.reached(tokens, messages) for each in (budget.trigger, budget.clear_trigger, budget.arguments_trigger)
    )
