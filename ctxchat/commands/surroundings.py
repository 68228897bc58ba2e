"""The commands for a folder's instruction files and for skills."""

from ctxchat.agent.chat import Chat
from ctxchat.core.error import ChatError
from ctxchat.core.report import Report, SkillsListed


async def trust(chat: Chat, arguments: str) -> Report:
    if arguments.lower() not in ("", "off"):
        raise ChatError("usage", "Write /trust to trust this folder, or /trust off to take that back.")
    briefing, reader = (await chat.agent()).briefing, chat.surroundings
    try:
        reader.trust(not arguments)
    finally:
        briefing.renew()
    return reader.report()


async def skills(chat: Chat, arguments: str) -> Report:
    reader = chat.surroundings
    skipped = tuple(each for each in reader.read().skipped if each.endswith("skills"))
    rows = tuple((each.name, each.description, reader.shown(each.folder.parent)) for each in reader.skills.values())
    return SkillsListed(rows, skipped, tuple(reader.faults))
