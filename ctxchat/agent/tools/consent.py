"""What the user has allowed. Only the user's own answers and settings add to it."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase

from ctxchat.agent.runtime import Runtime
from ctxchat.core.tool import Permission, ToolError

Asking = Callable[[], AbstractContextManager[None]]
"""Entered while the user is being asked."""


class Consent:
    """Lasts while a session is open."""

    def __init__(self) -> None:
        self._granted: set[str] = set()
        self._one_at_a_time = asyncio.Lock()

    async def require(self, runtime: Runtime, permission: Permission, asking: Asking) -> None:
        """Raises ToolError for a no."""
        listed = any(fnmatchcase(permission.tool, pattern) for pattern in runtime.settings.tools.allow)
        if runtime.yes or (listed and not permission.beyond_allow_list):
            return
        async with self._one_at_a_time:
            if permission.scope in self._granted:
                return
            with asking():
                verdict = await runtime.front.asker.permit(permission)
            if verdict.allow == "session":
                self._granted.add(permission.scope)
        if verdict.allow == "no":
            reason = verdict.reason.strip().rstrip(".") or "the user said no"
            raise ToolError("denied", f"Not allowed: {reason}. Do not try it again unchanged.")
