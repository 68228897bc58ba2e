"""The commands with which the user chooses what the model sees."""

from collections.abc import Iterable, Sequence

from ctxchat.agent.chat import Chat
from ctxchat.agent.compaction.editor import Editor
from ctxchat.agent.session.repeats import Repeats
from ctxchat.commands.command import ANY_STATUS, LIVE, Completes, Handles, command
from ctxchat.commands.parse import entry_id, named_spans, selected
from ctxchat.context.view import View
from ctxchat.core.entry import Message, Result
from ctxchat.core.error import ChatError
from ctxchat.core.event import Confirm, Notice
from ctxchat.core.handles import handle
from ctxchat.core.labels import message_label
from ctxchat.core.text import dollars, one_line, plural, short_count

_LONGEST_LINE = 72  # characters, which fit in a question on a screen of 80 columns
_MOST_LISTED = 8  # messages in a dialog, or sessions in a notice


@command(
    "drop",
    "ENTRY... | RANGE [rewrite] | recalled",
    "Drop messages or recalled passages from the request",
    completes=Completes(
        words=("rewrite", "recalled"), handles=Handles(statuses=ANY_STATUS - {"dropped"}, required=True)
    ),
)
async def drop(chat: Chat, arguments: str) -> Notice | None:
    words = arguments.split()
    if words and words[0].lower() == "recalled":
        return await _drop_recalled(chat, words[1:])
    names = " ".join(word for word in words if word.lower() != "rewrite")
    wants_rewriting = any(word.lower() == "rewrite" for word in words)
    agent = await chat.agent()
    session = chat.session
    chosen = selected(session, names, "/drop e12 e15, or /drop e10..e30")
    messages = [message for message in chosen if message.id not in session.branch.dropped]
    if not messages and not (wants_rewriting and agent.editor.withheld_records()):
        return Notice("That is dropped already. /restore brings it back.")

    lines: list[str] = []
    if messages:
        repeats = await session.repeats_of(messages)
        if repeats.messages and await _drop_repeats_too(chat, repeats.messages):
            messages = session.whole_units(_each_alone([*(each.id for each in messages), *repeats.messages]))
            repeats = await session.repeats_of(messages)
        before = session.view
        agent.editor.drop(messages, repeats.echoes, agent.runner.harmless)
        lines = [*_withheld_with_it(before, session.view), *still_holding_it(chat, repeats)]
    if lines:
        chat.runtime.emit(Notice("\n".join(lines)))

    withheld = agent.editor.withheld_records()
    if not withheld:
        return None
    if not (wants_rewriting or await _rewrite_now(chat, agent.editor)):
        parts = ", ".join(record.handles for record in withheld)
        return Notice(f"What the summary of {parts} had of it is withheld. /drop {names} rewrite writes that again.")
    try:
        await agent.editor.rewrite()
    except ChatError as error:
        state = "The messages are dropped, and that part of the summary stays withheld."
        raise ChatError("summary", f"{error.text} {state}") from error
    return None


@command(
    "restore",
    "ENTRY... | RANGE",
    "Give the model messages back, word for word",
    completes=Completes(handles=Handles(statuses=ANY_STATUS - LIVE, required=True)),
)
async def restore(chat: Chat, arguments: str) -> Notice | None:
    agent = await chat.agent()
    session = chat.session
    wanted: dict[int, Message] = {}
    staying_out: set[int] = set()
    spans = named_spans(session, arguments, "/restore e12, or /restore e10..e30")
    for span in spans:
        messages = session.whole_units([span])
        others = [message for message in messages if message.id not in session.branch.dropped]
        if others:  # a range around a dropped message does not bring it back
            staying_out.update(message.id for message in messages if message.id in session.branch.dropped)
        wanted |= {message.id: message for message in others or messages}
    named = {each for each in wanted if any(each in span for span in spans)}
    cut = await agent.editor.restore([wanted[key] for key in sorted(wanted)], named)
    if still_dropped := sorted(staying_out - wanted.keys()):
        return Notice(f"What you dropped stays out. /restore {_handles(still_dropped)} brings that back too.")
    return None if cut else Notice("All of that is in view already, word for word.")


