"""Feeds inputs to a chat that has no screen, and works out the exit status."""

import asyncio
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress

from ctxchat.agent.attachments import Attached
from ctxchat.agent.chat import Chat
from ctxchat.agent.services import Unattended
from ctxchat.cli.pipe import silence_stdout
from ctxchat.cli.printing import JsonPrinter, TextPrinter
from ctxchat.commands.inbox import Inbox
from ctxchat.core.error import ChatError
from ctxchat.core.event import Event, Failed, Notice, Quit, Review, TurnEnded
from ctxchat.core.message import Attachment


class _Showing(Unattended):
    def __init__(self, chat: Chat) -> None:
        self._emit = chat.services.emit

    async def review(self, question: Review) -> str | None:
        self._emit(Notice(f"{question.title}\n{question.text}"))
        return None


async def run_inputs(
    chat: Chat,
    inputs: Sequence[str | ChatError],
    attachments: list[Attachment],
    keep_unsent: Callable[[], str],
    *,
    as_json: bool,
) -> int:
    inbox, status, stopped = Inbox(chat), 0, False
    printer = JsonPrinter(chat) if as_json else TextPrinter()

    def watch(event: Event) -> None:
        nonlocal status, stopped
        stopped |= isinstance(event, Quit)
        if isinstance(event, Failed) or (isinstance(event, TurnEnded) and event.outcome in ("failed", "budget")):
            status = status or 1
        try:
            printer(event)
        except BrokenPipeError:  # the reader has had enough, as head does; the turn still ends and is saved
            silence_stdout()
            stopped = True

    def interrupt() -> None:
        nonlocal status, stopped
        status, stopped = 130, True
        inbox.interrupt()

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with suppress(NotImplementedError, AttributeError):  # Windows: Ctrl+C cancels this task instead
            asyncio.get_running_loop().add_signal_handler(getattr(signal, name), interrupt)
    chat.subscribe(watch)
    chat.asker = _Showing(chat)
    chat.tray.items += [Attached(each.name, each) for each in attachments]
    chat.begin()
    try:
        await chat.agent()
        for number, text in enumerate(inputs, 1):
            if stopped:
                break
            chat.services.lasting = number < len(inputs)
            if isinstance(text, ChatError):
                chat.services.emit(Failed(text.kind, text.text))
            else:
                inbox.submit(text)
                await inbox.drain()
        if not stopped and chat.settings.memory.extract:
            inbox.submit("/quit")
            await inbox.drain()
    except ChatError:  # the model cannot be used, as begin has reported
        chat.services.emit(Notice(keep_unsent()))
        return 2
    finally:
        await inbox.close()
    return status
