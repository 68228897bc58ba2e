"""Writes the next summary before it is needed."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from ctxchat.agent.engine import Engine
from ctxchat.agent.summariser import write_summary
from ctxchat.context.cuts.compact import Split, Summary
from ctxchat.core.error import ChatError

IDLE_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class _Work:
    split: Split
    past: tuple[object, ...]
    task: "asyncio.Task[Summary | ChatError]"
    exclusive: bool  # it occupies a server that answers one request at a time


class Background:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.on_ready: Callable[[], None] = lambda: None
        self._work: _Work | None = None

    @property
    def split(self) -> Split | None:
        """Of the summary that is ready or under way, unless its part of the history has changed."""
        if self._work and self._work.past != self._past():
            self.discard()
        return self._work.split if self._work else None

    @property
    def ready(self) -> bool:
        return self.split is not None and self._work is not None and self._work.task.done()

    async def blocks_the_chat(self) -> bool:
        """Whether a summary would keep the chat's own server from answering."""
        writer, speaker = (await self._engine.writer()).model, self._engine.speaker.model
        return writer.serial and writer.spec.api_base == speaker.spec.api_base

    def start(self, split: Split, *, exclusive: bool) -> None:
        engine, view = self._engine, self._engine.view.after()

        async def write() -> Summary | ChatError:
            await asyncio.sleep(IDLE_SECONDS if exclusive else 0)
            try:
                return await write_summary(engine, view, split)
            except Exception as error:
                return engine.services.explained(error)

        self.discard()
        self._work = _Work(split, self._past(), asyncio.create_task(write()), exclusive)
        self._work.task.add_done_callback(lambda task: None if task.cancelled() else self.on_ready())

    async def take(self) -> tuple[Split, Summary | ChatError]:
        """Waits for it. An interrupt leaves it running."""
        assert self._work
        work = self._work
        outcome = await asyncio.shield(work.task)
        self._work = None
        return work.split, outcome

    def give_way(self) -> None:
        """The user is no longer idle."""
        if self._work and self._work.exclusive and not self._work.task.done():
            self.discard()

    def discard(self) -> None:
        if self._work:
            self._work.task.cancel()
            self._work = None

    def _past(self) -> tuple[object, ...]:
        view = self._engine.view
        return self._engine.session.revision, view.compaction and view.compaction.id, view.summary, self._engine.budget
