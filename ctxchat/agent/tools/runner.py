"""Runs a reply's tool calls: checks each, asks where it must, and logs a result for every one."""

import asyncio
import difflib
import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from ctxchat.agent.model.retry import with_retries
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import FrontEnd
from ctxchat.agent.tools.consent import Asking, Consent
from ctxchat.config.settings import RetrySettings
from ctxchat.context.cuts.stubs import PLACEHOLDER
from ctxchat.context.notes import unquote
from ctxchat.context.request.messages import NOT_RUN, UNKNOWN_OUTCOME
from ctxchat.core.entry import Assistant, Diff, Result, Started
from ctxchat.core.error import ChatError
from ctxchat.core.event import Calling, Event, Running, Waiting
from ctxchat.core.message import ToolCall
from ctxchat.core.text import one_line
from ctxchat.core.tool import ToolError
from ctxchat.tools.files.versions import opposite
from ctxchat.tools.tool import Output, PreparedCall, Tool, result_of

_log = logging.getLogger(__name__)
_SIDE_BY_SIDE = 8  # So many calls without side effects run at once.
_TICK = 0.2  # seconds between two reports of a running call
_MOST_SUGGESTED = 20  # tools, to a model that called one with a name like none of them


class _Answer(NamedTuple):
    outcome: str | Output | ToolError
    diff: Diff | None = None
    seconds: float = 0.0


@dataclass
class _Progress:
    """Says how far one call has come."""

    started: bool = False
    # It has started, failed without starting, or asked the user.
    under_way: asyncio.Event = field(default_factory=asyncio.Event)


@contextmanager
def watched(prepared: PreparedCall, call: ToolCall, emit: Callable[[Event], None]) -> Iterator[None]:
    """Tell the front end how a call is getting on."""

    async def tell() -> None:
        began = time.monotonic()
        while True:
            emit(Running(call, time.monotonic() - began, prepared.printed()))
            await asyncio.sleep(_TICK)

    telling = asyncio.create_task(tell())
    try:
        yield
    finally:
        telling.cancel()


