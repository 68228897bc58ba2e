"""The two ways in which a model adds to long-term memory: its tool, and proposals when a session ends."""

import re
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from ctxchat.agent.prompts import prompt
from ctxchat.agent.session.session import Session
from ctxchat.agent.summary.summariser import Summariser
from ctxchat.context.cuts import stubs
from ctxchat.context.cuts.summary import fill
from ctxchat.context.notes import fence, quote
from ctxchat.core import traits
from ctxchat.core.entry import Result, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Event, Notice, announced
from ctxchat.core.text import one_line
from ctxchat.core.tool import Permission, ToolError
from ctxchat.recall.memories import LONGEST, Memories, checked_fact
from ctxchat.tools.tool import PreparedCall, Tool, built_in

_MOST_PROPOSED = 8
_MOST_TOKENS_READ = 30_000
_LONGEST_MESSAGE = 2000  # characters


class _Remember(Struct):
    fact: str
    scope: Literal["user", "workspace"] = "user"
    replaces: int = 0


def remember_tool(memories: Memories, session: Session, emit: Callable[[Event], None]) -> Tool:
    async def prepare(arguments: _Remember) -> PreparedCall:
        try:
            fact = checked_fact(arguments.fact)
            old = memories.get(arguments.replaces) if arguments.replaces else None
        except ChatError as error:
            emit(Notice(f"The model could not remember something. {error.text}"))
            raise ToolError("bad_arguments", error.text) from None

        async def run() -> str:
            source = f"the model, in session {session.record.id}"
            added = memories.add(fact, source, local=arguments.scope == "workspace", replaces=arguments.replaces)
            emit(added.notice())
            return f"Remembered as number {added.memory.id}."

        title = "Remember this for later sessions? Tool results or attachments may have put it there"
        detail = f"{fact}\n\nIn place of: {old.text}" if old else fact
        asking = Permission(traits.REMEMBER.name, title, f"remembering “{one_line(fact, LONGEST)}”", detail)
        return PreparedCall(run, asking if _has_outside_text(session) else None)

    description = "Save a lasting fact about the user for later sessions. replaces: an outdated one's number."
    return built_in(traits.REMEMBER, description, _Remember, prepare)


async def propose_memories(
    memories: Memories, session: Session, summariser: Summariser, emit: Callable[[Event], None]
) -> None:
    """Have a model suggest facts from what the user typed since the last time. None is used until it is kept."""
    since = session.scratch.get("proposed up to", int) or 0
    said = [
        each.text
        for each in session.log.forwards(since)
        if isinstance(each, User) and session.branch.for_model(each.id)
    ]
    if not said:
        return
    caller = await summariser.caller("memory")
    weigh = caller.connected.meter.ceiling
    template = prompt("memory")
    room = min(caller.room(template), _MOST_TOKENS_READ)
    known = stubs.head("\n".join(f"- {each.text}" for each in reversed(memories.all())), room // 4, weigh)
    typed = stubs.head_and_tail("\n\n".join(text[:_LONGEST_MESSAGE] for text in said), room * 3 // 4, weigh)
    with announced(emit, "Looking for things to remember"):
        completion = await caller.ask(fill(template, messages=fence(quote(typed)), known=known or "(nothing)"))
    lines = completion.text.splitlines()
    if completion.finish != "done":
        lines = lines[:-1]  # the last one may be cut off
    facts = [found[1] for line in lines if (found := re.match(rf"\s*[-*•] +(.{{8,{LONGEST}}})$", line))]
    await memories.database.writer.until_free()
    before = {each.id for each in memories.all()}
    fresh = [
        memories.add(fact, f"session {session.record.id}", proposed=True).memory for fact in facts[:_MOST_PROPOSED]
    ]
    session.scratch.put("proposed up to", session.next_id)
    if rows := list(dict.fromkeys(each.line for each in fresh if each.id not in before)):
        emit(Notice("\n".join(["Proposed for memory. /memory keep N keeps one:", *rows])))


def _has_outside_text(session: Session) -> bool:
    return any(
        (isinstance(entry, Result) and traits.traits_of(entry.name).brings_outside_text)
        or (isinstance(entry, User) and bool(entry.attachments or entry.images))
        for entry in session.log.backwards(Result, User)
    )
