"""Runs a command of the user's own."""

import json
import re
import time

from msgspec.structs import replace

from ctxchat.agent.chat import Chat
from ctxchat.agent.session.attachments.loading import Attached
from ctxchat.agent.tools.runner import watched
from ctxchat.commands.command import command
from ctxchat.core.error import ChatError
from ctxchat.core.event import Calling
from ctxchat.core.message import Attachment, ToolCall
from ctxchat.core.report import ShellRan
from ctxchat.core.text import one_line
from ctxchat.core.tool import ToolError
from ctxchat.core.traits import SHELL
from ctxchat.tools.shell.tool import MOST_SECONDS, prepare_command
from ctxchat.tools.tool import PreparedCall, result_of

_WAY_TO_KEEP = "To keep a process running, have the model start it in the background."


@command("shell", "COMMAND", "Run a command, and send its output with your next message")
async def shell(chat: Chat, arguments: str) -> ShellRan:
    """Run a command and attach its output. With "!" straight before the command, the output is only shown."""
    attaching = not re.match(r"!(?!\s)", arguments)
    line = arguments if attaching else arguments[1:]
    if not line:
        raise ChatError("usage", "Write: /shell COMMAND. Its output goes with your next message.")
    call = ToolCall("", SHELL.name, json.dumps({"command": line}))
    began = time.monotonic()
    prepared = prepare_command(line, chat.folder, chat.runtime.child_environment(), MOST_SECONDS, _WAY_TO_KEEP)
    chat.runtime.emit(Calling(call))
    try:
        with watched(prepared, call, chat.runtime.emit):
            output = await prepared.run()
            assert not isinstance(output, PreparedCall)
            result = result_of(call, output)
    except ToolError as error:
        result = result_of(call, error)
    if attaching:
        name = "output of " + one_line(line, 80).replace('"', "'")
        chat.attachments.items.append(Attached(name, Attachment(name, f"$ {line}\n{result.text}")))
    result = replace(result, seconds=time.monotonic() - began)
    return ShellRan(call, result, attaching)