class ToolRunner:
    def __init__(
        self,
        window: ContextWindow,
        consent: Consent,
        front: FrontEnd,
        *,
        retry: RetrySettings,
        allow_rules: Sequence[str],
        until_writable: Callable[[], Awaitable[None]],
    ) -> None:
        """`allow_rules` is tools.allow. `until_writable` waits until the store is free."""
        self._window = window
        self._consent = consent
        self._front = front
        self._retry = retry
        self._allow_rules = allow_rules
        self._until_writable = until_writable
        self.tools: dict[str, Tool] = {}
        self._slots = asyncio.Semaphore(_SIDE_BY_SIDE)

    @property
    def changing(self) -> list[str]:
        """Return the names of the tools with side effects."""
        return [name for name, tool in self.tools.items() if tool.side_effects]

    @property
    def harmless(self) -> list[str]:
        return [name for name, tool in self.tools.items() if not tool.side_effects]

    async def run(self, reply: Assistant, asking: Asking) -> list[Result]:
        """Neighbouring calls without side effects run side by side, and any other runs alone."""
        reply = replace(reply, calls=tuple(call.meant() for call in reply.calls))
        tasks: dict[int, asyncio.Task[_Answer]] = {}
        progress = [_Progress() for _ in reply.calls]
        results: list[Result] = []
        try:
            for group in self._batches(reply.calls):
                for index in group:
                    tasks[index] = asyncio.create_task(self._answer(reply, index, progress[index], asking))
                for index in group:  # Every start is logged first, so that no handle depends on which call is quicker.
                    await progress[index].under_way.wait()
                for index in group:
                    results.append(self._append_result(reply, index, await tasks[index]))
        except asyncio.CancelledError:
            for task in tasks.values():
                task.cancel()
            outcomes = dict(zip(tasks, await asyncio.gather(*tasks.values(), return_exceptions=True), strict=True))
            for index in range(len(results), len(reply.calls)):
                answer = outcomes.get(index)
                if not isinstance(answer, _Answer):
                    answer = _Answer(UNKNOWN_OUTCOME if progress[index].started else NOT_RUN)
                self._append_result(reply, index, answer)
            raise
        finally:
            for task in tasks.values():
                task.cancel()
        return results

    def refuse(self, reply: Assistant, reason: str) -> None:
        refusal = _Answer(ToolError("not_run", f"Not run: {reason}.", retryable=True))
        for index in range(len(reply.calls)):
            self._append_result(reply, index, refusal)

    def _batches(self, calls: Sequence[ToolCall]) -> Iterator[list[int]]:
        """Yield the indexes of the calls that may run together, in order."""
        for alone, indexes in groupby(range(len(calls)), key=lambda index: self._alone(calls[index])):
            if alone:
                yield from ([index] for index in indexes)
            else:
                yield list(indexes)

    def _alone(self, call: ToolCall) -> bool:
        return call.name in self.tools and self.tools[call.name].side_effects

    def _append_result(self, reply: Assistant, index: int, answer: _Answer) -> Result:
        result = result_of(reply.calls[index], answer.outcome, reply=reply.id, index=index)
        seconds = round(answer.seconds, 1) if answer.seconds >= 1 else 0.0
        return self._window.session.append(replace(result, diff=answer.diff, seconds=seconds))

    async def _answer(self, reply: Assistant, index: int, progress: _Progress, asking: Asking) -> _Answer:
        call = reply.calls[index]

        @contextmanager
        def waiting() -> Iterator[None]:
            progress.under_way.set()
            self._front.emit(Waiting(call))
            with asking():
                yield

        try:
            self._front.emit(Calling(call))
            async with self._slots:
                tool = self._tool(call)
                self._consent.refuse_in_plan(call.name)  # before any other fault, which the model would try to mend
                prepared = await self._prepare(tool, call, reply)
                await self._permit(prepared, waiting)
                await self._until_writable()  # its start is saved before it runs
                self._window.session.append(Started(reply=reply.id, index=index))
                progress.started = True
                progress.under_way.set()
                while isinstance(answer := await self._carry_out(prepared, tool, call), PreparedCall):
                    prepared = answer
                    await self._permit(prepared, waiting)
                return answer
        except ToolError as error:
            _log.info("A tool failed", exc_info=error)
            return _Answer(error)
        except Exception as error:
            if isinstance(error, ChatError) and error.kind == "storage":
                raise
            _log.exception("A tool crashed")
            return _Answer(ToolError("failed", one_line(f"{type(error).__name__}: {error}", 300)))
        finally:
            progress.under_way.set()

    async def _permit(self, prepared: PreparedCall, asking: Asking) -> None:
        if prepared.permission:
            await self._consent.require(prepared.permission, self._allow_rules, self._front, asking)

    async def _carry_out(self, prepared: PreparedCall, tool: Tool, call: ToolCall) -> _Answer | PreparedCall:
        session = self._window.session
        began = time.monotonic()
        if prepared.change:
            session.append(prepared.change)
        try:
            with watched(prepared, call, self._front.emit):
                output = await with_retries(
                    prepared.run, self._retry, self._front.emit, allowed=lambda: not tool.side_effects
                )
        except ToolError:
            if prepared.change:
                session.append(opposite(prepared.change))
            raise
        if isinstance(output, PreparedCall):
            return output
        if isinstance(output, Output):
            for notice in output.notices:
                self._front.tell_once(notice)
        return _Answer(output, prepared.diff, time.monotonic() - began)

    def _tool(self, call: ToolCall) -> Tool:
        offered = self._window.offered
        if call.name in self.tools:  # one that the window had no room to describe may still be used
            return self.tools[call.name]
        close = difflib.get_close_matches(call.name, offered, 3) or offered[:_MOST_SUGGESTED]
        hint = f"There is: {', '.join(close)}." if close else "Answer without tools."
        raise ToolError("unknown_tool", f"There is no tool {one_line(call.name, 80)}. {hint}")

    async def _prepare(self, tool: Tool, call: ToolCall, reply: Assistant) -> PreparedCall:
        arguments = call.parsed()
        cut_off = reply.finish == "length"
        if arguments is None or (cut_off and not call.arguments.strip()):
            why = "Your reply was cut off by its length limit" if cut_off else "They are no JSON object"
            raise ToolError("bad_arguments", f"The call was not run: its arguments are broken. {why}. Send it again.")
        if tool.side_effects and PLACEHOLDER.search(call.arguments):
            text = (
                "The arguments hold a [ctxchat: …] note, which only stands in for stored text. Send the real content."
            )
            raise ToolError("bad_arguments", text)
        return await tool.prepare(json.loads(unquote(json.dumps(arguments, ensure_ascii=False))))
