"""Keeps our own requests from spoiling one another, on a server whose slots share one window."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ctxchat.core.error import ModelError

Value = TypeVar("Value")


class Traffic:
    """Of one server."""

    def __init__(self) -> None:
        self.serial = False  # two requests have collided there
        self._running: set[asyncio.Future[None]] = set()
        self._begun = 0
        self._alone = asyncio.Lock()

    async def send(self, request: Callable[[], Awaitable[Value]]) -> Value:
        """An overflow without figures proves nothing while another request runs, so that one is sent again alone."""
        others, begun = bool(self._running), self._begun + 1
        try:
            return await self._tracked(request)
        except ModelError as error:
            if error.kind != "overflow" or error.limit or error.counted or not (others or self._begun > begun):
                raise
        async with self._alone:
            while self._running:
                await asyncio.wait(self._running)
            value = await self._tracked(request)
        self.serial = True
        return value

    async def _tracked(self, request: Callable[[], Awaitable[Value]]) -> Value:
        self._begun += 1
        self._running.add(ended := asyncio.get_running_loop().create_future())
        try:
            return await request()
        finally:
            self._running.remove(ended)
            ended.set_result(None)
