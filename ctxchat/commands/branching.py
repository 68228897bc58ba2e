"""The commands that run a turn again or further, and that branch a conversation."""

from collections.abc import Collection, Sequence
from itertools import islice

from ctxchat.agent.chat import Chat
from ctxchat.agent.session import library
from ctxchat.agent.session.rewinding import rewind
from ctxchat.commands.changes import FilesOutcome, offer_revert
from ctxchat.commands.command import Completes, Handles, command
from ctxchat.commands.editing import name_repeats_of_dropped
from ctxchat.commands.parse import first_word
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Assistant, Cut, Entry, Message, Result, Rewind, Started, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice, Opened, Returned, Review, announced
from ctxchat.core.handles import handle, parse_handle
from ctxchat.core.text import one_line, plural
from ctxchat.core.traits import BUILT_IN_TOOLS

_MOST_BRANCHES = 30


@command("retry", "", "Ask for the last reply again")
async def retry(chat: Chat, arguments: str) -> None:
    agent = await chat.agent_with_tools()
    asked = _last_input(chat, "retry")
    harmless = agent.runner.harmless
    turn = [entry for entry in chat.session.log.forwards(asked.id) if chat.session.branch.holds(entry)]
    dropped = chat.session.branch.dropped
    if _has_acted([entry for entry in turn if getattr(entry, "reply", entry.id) in dropped], harmless):
        fault = "A call of this turn that changed something is dropped, and might run again."
        raise ChatError("usage", f"{fault} /restore it first.")
    last = next(each for each in reversed(turn) if isinstance(each, User | Assistant) and each.id not in dropped)
    # After a failure in a tool loop, or a call that changed something, the results stand: nothing is run twice.
    if isinstance(last, Assistant) and not last.calls:
        finished = last.finish == "done" and bool(last.text.strip())
        whole_turn = finished
        files = FilesOutcome()
        if finished and _has_acted(turn, harmless):
            again = "The whole turn then runs again"
            revertible = [tool.name for tool in BUILT_IN_TOOLS if tool.changes in ("file", "session")]
            if _has_acted(turn, [*harmless, *revertible]):
                again += ", and so may its commands, which are not reverted"
            files = await offer_revert(chat, asked.id, f"{again}. Else only its last reply is asked for.")
            whole_turn = files.all_put_back
        _rewind(chat, asked.id + 1 if whole_turn else last.id, asked.id, files.notice, worth_keeping=finished)
    await agent.answer()


def _has_acted(turn: Sequence[Entry], harmless: Collection[str]) -> bool:
    """Return whether any call may have changed something.

    A tool that is no longer offered may have done anything, and so may a call whose outcome is unknown.
    """
    calls_by_reply = {entry.id: entry.calls for entry in turn if isinstance(entry, Assistant)}
    for entry in turn:
        if isinstance(entry, Started) or (isinstance(entry, Result) and entry.success):
            calls = calls_by_reply.get(entry.reply, ())
            if entry.index < len(calls) and calls[entry.index].meant().name not in harmless:
                return True
    return False


@command("continue", "", "Go on with a reply or a turn that was cut off")
async def go_on(chat: Chat, arguments: str) -> None:
    if chat.session.empty and await _come_over(chat):
        return
    agent = await chat.agent_with_tools()
    if chat.session.view.last is None:
        raise ChatError("usage", "There is nothing to continue yet.")
    await agent.answer()


async def _come_over(chat: Chat) -> bool:
    """Open what another program last did in this folder, and return whether there was any. No model is called yet."""
    from ctxchat.agent.session import coming_over

    runtime = chat.runtime
    left_off = await coming_over.find_left_off(runtime.catalog, chat.session.record.workspace, runtime.user_folder)
    if left_off is None:
        return False
    program = left_off.info.imported_from
    with announced(runtime.emit, f"Bringing the conversation over from {program}"):
        chat.open(await coming_over.store(runtime.catalog, left_off))
    if left_off.problems:
        runtime.emit(Notice(f"{plural(len(left_off.problems), 'part')} could not be read. {left_off.problems[0]}"))
    runtime.emit(Notice(f"This is where {program} left off. Say what comes next, or /continue lets the model go on."))
    return True


