"""The commands for what is out of view: recall, long-term memory and notes."""

import re
from functools import partial
from typing import get_args

from msgspec.structs import replace

from ctxchat.agent.chat import Chat
from ctxchat.agent.tools.notes import write_notes
from ctxchat.commands.parse import given_or_edited, whole_number
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice, Review
from ctxchat.core.recall import Scope
from ctxchat.core.report import Forgotten, MemoriesListed, Remembered, Report, Rewritten, Searched
from ctxchat.core.text import one_line

_SCOPES: dict[str, Scope] = {each: each for each in get_args(Scope)}
_SCOPE = re.compile(r"(?<!\S)in:(all|workspace|session)(?:\s+|$)", re.IGNORECASE | re.ASCII)
_RECALL_USAGE = "/recall [in:all | in:workspace | in:session] QUERY"
_MEMORY_USAGE = "/memory add [workspace:] TEXT, /memory edit N TEXT, /memory forget N, or /memory keep N"


async def recall(chat: Chat, arguments: str) -> Report:
    named = _SCOPE.findall(arguments)
    if not (query := _SCOPE.sub("", arguments).strip()):
        raise ChatError("usage", f"Write: {_RECALL_USAGE}. To switch automatic recall off: /set recall.auto=false")
    scope = _SCOPES[named[-1].lower()] if named else chat.settings.recall.scope
    if (first := query.split()[0]).lower().startswith("in:"):
        chat.runtime.emit(Notice(f'"{one_line(first, 40)}" is no scope, so it is searched for. Write: {_RECALL_USAGE}'))
    agent = await chat.agent()
    hits = await agent.recaller.for_user(query, agent.window.budget.recall(chat.settings.recall.budget), scope)
    tokens = sum(agent.window.meter.count(hit.text) for hit in hits)
    wide = scope != "session" or chat.session.view.linked
    return Searched(query, tuple(hits), tokens, scope, chat.session.record.id if wide else "")


async def memory(chat: Chat, arguments: str) -> Report | None:
    report, agent = await _change_memory(chat, *_first_word(arguments)), chat.connected
    if arguments and agent and agent.inserts.outdated(edits=True):
        agent.cutter.drop_inserts()
    return report


async def _change_memory(chat: Chat, verb: str, rest: str) -> Report | None:
    memories = chat.memories
    match verb.lower():
        case "" | "list":
            return MemoriesListed(tuple(memories.all()))
        case "add":
            local = rest.lower().startswith("workspace:")
            return memories.add(rest.partition(":")[2] if local else rest, "you", local=local)
        case "edit":
            name, text = _first_word(rest)
            old = memories.get(whole_number(name, _MEMORY_USAGE))
            take = partial(memories.add, source="you", local=old.workspace is not None, replaces=old.id)
            return await given_or_edited(
                chat, text, Review(f"Memory {old.id}", old.text, old.origin, editing=True), take
            )
        case "forget":
            old = memories.get(whole_number(rest, _MEMORY_USAGE))
            memories.forget(old.id)
            return Forgotten(old)
        case "keep":
            proposed = [each.id for each in memories.all() if each.proposed]
            for number in proposed if rest.lower() == "all" else [whole_number(rest, _MEMORY_USAGE)]:
                chat.runtime.emit(Remembered(memories.put(replace(memories.get(number), proposed=False))))
            return None
    raise ChatError("usage", f"Write: {_MEMORY_USAGE}")


async def notes(chat: Chat, arguments: str) -> Report | None:
    window = (await chat.agent()).window
    now = window.view.notes
    note = "The model keeps these with its notes tool. They return after each compaction."

    def take(text: str) -> Report | None:
        if text.strip() == now:
            return None
        write_notes(window, text, by_user=True)
        return Rewritten("notes")

    return await given_or_edited(chat, arguments, Review("The notes", now, note), take)


def _first_word(text: str) -> tuple[str, str]:
    first, rest = [*text.split(maxsplit=1), "", ""][:2]
    return first, rest
