"""What the user has allowed. Only the user's own answers and settings add to it."""

import asyncio
from contextlib import nullcontext
from fnmatch import fnmatchcase

from ctxchat.agent.allowance import Allowance
from ctxchat.agent.services import Services
from ctxchat.core.tool import Permission, ToolError


class Consent:
    """Lasts while a session is open."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._granted: set[str] = set()
        self._one_at_a_time = asyncio.Lock()

    async def require(self, permission: Permission, allowance: Allowance | None) -> None:
        """Raises ToolError for a no."""
        services = self._services
        if services.yes or any(fnmatchcase(permission.tool, pattern) for pattern in services.settings.tools.allow):
            return
        async with self._one_at_a_time:
            if permission.scope in self._granted:
                return
            with allowance.paused() if allowance else nullcontext():
                verdict = await services.asker.permit(permission)
            if verdict.allow == "session":
                self._granted.add(permission.scope)
        if verdict.allow == "no":
            reason = verdict.reason.strip().rstrip(".") or "the user said no"
            raise ToolError("denied", f"Not allowed: {reason}. Do not try it again unchanged.")
