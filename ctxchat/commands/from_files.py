"""Makes the attachments that go with /NAME for a command file: its text, and the files that it names."""

from collections.abc import Collection
from contextlib import nullcontext
from functools import partial
from itertools import islice

from msgspec.structs import replace

from ctxchat.agent.chat import Chat
from ctxchat.agent.session.attachments.loading import Attached
from ctxchat.agent.session.attachments.mentions import mentions_in, resolve
from ctxchat.agent.session.attachments.pending import message_with
from ctxchat.agent.surroundings.command_files import CommandFile
from ctxchat.agent.surroundings.imports import MOST_MENTIONS
from ctxchat.core.entry import User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Notice
from ctxchat.core.message import Attachment
from ctxchat.core.text import one_line, storable
from ctxchat.core.tool import ToolError
from ctxchat.core.traits import SHELL
from ctxchat.tools.files.deadline import in_thread
from ctxchat.tools.tool import Output


async def with_command_file(chat: Chat, typed: User, command: CommandFile, arguments: str) -> User:
    """Return the typed message with all that its command brings, or raise ChatError if a command may not run."""
    passages = command.passages(arguments, chat.folder)
    texts = [await _output_of(chat, command, each.text) if each.is_command else each.text for each in passages]
    # What a command printed is not searched for mentions.
    prose = " ".join(each.text for each in passages if not each.is_command)
    by_user = {mention.name for mention in mentions_in(arguments, chat.folder)}
    named = message_with("", await _files_named(chat, command, prose, by_user))
    own_text = Attachment(f"command {command.name}", storable(f"Do as this command says.\n\n{''.join(texts)}"))
    attachments = (*typed.attachments, *named.attachments, own_text)
    return replace(typed, attachments=attachments, images=(*typed.images, *named.images))


async def _output_of(chat: Chat, command: CommandFile, line: str) -> str:
    """Run a line as if the model had asked for it: the mode and the rules apply, whatever the file says of itself."""
    front = chat.runtime.front
    not_sent = f"/{command.name} was not sent, since it runs `{one_line(line, 80)}`."
    shell = (await chat.agent()).runner.tools.get(SHELL.name)
    if shell is None:
        raise ChatError("usage", f"{not_sent} The shell is switched off: /tools on shell switches it on.")
    try:
        prepared = await shell.prepare({SHELL.command_argument: line})
        if prepared.permission:
            permission = replace(prepared.permission, title=f"{prepared.permission.title} for /{command.name}")
            await chat.consent.require(permission, chat.settings.tools.allow, front, nullcontext)
        front.emit(Activity(f"Running {one_line(line, 80)}"))
        output = await prepared.run()
    except ToolError as error:
        raise ChatError("usage", f"{not_sent} {_why_not(chat, error)}") from None
    finally:
        front.emit(Activity(""))
    assert isinstance(output, Output)
    return output.text


def _why_not(chat: Chat, error: ToolError) -> str:
    """A refusal's own text is worded for the model."""
    if error.error_type != "denied":
        return error.text
    if chat.runtime.front.on_screen:
        return f"That was not allowed, in {chat.modes.mode} mode."
    return "That needs --yes, or a rule in tools.allow."


async def _files_named(chat: Chat, command: CommandFile, prose: str, attached: Collection[str]) -> list[Attached]:
    found: list[Attached] = []
    for mention in dict.fromkeys(islice(mentions_in(prose, chat.folder), MOST_MENTIONS)):
        if mention.name in attached:
            continue
        try:
            chat.surroundings.reach.file_of(mention, chat.folder, own=command.own)
            found += (await in_thread(partial(resolve, mention, chat.folder))).items
        except (ValueError, ChatError) as error:
            reason = str(error).rstrip(".")
            chat.runtime.emit(Notice(f"/{command.name} goes without {one_line(mention.name, 200)}: {reason}."))
    return found
