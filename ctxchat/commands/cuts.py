"""The commands that make room, and take that back."""

import re
from dataclasses import replace

from ctxchat.agent.chat import Chat
from ctxchat.agent.compaction.cutter import CompactionOrder
from ctxchat.agent.session.records import summary_records
from ctxchat.commands.changes import revert_notice
from ctxchat.commands.command import LIVE, Completes, Handles, Response, command
from ctxchat.commands.editing import still_holding_it
from ctxchat.commands.parse import entry_id, options, selected, size, whole_number
from ctxchat.core.describe import edit_line, told_apart
from ctxchat.core.entry import Cut, Edit, FileChange, Result, Revert, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Confirm, Notice
from ctxchat.core.handles import handle
from ctxchat.core.report import ContextWanted
from ctxchat.core.text import one_line

_RANGE = re.compile(r"(?i)(?<!\S)e\d+\s*(?:\.{2,3}|…)\s*e?\d+(?!\S)")
_RECORD = re.compile(r"(?is)record:(now|e\d\S{0,30})(?:\s+(.*))?")
_NO_SUMMARY = "There is no summary yet. /compact writes one."
_INNER_PREVIEW = re.compile(r"(?i)\spreview(?=\s+(?:keep|focus)[:=])")


@command(
    "compact",
    "[RANGE] [focus:TOPIC] [keep:SIZE] [preview] [all]",
    "Summarise the older messages, or one stretch",
    completes=Completes(words=("focus:", "keep:", "preview", "all"), handles=Handles(statuses=LIVE)),
)
async def compact(chat: Chat, arguments: str) -> None:
    before_the_focus = re.split(r"(?i)focus\s*[:=]", arguments)[0]
    stretch = _RANGE.search(before_the_focus)
    order = _order(arguments.replace(stretch[0], " ", 1) if stretch else arguments)
    if stretch:
        if order.keep or order.everything:
            raise ChatError("usage", "A range takes only focus:TOPIC and preview.")
        messages = selected(chat.session, stretch[0], "/compact e10..e30")
        order = replace(order, stretch=frozenset(message.id for message in messages))
    agent = await chat.agent()
    agent.pipeline.background.discard()
    try:
        await agent.cutter.compact(order)
    except ChatError as error:
        if error.kind == "usage":
            raise
        way_on = "The history is intact. /offload history makes room without a model."
        raise ChatError(error.kind, f"{error.text} {way_on}") from error


@command(
    "clear-tools",
    "[keep:N | ENTRY...]",
    "Clear old tool results, leaving a line and a handle",
    completes=Completes(words=("keep:",), handles=Handles(Result, LIVE)),
)
async def clear_tools(chat: Chat, arguments: str) -> Notice | None:
    leading, given = options(arguments, "keep")
    agent = await chat.agent()
    if leading[:1].lower() == "e":
        cut = agent.window.shrinker.clear_named([entry_id(name, "/clear-tools e12") for name in leading.split()])
        if cut is None:
            raise ChatError("usage", f"{one_line(leading, 40)} is no tool result in view that is worth clearing.")
    else:
        wanted = given.get("keep", leading)
        keep = whole_number(wanted, "/clear-tools keep:3") if wanted or given else chat.settings.clear.keep
        cut = agent.window.shrinker.clear(keep)
        if cut is None:
            spared = f" besides the latest {keep}, which stay (keep:0 clears those too)" if keep else ""
            return Notice(f"There are no tool results worth clearing{spared}.")
    agent.cutter.commit(cut)
    return None


@command(
    "offload",
    "[ENTRY... | history]",
    "Offload large items, leaving a preview",
    completes=Completes(words=("history",), handles=Handles(statuses=LIVE)),
)
async def offload(chat: Chat, arguments: str) -> Notice | None:
    agent = await chat.agent()
    if arguments.lower() == "history":
        return None if await agent.cutter.offload_history() else Notice("There is too little history to offload.")
    if names := arguments.replace(",", " ").split():
        ids = [entry_id(name, "/offload e12 e15, or /offload history") for name in names]
        if gone := [handle(each) for each in ids if agent.window.view.unit_of(each) is None]:
            raise ChatError("usage", f"{', '.join(gone)}: no such message is in view. /context lists those that are.")
        cut = agent.window.shrinker.named(ids)
        otherwise = "That is offloaded already, or too short to gain anything."
    else:
        cut = agent.window.shrinker.large()
        otherwise = "No item is large enough to offload. /offload history takes the older messages instead."
    if cut is None:
        return Notice(otherwise)
    await agent.cutter.offload(cut)
    return None


