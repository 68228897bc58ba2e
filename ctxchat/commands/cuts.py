"""The commands that make room, and take that back."""

import re

from ctxchat.agent.chat import Chat
from ctxchat.agent.compaction import undoing
from ctxchat.agent.compaction.cutter import Order
from ctxchat.commands.parse import entry_id, given_or_edited, options, selected, size, whole_number
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Cut, FileChange, Revert, User, handle
from ctxchat.core.error import ChatError
from ctxchat.core.event import Confirm, Notice, Review
from ctxchat.core.report import Report, Rewritten, Unchanged, Undone
from ctxchat.core.text import one_line

_RANGE = re.compile(r"(?i)(?<!\S)e\d+\s*(?:\.{2,3}|…)\s*e?\d+(?!\S)")
_INNER_PREVIEW = re.compile(r"(?i)\spreview(?=\s+(?:keep|focus)[:=])")


async def compact(chat: Chat, arguments: str) -> Report | None:
    stretch = _RANGE.search(re.split(r"(?i)focus\s*[:=]", arguments)[0])
    order = _order(arguments.replace(stretch[0], " ", 1) if stretch else arguments)
    if stretch and (order.keep or order.everything):
        raise ChatError("usage", "A range takes only focus:TOPIC and preview.")
    agent = await chat.agent()
    agent.pipeline.background.discard()
    try:
        if stretch:
            messages = selected(chat.session, stretch[0], "/compact e10..e30")
            return outcome if isinstance(outcome := await agent.editor.fold(messages, order), Unchanged) else None
        return whole if isinstance(whole := await agent.cutter.compact(order), Unchanged) else None
    except ChatError as error:
        way_on = " The history is intact. /offload history makes room without a model." * (error.kind != "usage")
        raise ChatError(error.kind, error.text + way_on) from error


async def clear_tools(chat: Chat, arguments: str) -> Report | None:
    (leading, given), agent = options(arguments, "keep"), await chat.agent()
    if leading[:1].lower() == "e":
        plan = agent.window.shrinker.clear_named([entry_id(name, "/clear-tools e12") for name in leading.split()])
        if plan is None:
            raise ChatError("usage", f"{one_line(leading, 40)} is no tool result in view that is worth clearing.")
    else:
        wanted = given.get("keep", leading)
        keep = whole_number(wanted, "/clear-tools keep:3") if wanted or given else chat.settings.clear.keep
        if (plan := agent.window.shrinker.clear(keep)) is None:
            return Unchanged("nothing to clear", keep)
    agent.cutter.commit(plan)
    return None


async def offload(chat: Chat, arguments: str) -> Report | None:
    agent, names = await chat.agent(), arguments.replace(",", " ").split()
    if arguments.lower() == "history":
        return None if await agent.cutter.offload_history() else Unchanged("little history")
    if not names:
        return None if await agent.cutter.offload(agent.window.shrinker.large()) else Unchanged("nothing large")
    ids = [entry_id(name, "/offload e12 e15, or /offload history") for name in names]
    if gone := [handle(each) for each in ids if agent.window.view.unit_of(each) is None]:
        raise ChatError("usage", f"{', '.join(gone)}: no such message is in view. /context lists those that are.")
    return None if await agent.cutter.offload(agent.window.shrinker.named(ids)) else Unchanged("offloaded already")


async def undo(chat: Chat, arguments: str) -> Report | None:
    window = (await chat.agent()).window
    cut, log = next(chat.session.cuts_in_force(), None), chat.session.log
    latest = next(log.backwards(Revert, FileChange, User, page=1), None)
    if not arguments and latest and latest.id > (cut.id if cut else 0):
        if isinstance(latest, Revert) and not latest.again:
            return await chat.reverter.revert(latest.first)
        if not isinstance(latest, User) and not await _means_the_cut(chat, cut):
            return None
    before, cuts = (
        window.tokens,
        undoing.undo(window, entry_id(arguments, "/undo, or /undo e42") if arguments else None),
    )
    await window.warm()
    return Undone(tuple(cuts), before, window.tokens, fits=window.spare >= 0, held=window.view.held)


async def _means_the_cut(chat: Chat, cut: Cut | None) -> bool:
    """Just after an edit, the user may well expect /undo to take that back."""
    other = "/revert takes back changes to files."
    if cut is None:
        raise ChatError("usage", f"There is no cut to undo. {other}")
    detail = f"/undo takes back the cut {handle(cut.id)}: {cut_line(cut)}. {other}"
    if not chat.runtime.front.on_screen:
        chat.runtime.emit(Notice(detail))
    return await chat.runtime.front.asker.confirm(
        Confirm("Undo the cut?", detail, "Undo the cut", "Cancel", unasked=True)
    )


async def summary(chat: Chat, arguments: str) -> Report | None:
    view = chat.session.view
    if view.compaction is None:
        return Unchanged("no summary")
    agent = await chat.agent()
    note = "The model sees this in place of the compacted messages."

    def take(text: str) -> Report | None:
        if text.strip() == view.summary:
            return None
        agent.cutter.revise(text)
        return Rewritten("summary")

    return await given_or_edited(chat, arguments, Review("The summary", view.summary, note), take)


def _order(arguments: str) -> Order:
    """The flags of /compact may stand at either end, and "preview" also in front of an option."""
    words, flags = arguments.split(), set[str]()
    while words and words[0].lower() in ("preview", "all"):
        flags.add(words.pop(0).lower())
    # At the end of a topic, "all" is more likely a word of it.
    trailing = ("preview",) if "focus" in arguments.lower() else ("preview", "all")
    for flag in trailing:
        if words and words[-1].lower() == flag:
            flags.add(words.pop().lower())
    rest, inner_previews = _INNER_PREVIEW.subn("", " ".join(words))
    leading, given = options(rest, "focus", "keep")
    return Order(
        focus=given.get("focus", leading).strip("\"'"),
        keep=size(given["keep"], "keep") if "keep" in given else None,
        preview="preview" in flags or inner_previews > 0,
        everything="all" in flags,
    )
