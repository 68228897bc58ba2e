"""The tools from outside a session: MCP servers, and which tools the user has switched off."""

from fnmatch import fnmatchcase

from ctxchat.agent.services import Services
from ctxchat.core.event import Notice
from ctxchat.core.server import ServerState
from ctxchat.tools.mcp.servers import Servers


class Toolbox:
    def __init__(self, services: Services) -> None:
        self._services = services
        self.switched: dict[str, bool] = {}  # by /tools, which beats the settings
        self.version = 0  # rises when the list of tools may have changed
        self._failures: dict[str, str] = {}  # the reason last told, by server
        self.servers = self._servers()

    def start(self) -> None:
        self.servers.start()

    def is_on(self, name: str) -> bool:
        enabled = self._services.settings.tools.enabled
        return self.switched.get(name, enabled is None or any(fnmatchcase(name, each) for each in enabled))

    async def renew(self) -> None:
        """After a change of the servers' settings."""
        await self.servers.close()
        self.servers = self._servers()
        self.servers.start()
        self.version += 1

    def _servers(self) -> Servers:
        home = self._services.home
        # Not the workspace: a file there must not be able to stand in for a server's program.
        folder = home.config if home.config.is_dir() else home.data
        return Servers(self._services.settings.mcp, home.logs, folder, self._changed)

    def _changed(self, state: ServerState) -> None:
        self.version += 1
        if state.state == "ready":
            self._failures.pop(state.name, None)
        elif state.state == "failed" and self._failures.get(state.name) != state.reason:
            self._failures[state.name] = state.reason
            text = f"The MCP server {state.name} failed: {state.reason.rstrip('.')}."
            self._services.emit(Notice(f"{text} The other tools still work. /tools restart {state.name} tries again."))
