"""The one layer that tries again, for models and tools alike."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from itertools import count
from typing import TypeVar

from ctxchat.agent.runtime import Runtime
from ctxchat.core.error import ModelError
from ctxchat.core.event import Activity
from ctxchat.core.text import one_line
from ctxchat.core.tool import ToolError

Value = TypeVar("Value")

_LONGEST_WAIT = 120  # seconds; a server that asks for more is as good as down


async def with_retries(
    runtime: Runtime,
    attempt: Callable[[], Awaitable[Value]],
    *,
    allowed: Callable[[], bool] = lambda: True,
    shown: bool = True,
) -> Value:
    """Only passing faults are tried again, and only while `allowed`."""
    settings = runtime.settings.retry
    for number in count(1):
        try:
            return await attempt()
        except (ModelError, ToolError) as error:
            passing, asked = (error.passing, error.retry_after) if isinstance(error, ModelError) else (error.passing, 0)
            if not passing or number >= settings.attempts or (asked or 0) > _LONGEST_WAIT or not allowed():
                raise
            backoff = min(settings.delay * 2 ** (number - 1), 30) * random.uniform(0.75, 1.25)
            reason, next_try = one_line(error.text, 90), f" Try {number + 1} of {settings.attempts}"
            await _count_down(runtime if shown else None, max(backoff, asked or 0), reason, next_try)
    raise AssertionError


async def _count_down(runtime: Runtime | None, seconds: float, reason: str, next_try: str) -> None:
    try:
        for left in range(max(math.ceil(seconds), 1), 0, -1):
            if runtime:
                runtime.emit(Activity(f"{reason}{next_try} in {left} s", f"{next_try} in {left} s"))
            await asyncio.sleep(seconds - (left - 1))
            seconds = left - 1
    finally:
        if runtime:
            runtime.emit(Activity(""))
