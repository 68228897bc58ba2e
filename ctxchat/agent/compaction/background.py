"""Writes the next summary before it is needed, and runs its hooks, while the chat goes on."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from ctxchat.agent.compaction.cutter import Cutter
from ctxchat.agent.compaction.summariser import Summariser, Task
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import Runtime
from ctxchat.context.cuts.compact import Split, Summary
from ctxchat.context.cuts.steps import Stage
from ctxchat.core.error import ChatError

IDLE_SECONDS = 2.0

Value = TypeVar("Value")


@dataclass
class _Work:
    split: Split
    past: tuple[object, ...]
    exclusive: bool  # it occupies a server that answers one request at a time
    writing: "asyncio.Task[Summary | ChatError]"
    hooks: "asyncio.Task[str | ChatError] | None" = None


class BackgroundSummary:
    def __init__(self, runtime: Runtime, window: ContextWindow, summariser: Summariser, cutter: Cutter) -> None:
        self._runtime, self._window, self._summariser, self._cutter = runtime, window, summariser, cutter
        self.on_ready: Callable[[], None] = lambda: None
        self._work: _Work | None = None

    @property
    def stage(self) -> Stage:
        """A summary is thrown away when its part of the history changes."""
        if self._work and self._work.past != self._past():
            self.discard()
        if (work := self._work) is None:
            return "none"
        if not work.writing.done():
            return "writing"
        if work.hooks:
            return "ready" if work.hooks.done() else "hooks"
        return "written" if self._has_hooks and isinstance(work.writing.result(), Summary) else "ready"

    def start(self, split: Split, most_cost: float | None, *, exclusive: bool) -> None:
        view = self._window.view.after()

        async def write() -> Summary:
            await asyncio.sleep(IDLE_SECONDS if exclusive else 0)
            with self._summariser.compacting():
                return await self._summariser.write(Task(view, split, most_cost=most_cost))

        self._work = _Work(split, self._past(), exclusive, self._begin(write))

    def start_hooks(self) -> None:
        """Not before the summary is due, since one that is thrown away must not have set them off."""
        if (work := self._work) and isinstance(summary := work.writing.result(), Summary):
            work.hooks = self._begin(lambda: self._cutter.run_hooks(work.split, summary))

    async def swap_in(self) -> None:
        """Waits for it, and raises ChatError if it failed. An interrupt leaves it as it is, for the next try."""
        assert self._work
        work = self._work
        try:
            summary = await _outcome(work.writing)
            if self.stage == "written":
                self.start_hooks()
            await self._cutter.swap_in(work.split, summary, await _outcome(work.hooks) if work.hooks else "")
        except ChatError:
            self.discard()
            raise

    def give_way(self) -> None:
        """The user is no longer idle."""
        if self._work and self._work.exclusive and not self._work.writing.done():
            self.discard()

    def discard(self) -> None:
        work, self._work = self._work, None
        for task in (work.writing, work.hooks) if work else ():
            if task:
                task.cancel()

    @property
    def _has_hooks(self) -> bool:
        return bool(self._runtime.settings.hooks.before_compact or self._runtime.settings.hooks.after_compact)

    def _begin(self, work: Callable[[], Awaitable[Value]]) -> "asyncio.Task[Value | ChatError]":
        async def guarded() -> Value | ChatError:
            try:
                return await work()
            except Exception as error:
                return self._runtime.explained(error)

        task = asyncio.create_task(guarded())
        task.add_done_callback(lambda task: None if task.cancelled() else self.on_ready())
        return task

    def _past(self) -> tuple[object, ...]:
        window, view = self._window, self._window.view
        return window.session.revision, view.compaction and view.compaction.id, view.summary, window.budget


async def _outcome(task: "asyncio.Task[Value | ChatError]") -> Value:
    if isinstance(outcome := await asyncio.shield(task), ChatError):
        raise outcome
    return outcome
