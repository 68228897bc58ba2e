"""Runs a tool's disk work off the event loop, for a bounded time."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

SECONDS = 20.0

Value = TypeVar("Value")


class OutOfTime(Exception):
    """The time is up, or nobody waits for the result any more."""


class Deadline:
    """The time by which a piece of disk work must stop."""

    def __init__(self) -> None:
        self._at = time.monotonic() + SECONDS

    def check(self) -> None:
        if time.monotonic() >= self._at:
            raise OutOfTime

    def expire(self) -> None:
        self._at = float("-inf")


async def in_thread(work: Callable[[Deadline], Value]) -> Value:
    """A thread cannot be cancelled, so `work` calls `check` as it goes."""
    deadline = Deadline()
    try:
        return await asyncio.to_thread(work, deadline)
    finally:
        deadline.expire()
