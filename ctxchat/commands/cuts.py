"""The commands that make room, and take that back."""

import re

from ctxchat.agent.chat import Chat
from ctxchat.agent.cuts import Order
from ctxchat.commands.parse import given_or_edited, options, size, whole_number
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import handle, parse_handle
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice, Review
from ctxchat.core.text import one_line, short_count

_INNER_PREVIEW = re.compile(r"(?i)\spreview(?=\s+(?:keep|focus)[:=])")


async def compact(chat: Chat, arguments: str) -> None:
    order = _order(arguments)
    agent = await chat.agent()
    agent.background.discard()
    try:
        await agent.cutter.compact(order)
    except ChatError as error:
        way_on = " The history is intact. /offload history makes room without a model." * (error.kind != "usage")
        raise ChatError(error.kind, error.text + way_on) from error


async def clear_tools(chat: Chat, arguments: str) -> None:
    leading, given = options(arguments, "keep")
    if leading[:1].lower() == "e":
        cutter = (await chat.agent()).cutter
        plan = cutter.shrinker.clear_named([_entry_id(name, "/clear-tools e12") for name in leading.split()])
        if plan is None:
            raise ChatError("usage", f"{one_line(leading, 40)} is no tool result in view that is worth clearing.")
        cutter.commit(plan)
        return
    wanted = given.get("keep", leading)
    keep = whole_number(wanted, "/clear-tools keep:3") if wanted or given else chat.settings.clear.keep
    cutter = (await chat.agent()).cutter
    if plan := cutter.shrinker.clear(keep):
        cutter.commit(plan)
    else:
        spared = f" besides the latest {keep}, which stay (keep:0 clears those too)" if keep else ""
        chat.services.emit(Notice(f"There are no tool results worth clearing{spared}."))


async def offload(chat: Chat, arguments: str) -> None:
    cutter, names = (await chat.agent()).cutter, arguments.replace(",", " ").split()
    if arguments.lower() == "history":
        done, why = bool(cutter.offload_history()), "There is too little history to offload."
    elif names:
        ids = [_entry_id(name, "/offload e12 e15, or /offload history") for name in names]
        done, why = bool(await cutter.offload_named(ids)), "That is offloaded already, or too short to gain anything."
    else:
        done = bool(await cutter.offload(cutter.shrinker.large()))
        why = "No item is large enough to offload. /offload history moves the older messages out instead."
    if not done:
        chat.services.emit(Notice(why))


async def undo(chat: Chat, arguments: str) -> None:
    agent = await chat.agent()
    engine, before = agent.engine, agent.engine.tokens
    cuts = agent.cutter.undo(_entry_id(arguments, "/undo, or /undo e42") if arguments else None)
    await engine.warm()
    lines = [f"Undone: {handle(cut.id)}, {cut_line(cut)}." for cut in cuts]
    lines.append(f"The request went from {short_count(before)} to {short_count(engine.tokens)} tokens.")
    if engine.projector.spare(engine.view) < 0:
        lines.append("That does not fit, so the next message needs a cut, unless you choose a larger model first.")
    elif engine.view.held:
        lines.append("Automatic cuts now wait until the window is full.")
    chat.services.emit(Notice("\n".join(lines)))


async def restore(chat: Chat, arguments: str) -> None:
    agent = await chat.agent()
    before, entry_id = agent.engine.tokens, _entry_id(arguments, "/restore e12")
    agent.cutter.restore(entry_id)
    sizes = f"{short_count(before)} → {short_count(agent.engine.tokens)}"
    chat.services.emit(Notice(f"{handle(entry_id)} is whole again, {sizes}."))


async def summary(chat: Chat, arguments: str) -> None:
    view = chat.session.view
    if view.compaction is None:
        chat.services.emit(Notice("There is no summary yet. /compact writes one."))
        return
    agent = await chat.agent()
    note = "The model sees this in place of the compacted messages."

    def take(text: str) -> None:
        if text.strip() != view.summary:
            agent.cutter.revise(text)
            chat.services.emit(Notice("The summary now reads as you wrote it."))

    await given_or_edited(chat, arguments, Review("The summary", view.summary, note), take)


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


def _entry_id(name: str, usage: str) -> int:
    if (found := parse_handle(name)) is None:
        raise ChatError("usage", f'"{one_line(name, 40)}" is not a handle. Write: {usage}')
    return found