async def name_repeats_of_dropped(chat: Chat) -> None:
    """Tell the user what repeats the dropped messages in an old branch, which /drop did not look at."""
    entries = map(chat.session.entry, sorted(chat.session.branch.dropped))
    dropped = [each for each in entries if isinstance(each, Message)]
    if dropped and (lines := still_holding_it(chat, await chat.session.repeats_of(dropped))):
        chat.runtime.emit(Notice("\n".join(["What you dropped stays out of this branch.", *lines])))


async def _drop_recalled(chat: Chat, names: Sequence[str]) -> Notice | None:
    """Drop the passages that the named messages brought, or else all that are in view."""
    bringers = {entry_id(name, "/drop recalled, or /drop recalled e12") for name in names}
    agent = await chat.agent()
    inserts = [insert for insert in chat.session.view.inserts.values() if insert.topic == "recall"]
    if not inserts:
        return Notice("No recalled passage is in view.")
    if idle := sorted(bringers - {insert.brought_by for insert in inserts}):
        raise ChatError(
            "usage", f"Nothing in view was recalled for {_handles(idle)}. /drop recalled takes all that is."
        )
    agent.editor.drop_recalled([insert for insert in inserts if not bringers or insert.brought_by in bringers])
    return None


async def _drop_repeats_too(chat: Chat, ids: Sequence[int]) -> bool:
    lines = []
    for message in map(chat.session.entry, ids[:_MOST_LISTED]):
        if isinstance(message, Message):
            calling_reply = chat.session.entry(message.reply) if isinstance(message, Result) else None
            lines.append(one_line(f"{handle(message.id)} {message_label(message, calling_reply)}", _LONGEST_LINE))
    if len(ids) > _MOST_LISTED:
        lines.append(f"and {len(ids) - _MOST_LISTED:,} more")
    detail = "\n".join(["What you named is dropped either way. Some of its words are also in:", *lines])
    question = Confirm(f"Drop {plural(len(ids), 'more message')}?", detail, "Drop them too", "Keep them")
    return await chat.runtime.front.asker.confirm(question)


async def _rewrite_now(chat: Chat, editor: Editor) -> bool:
    tokens, cost = editor.price_of_rewriting()
    price = f"The summariser would read about {short_count(tokens)} tokens"
    if cost:
        price += f", for {dollars(cost)}"
    detail = f"Part of the summary rests on what you dropped, so it is withheld from the model.\n{price}."
    question = Confirm("Write the summary again?", detail, "Write it again", "Leave it out")
    return await chat.runtime.front.asker.confirm(question)


def _withheld_with_it(before: View, after: View) -> list[str]:
    lines = []
    if pins := len(before.pins) - len(after.pins):
        lines.append(f"Withheld with it: {plural(pins, 'pin')} of it.")
    if notes := len(before.notes.splitlines()) - len(after.notes.splitlines()):
        lines.append(f"Withheld with it: {plural(notes, 'line')} of the model's notes.")
    return lines


def still_holding_it(chat: Chat, repeats: Repeats) -> list[str]:
    """Name the places that repeat what was dropped, and that only the user can take out."""
    lines = []
    if repeats.messages:
        names = _handles(repeats.messages)
        lines.append(f"Some of its words are also in other messages. /drop {names} takes those too.")
    for number, text in enumerate(chat.session.view.pins, 1):
        if repeats.signs.are_in(text):
            lines.append(f"A pin still has some of its words. /unpin {number} removes that.")
    for memory in chat.memories.all():
        if repeats.signs.are_in(memory.text):
            lines.append(f"A memory still has some of its words. /memory forget {memory.id} removes that.")
    for other in repeats.sessions[:_MOST_LISTED]:
        lines.append(f"Session {other} goes on with its own copy. /sessions {other} opens it, to drop that too.")
    if len(repeats.sessions) > _MOST_LISTED:
        lines.append(f"There are copies in {plural(len(repeats.sessions) - _MOST_LISTED, 'more session')}.")
    return lines


def _each_alone(ids: Iterable[int]) -> list[range]:
    return [range(each, each + 1) for each in ids]


def _handles(ids: Iterable[int]) -> str:
    return " ".join(map(handle, ids))
