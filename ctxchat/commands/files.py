"""The commands that bring text in from files, and take it out to files and the clipboard."""

import os
import re
from functools import partial
from itertools import count, islice
from pathlib import Path

from ctxchat.agent.chat import Chat
from ctxchat.agent.session.attachments.globs import Found, attach_glob, split_glob
from ctxchat.agent.session.attachments.loading import attach_file, attach_page, locate, locate_lines
from ctxchat.commands.parse import whole_number
from ctxchat.core.entry import Assistant
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice
from ctxchat.core.message import Image
from ctxchat.core.report import Copy, Detached, Exported, FileAttached, Report
from ctxchat.core.text import plural
from ctxchat.store.files import write_whole
from ctxchat.tools.files.deadline import Deadline, in_thread


async def attach(chat: Chat, arguments: str) -> Report:
    if not arguments:
        raise ChatError("usage", "Write: /attach PATH or URL, or @PATH in a message. /detach takes them off again.")
    window, emit = (await chat.agent()).window, chat.runtime.emit
    found = await in_thread(partial(_gather, arguments, chat.folder))
    items, notes = found.items, "\n".join(found.notes)
    if not items:
        raise ChatError("usage", notes)
    if any(isinstance(item.content, Image) for item in items) and not window.model.vision:
        raise ChatError("usage", f"{chat.session.record.choice.name} cannot see images. Choose another with /model.")
    if notes:
        emit(Notice(notes))
    chat.attachments.items += items
    size = sum(chat.attachments.tokens(item, window.meter, window.model) for item in items)
    name = items[0].name if len(items) == 1 else f"{arguments} ({len(items)} files)"
    return FileAttached(name, size, fits=size <= window.budget.tokens, secret=items[0].secret)


def _gather(name: str, folder: Path, deadline: Deadline) -> Found:
    if re.match(r"https?://", url := name.strip("\"'<>"), re.IGNORECASE):
        return Found((attach_page(url, deadline),))
    path, lines = locate_lines(name, folder)
    if not os.path.lexists(path) and (glob := split_glob(name.strip("\"'"))):
        return attach_glob(*glob, folder, deadline)
    return Found((attach_file(path, lines, folder, deadline),))


async def detach(chat: Chat, arguments: str) -> Report:
    items, chat.attachments.items = chat.attachments.items, []
    return Detached(tuple(item.name for item in items))


async def copy(chat: Chat, arguments: str) -> Report:
    session, (first, _, number) = chat.session, arguments.lower().partition(" ")
    said = filter(session.branch.holds, session.log.backwards(Assistant, page=10))
    replies = (each.text for each in said if isinstance(each, Assistant) and each.text.strip())
    if first == "code":
        blocks = next(filter(None, map(_code_blocks, islice(replies, 50))), [])
        place = whole_number(number, "/copy code 2") if number else len(blocks)
        if not 1 <= place <= len(blocks):
            raise ChatError("usage", f"The latest reply with code has {plural(len(blocks), 'block')}.")
        text = blocks[place - 1]
    elif not (text := chat.session.read_stored(arguments) if arguments else next(replies, "")):
        raise ChatError("usage", "There is no reply to copy yet.")
    return Copy(text)


async def export(chat: Chat, arguments: str) -> Report:
    from ctxchat.formats.exporting import export_json, export_markdown

    if chat.session.empty:
        raise ChatError("usage", "There is nothing to export yet.")
    kind = arguments.lower() if arguments.lower() in ("md", "json") else ""
    path = locate("" if kind else arguments, chat.folder)
    try:
        if path.is_dir():
            path = _unused(
                path,
                re.sub(r"\W+", "-", chat.session.record.title.lower()).strip("-")[:50] or chat.session.record.id,
                kind or "md",
            )
        write = export_json if path.suffix.lower() == ".json" else export_markdown
        write_whole(path, write(chat.session.conversation()), overwrite=False)
    except FileExistsError:
        raise ChatError("usage", f"{path} exists already. Give another name.") from None
    except (OSError, ValueError) as error:
        raise ChatError("usage", f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from None
    return Exported(path)


def _code_blocks(text: str) -> list[str]:
    from markdown_it import MarkdownIt

    return [token.content.removesuffix("\n") for token in MarkdownIt().parse(text) if token.type == "fence"]


def _unused(folder: Path, stem: str, ending: str) -> Path:
    names = (folder / f"{stem}{f'-{number}' * (number > 1)}.{ending}" for number in count(1))
    return next(path for path in names if not path.exists())