@command(
    "edit",
    "[ENTRY] [TEXT]",
    "Change one of your messages, and go on from there",
    completes=Completes(handles=Handles(User, first_word_only=True)),
)
async def edit(chat: Chat, arguments: str) -> None:
    agent = await chat.agent_with_tools()
    name, given = first_word(arguments)
    if name[:1].lower() == "e" and parse_handle(name) is not None:
        old = chat.session.find(name)
    else:
        old = _last_input(chat, "edit")
        given = arguments
    if not isinstance(old, User) or not chat.session.branch.holds(old):
        raise ChatError("usage", f"{name} is not one of your messages in this conversation.")
    if old.id in chat.session.branch.dropped:
        old = User(id=old.id, text="")  # neither its text nor its attachments may come back this way
    note = "The conversation goes on from here. What followed stays as an old branch."
    text = given or await chat.runtime.front.asker.review(Review("Edit your message", old.text, note, editing=True))
    if not text or not text.strip():
        return
    try:
        new = await chat.attachments.message(text, chat.folder)
    except ChatError:
        if not given:  # the inbox gives back only the command, and this was typed into a dialog
            chat.runtime.emit(Returned(text))
        raise
    attachments = {each.name: each for each in (*old.attachments, *new.attachments)}
    images = dict.fromkeys((*old.images, *new.images))
    files = await offer_revert(chat, old.id)
    _rewind(chat, old.id, None, files.notice, worth_keeping=True)
    agent.say(User(text=text, attachments=tuple(attachments.values()), images=tuple(images)))
    chat.attachments.items.clear()
    await agent.answer()


@command("fork", "[ENTRY]", "Go on in a copy of this session", completes=Completes(handles=Handles()))
async def fork(chat: Chat, arguments: str) -> Notice:
    session = chat.session
    if session.empty:
        raise ChatError("usage", "There is nothing to fork yet.")
    end = _end_of_fork(chat, arguments) if arguments else session.next_id
    original = session.record.id
    files = await offer_revert(chat, end, leaving=True)
    opens_an_old_branch = any(each.to < end <= each.id for each in session.branch.rewound)
    chat.open(library.fork(chat.runtime.catalog, session, end), continues=True)
    if opens_an_old_branch:
        await name_repeats_of_dropped(chat)
    if files.notice:
        chat.runtime.emit(files.notice)
    return Notice(f"This is a copy. The original is unchanged: /sessions {original}")


def _end_of_fork(chat: Chat, name: str) -> int:
    """Return the first entry that a fork at this handle leaves out. A call's results go with the call."""
    log = chat.session.log
    point = log.entry(parse_handle(name) or 0)
    if point is None:
        raise ChatError("usage", f'Nothing is stored as "{one_line(name, 40)}". Write: /fork, or /fork e12')
    if isinstance(point, Rewind):
        return point.id
    later = (entry.id for entry in log.forwards(point.id + 1) if isinstance(entry, User | Assistant | Cut | Rewind))
    return next(later, chat.session.next_id)


@command("branches", "", "List what /retry and /edit replaced", during_turn="runs without arguments")
async def branches(chat: Chat, arguments: str) -> Notice:
    log = chat.session.log
    lines = []
    for old in islice(log.backwards(Rewind), _MOST_BRANCHES):
        assert isinstance(old, Rewind)
        texts = (entry.text for entry in log.forwards(old.to, old.id) if isinstance(entry, Message) and entry.text)
        lines.append(f"/fork {handle(old.id)}  {one_line(next(texts, ''), 70)}")
    if not lines:
        return Notice("There are no old branches. /retry and /edit leave one each.")
    return Notice("\n".join(["What /retry and /edit replaced. Each opens as a session of its own:", *lines]))


def _last_input(chat: Chat, verb: str) -> User:
    session = chat.session
    inputs = (each for each in session.log.backwards(User, page=4) if session.branch.for_model(each.id))
    if isinstance(asked := next(inputs, None), User):
        return asked
    raise ChatError("usage", f"There is nothing to {verb} yet.")


def _rewind(chat: Chat, to: int, answering: int | None, files: Notice | None, *, worth_keeping: bool) -> None:
    rewound = rewind(chat.session, to, answering)
    chat.runtime.emit(Opened())
    if worth_keeping or rewound.cuts or rewound.pins:
        lines = [f"The old branch stays: /fork {handle(rewound.rewind.id)} opens it."]
        lines += [f"Taken back with it: {handle(cut.id)}, {cut_line(cut)}." for cut in rewound.cuts]
        lines += [f"No longer pinned: {one_line(text, 80)}" for text in rewound.pins]
        chat.runtime.emit(Notice("\n".join(lines)))
    if files:
        chat.runtime.emit(files)