@command(
    "undo", "[ENTRY]", "Take back the latest change to the context", completes=Completes(handles=Handles(Cut, LIVE))
)
async def undo(chat: Chat, arguments: str) -> Notice | None:
    agent = await chat.agent()
    window = agent.window
    if not arguments:
        edit = next(chat.session.edits_in_force(), None)
        latest = next(chat.session.log.backwards(Revert, FileChange, User, page=1), None)
        if isinstance(latest, Revert | FileChange) and (edit is None or latest.id > edit.id):
            if isinstance(latest, Revert) and not latest.again:
                return revert_notice(await chat.reverter.revert(latest.first))
            if not await _means_the_edit(chat, edit):
                return None
    before = agent.forecaster.size_of(window.view)
    named = entry_id(arguments, "/undo, or /undo e42") if arguments else None
    dropped_again = chat.session.dropped_again_by_undo(named)
    repeats = await chat.session.repeats_of(dropped_again) if dropped_again else None
    undone = agent.editor.undo(named, repeats.echoes if repeats else ())
    await window.warm()
    lines = [f"Undone: {handle(each.id)}, {edit_line(each)}." for each in undone]
    if repeats:
        lines += still_holding_it(chat, repeats)
    after = agent.forecaster.size_of(window.view)
    old_size, new_size = told_apart(before, after)
    lines.append(f"The request went from {old_size} to {new_size} tokens.")
    if window.spare < 0:
        lines.append("That does not fit, so the next message needs a cut, unless you choose a larger model first.")
    elif window.view.cuts_paused:
        lines.append("Automatic cuts now wait until the window is full.")
    return Notice("\n".join(lines))


async def _means_the_edit(chat: Chat, edit: Edit | None) -> bool:
    """Just after the model has changed a file, the user may well expect /undo to take that back."""
    other = "/revert takes back changes to files."
    if edit is None:
        raise ChatError("usage", f"There is nothing to undo. {other}")
    detail = f"/undo takes back {handle(edit.id)}: {edit_line(edit)}. {other}"
    if not chat.runtime.front.on_screen:
        chat.runtime.emit(Notice(detail))
    question = Confirm("Undo this change to the context?", detail, "Undo it", "Cancel", unasked=True)
    return await chat.runtime.front.asker.confirm(question)


@command(
    "summary",
    "[record:RANGE] [TEXT]",
    "Read or edit the summary, or one of its records",
    during_turn="runs without arguments",
)
async def summary(chat: Chat, arguments: str) -> Response:
    if named := _RECORD.fullmatch(arguments):
        await _reword_record(chat, named[1].lower(), named[2] or "")
        return None
    view = chat.session.view
    if not arguments:
        return ContextWanted("summary", f"The summary\n{view.summary.text}" if view.compaction else _NO_SUMMARY)
    if view.compaction is None:
        return Notice(_NO_SUMMARY)
    if arguments != view.summary.text:
        (await chat.agent()).editor.reword(arguments)
    return None


async def _reword_record(chat: Chat, name: str, text: str) -> None:
    """Reword the record with these handles, or the goal, whose name is "now"."""
    agent = await chat.agent()
    if not text:
        raise ChatError("usage", f"Write the new wording after it: /summary record:{name} TEXT")
    if name == "now" and chat.session.view.compaction:
        agent.editor.reword_goal(text)
        return
    records = summary_records(chat.session)
    record = next((each for each in records if each.stretch.handles == name), None)
    if record is None:
        known = ", ".join(each.stretch.handles for each in records)
        way_out = f"Its records are {known}." if known else "/compact writes one."
        raise ChatError("usage", f"The summary has no record {name}. {way_out}")
    agent.editor.reword_record(record.cut, record.summary, record.stretch, text)


def _order(arguments: str) -> CompactionOrder:
    """The flags of /compact may stand at either end, and "preview" also in front of an option."""
    words = arguments.split()
    flags: set[str] = set()
    while words and words[0].lower() in ("preview", "all"):
        flags.add(words.pop(0).lower())
    # At the end of a topic, "all" is more likely a word of it.
    trailing = ("preview",) if "focus" in arguments.lower() else ("preview", "all")
    for flag in trailing:
        if words and words[-1].lower() == flag:
            flags.add(words.pop().lower())
    rest, inner_previews = _INNER_PREVIEW.subn("", " ".join(words))
    leading, given = options(rest, "focus", "keep")
    return CompactionOrder(
        focus=given.get("focus", leading).strip("\"'"),
        keep=size(given["keep"], "keep") if "keep" in given else None,
        preview="preview" in flags or inner_previews > 0,
        everything="all" in flags,
    )
