"""Takes what the user enters, and carries it out once, in order."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

from ctxchat.agent.chat import Chat
from ctxchat.commands.parse import Invocation, parse_input
from ctxchat.commands.table import BY_NAME, find
from ctxchat.core.error import ChatError
from ctxchat.core.event import Failed, QueueChanged, Returned
from ctxchat.core.text import storable


class Inbox:
    def __init__(self, chat: Chat) -> None:
        self._chat, self._emit = chat, chat.services.emit
        self._queue: deque[str] = deque()
        self._running: asyncio.Task[None] | None = None
        self._current: asyncio.Task[None] | None = None
        self._instant: set[asyncio.Task[None]] = set()
        self._closed = False
        self._unsent: list[str] = []
        chat.on_summary = self._wake

    @property
    def busy(self) -> bool:
        return self._current is not None or bool(self._queue)

    @property
    def queued(self) -> tuple[str, ...]:
        """The inputs that wait behind another."""
        return tuple(self._queue)[self._current is None :]

    def submit(self, text: str) -> None:
        text = storable(text)
        if not text.strip() and not self._chat.tray.items:
            return
        parsed = parse_input(text, BY_NAME)
        if self.busy and isinstance(parsed, Invocation) and _is_instant(parsed):
            if BY_NAME[parsed.name].name == "quit":
                self.interrupt()
            task = asyncio.create_task(self._guarded(lambda: self._take(text)))
            self._instant.add(task)
            task.add_done_callback(self._instant.discard)
            return
        self._queue.append(text)
        self._wake()
        self._emit(QueueChanged())

    def interrupt(self) -> None:
        """Stop what is running. What waited behind it goes back to the user."""
        waiting = list(self._queue)
        self._queue.clear()
        for task in (self._current, *self._instant):
            if task and not task.cancelling():
                task.cancel()
        if waiting:
            self._give_back("\n\n".join(waiting))
            self._emit(QueueChanged())

    def take_back(self) -> str | None:
        """The last input that is still waiting, for the user to change."""
        if not self.queued:
            return None
        text = self._queue.pop()
        self._emit(QueueChanged())
        return text

    async def drain(self) -> None:
        while self._running:
            await asyncio.wait([self._running])

    async def close(self) -> None:
        """Inputs that were never taken are kept as the draft."""
        if self._closed:
            return
        self._closed = True
        self.interrupt()
        if self._running and not self._current:
            self._running.cancel()
        await self.drain()
        if self._unsent:
            self._chat.session.save_draft("\n\n".join(filter(None, [*self._unsent, self._chat.session.draft])))
        await self._chat.close()

    def _give_back(self, text: str) -> None:
        if self._closed:
            self._unsent.append(text)
        else:
            self._emit(Returned(text))

    def _wake(self) -> None:
        if self._running is None and not self._closed:
            self._running = asyncio.create_task(self._run())
            self._running.add_done_callback(self._stopped)

    def _stopped(self, task: "asyncio.Task[None]") -> None:
        self._running = None
        if self._queue:
            self._wake()

    async def _run(self) -> None:
        while self._queue:
            text = self._queue.popleft()
            self._current = asyncio.create_task(self._guarded(partial(self._take, text)))
            await asyncio.sleep(0)  # once begun, it can give its text back if it is interrupted
            self._emit(QueueChanged())
            await asyncio.wait([self._current])
            self._current = None
            self._emit(QueueChanged())
        if not self._closed:
            await self._guarded(self._tidy)

    async def _tidy(self) -> None:
        """The work that can wait until the user is idle."""
        asyncio.get_running_loop().run_in_executor(None, self._chat.services.catalog.database.flush)
        if agent := self._chat.joined:
            await agent.pipeline.between_turns()
            agent.panel.announce()
        await self._chat.session.index_while(lambda: not self._queue)
        if agent := self._chat.joined:
            agent.recaller.catch_up()

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Exception as error:
            failure = self._chat.services.explained(error)
            self._emit(Failed(failure.kind, failure.text))

    async def _take(self, text: str) -> None:
        parsed = parse_input(text, BY_NAME)
        try:
            if isinstance(parsed, Invocation):
                command = find(parsed.name)
                if parsed.arguments and not command.arguments:
                    raise ChatError("usage", f"/{command.name} takes nothing after it. To send this, begin with //.")
                await command.run(self._chat, parsed.arguments)
                return
            agent = await self._chat.agent_with_tools()
            agent.say(self._chat.tray.message(parsed, self._chat.folder))
        except BaseException as error:
            if not isinstance(parsed, Invocation) or (
                isinstance(error, ChatError) and error.kind in ("usage", "settings")
            ):
                self._give_back(text)
            raise
        self._chat.tray.items.clear()
        await agent.answer()


def _is_instant(invocation: Invocation) -> bool:
    harmless = not invocation.arguments or invocation.name in ("copy", "find", "open", "theme")
    return invocation.name in BY_NAME and BY_NAME[invocation.name].instant and harmless
