"""The commands for what is out of view: recall, long-term memory and notes."""

import time

from ctxchat.agent.chat import Chat
from ctxchat.agent.notes import write_notes
from ctxchat.commands.parse import given_or_edited, whole_number
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice, Recalled, Review, Show
from ctxchat.core.recall import Memory

_MEMORY_USAGE = "/memory add [workspace:] TEXT, /memory edit N TEXT, /memory forget N, or /memory keep N"


async def recall(chat: Chat, arguments: str) -> None:
    if not arguments:
        raise ChatError("usage", "Write: /recall QUERY. To switch automatic recall off: /set recall.auto=false")
    agent = await chat.agent()
    hits = await agent.recaller.search(arguments)
    tokens = sum(agent.engine.meter.count(hit.text) for hit in hits)
    chat.services.emit(Recalled(tuple(hits), tokens, automatic=False, query=arguments))


def memory_facts(memory: Memory) -> str:
    """Where it holds and where it came from."""
    day = time.strftime("%Y-%m-%d", time.localtime(memory.time))
    return f"{'this workspace' if memory.workspace else 'everywhere'}, from {memory.source}, {day}"


async def memory(chat: Chat, arguments: str) -> None:
    keeper = chat.keeper
    verb, rest = _first_word(arguments)
    match verb.lower():
        case "" | "list":
            rows = [
                f"{each.id}. {'(proposed) ' * each.proposed}{each.text}  [{memory_facts(each)}]"
                for each in keeper.all()
            ]
            chat.services.emit(
                Show("memory", "\n".join(rows) or "Nothing is remembered yet. /memory add TEXT adds a fact.")
            )
        case "add":
            local = rest.lower().startswith("workspace:")
            keeper.add(rest.partition(":")[2] if local else rest, "you", local=local)
        case "edit":
            name, text = _first_word(rest)
            old = keeper.get(whole_number(name, _MEMORY_USAGE))
            question = Review(f"Memory {old.id}", old.text, memory_facts(old), editing=True)
            await given_or_edited(chat, text, question, lambda answer: keeper.edit(old.id, answer))
        case "forget":
            keeper.forget(whole_number(rest, _MEMORY_USAGE))
        case "keep":
            proposed = [each.id for each in keeper.all() if each.proposed]
            for number in proposed if rest.lower() == "all" else [whole_number(rest, _MEMORY_USAGE)]:
                keeper.keep(number)
        case _:
            raise ChatError("usage", f"Write: {_MEMORY_USAGE}")


async def notes(chat: Chat, arguments: str) -> None:
    engine = (await chat.agent()).engine
    now = engine.view.notes
    note = "The model keeps these with its notes tool. They return after each compaction."

    def take(text: str) -> None:
        if text.strip() != now:
            write_notes(engine, text, by_user=True)
            chat.services.emit(Notice("The notes now read as you wrote them."))

    await given_or_edited(chat, arguments, Review("The notes", now, note), take)


def _first_word(text: str) -> tuple[str, str]:
    first, rest = [*text.split(maxsplit=1), "", ""][:2]
    return first, rest
