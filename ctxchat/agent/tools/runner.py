"""Runs a reply's tool calls: checks each, asks where it must, and logs a result for every one."""

import asyncio
import difflib
import json
import logging
from itertools import groupby

from msgspec.structs import replace

from ctxchat.agent.model.retry import with_retries
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import Runtime
from ctxchat.agent.tools.consent import Asking, Consent
from ctxchat.context.cuts.stubs import PLACEHOLDER
from ctxchat.context.notes import unquote
from ctxchat.context.request.messages import NOT_RUN, UNKNOWN_OUTCOME
from ctxchat.core.entry import Assistant, Result, Started
from ctxchat.core.error import ChatError
from ctxchat.core.event import Calling
from ctxchat.core.message import ToolCall
from ctxchat.core.text import one_line, storable
from ctxchat.core.tool import ToolError
from ctxchat.tools.tool import Job, Tool, WithImages

_log = logging.getLogger(__name__)
_SIDE_BY_SIDE = 8


class ToolRunner:
    def __init__(self, runtime: Runtime, window: ContextWindow, consent: Consent) -> None:
        self._runtime, self._window, self._consent = runtime, window, consent
        self.tools: dict[str, Tool] = {}
        self._slots = asyncio.Semaphore(_SIDE_BY_SIDE)

    @property
    def changing(self) -> list[str]:
        """The names of the tools with side effects."""
        return [name for name, tool in self.tools.items() if tool.side_effects]

    @property
    def harmless(self) -> list[str]:
        return [name for name, tool in self.tools.items() if not tool.side_effects]

    async def run(self, reply: Assistant, asking: Asking) -> list[Result]:
        """Neighbouring calls without side effects run side by side, and any other runs alone."""
        reply = replace(reply, calls=tuple(call.meant() for call in reply.calls))
        tasks: dict[int, asyncio.Task[tuple[str | WithImages, bool]]] = {}
        started: set[int] = set()
        results: list[Result] = []
        try:
            for _, group in groupby(
                range(len(reply.calls)), lambda index: self._alone(reply.calls[index]) and index + 1
            ):
                batch = {index: asyncio.create_task(self._answer(reply, index, started, asking)) for index in group}
                tasks |= batch
                for index, task in batch.items():
                    results.append(self._append_result(reply, index, *await task))
        except asyncio.CancelledError:
            for task in tasks.values():
                task.cancel()
            outcomes = dict(zip(tasks, await asyncio.gather(*tasks.values(), return_exceptions=True), strict=True))
            for index in range(len(results), len(reply.calls)):
                cut_short = (UNKNOWN_OUTCOME if index in started else NOT_RUN).result, False
                self._append_result(
                    reply, index, *(found if isinstance(found := outcomes.get(index), tuple) else cut_short)
                )
            raise
        finally:
            for task in tasks.values():
                task.cancel()
        return results

    def refuse(self, reply: Assistant, reason: str) -> None:
        for index in range(len(reply.calls)):
            self._append_result(reply, index, ToolError("not_run", f"Not run: {reason}.", retryable=True).result, False)

    def _alone(self, call: ToolCall) -> bool:
        return call.name in self.tools and self.tools[call.name].side_effects

    def _append_result(self, reply: Assistant, index: int, output: str | WithImages, success: bool) -> Result:
        name, (text, images) = reply.calls[index].name, (output, ()) if isinstance(output, str) else output
        result = Result(reply=reply.id, index=index, name=name, text=storable(text), success=success, images=images)
        return self._window.session.append(result)

    async def _answer(
        self, reply: Assistant, index: int, started: set[int], asking: Asking
    ) -> tuple[str | WithImages, bool]:
        call = reply.calls[index]
        self._runtime.emit(Calling(call))
        try:
            async with self._slots:
                tool = self._tool(call)
                job = await self._job(tool, call, reply)
                if job.permission:
                    await self._consent.require(self._runtime, job.permission, asking)
                self._window.session.append(Started(reply=reply.id, index=index))
                started.add(index)
                return await with_retries(self._runtime, job.run, allowed=lambda: not tool.side_effects), True
        except ToolError as error:
            _log.info("%s failed: %s", call.name, error.error_type, exc_info=error.__cause__)
            return error.result, False
        except Exception as error:
            if isinstance(error, ChatError) and error.kind == "storage":
                raise
            _log.exception("%s crashed", call.name)
            return ToolError("failed", one_line(f"{type(error).__name__}: {error}", 300)).result, False

    def _tool(self, call: ToolCall) -> Tool:
        offered = self._window.offered
        if call.name in self.tools:  # one that the window had no room to describe may still be used
            return self.tools[call.name]
        close = difflib.get_close_matches(call.name, offered, 3) or offered[:20]
        hint = f"There is: {', '.join(close)}." if close else "Answer without tools."
        raise ToolError("unknown_tool", f"There is no tool {one_line(call.name, 80)}. {hint}")

    async def _job(self, tool: Tool, call: ToolCall, reply: Assistant) -> Job:
        arguments = call.parsed()
        if arguments is None or (reply.finish == "length" and not call.arguments.strip()):
            why = (
                "Your reply was cut off by its length limit" if reply.finish == "length" else "They are no JSON object"
            )
            raise ToolError("bad_arguments", f"The call was not run: its arguments are broken. {why}. Send it again.")
        if tool.side_effects and PLACEHOLDER.search(call.arguments):
            text = (
                "The arguments hold a [ctxchat: …] note, which only stands in for stored text. Send the real content."
            )
            raise ToolError("bad_arguments", text)
        return await tool.prepare(json.loads(unquote(json.dumps(arguments, ensure_ascii=False))))
