"""The user's MCP servers, and their tools as ours."""

import asyncio
import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal

from ctxchat.core.message import Json
from ctxchat.core.server import ServerSpec, ServerState
from ctxchat.core.text import one_line, storable
from ctxchat.core.tool import Need, Permission, ToolError
from ctxchat.tools.mcp.connection import Connection
from ctxchat.tools.mcp.conversion import offered_names, parameters, prefixes
from ctxchat.tools.mcp.progress import CallProgress
from ctxchat.tools.mcp.transport import ServerTransport
from ctxchat.tools.showing import visible, visible_line
from ctxchat.tools.tool import Output, PreparedCall, Tool

if TYPE_CHECKING:
    from mcp.types import Tool as Listed

_LONGEST_DESCRIPTION = 1024  # some providers refuse more


class Servers:
    """A server that was lost keeps its tools and instructions, since calling one is what connects it again."""

    def __init__(
        self,
        specs: Mapping[str, ServerSpec],
        logs: Path | None,
        folder: Path,
        workspace: Path,
        on_change: Callable[[ServerState], None],
        handshakes: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        """`folder` is where programs are looked for, and where they start unless they have a cwd.

        `handshakes` holds the one to try first, by the server's name.
        """
        self._handshakes: dict[str, str | None] = dict(handshakes)
        self._workspace = workspace
        self._specs = dict(specs)
        self._logs = logs
        self._folder = folder
        self._on_change = on_change
        self._prefixes = prefixes(specs)
        self._connections: dict[str, Connection] = {}
        self._tools: dict[str, list[Tool]] = {name: [] for name in specs}
        self._instructions = dict.fromkeys(specs, "")
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    def start(self) -> None:
        for name in self._specs:
            if name not in self._connections and not self._closed:
                self._connect(name)

    async def settle(self, seconds: float, names: Collection[str] | None = None) -> None:
        """Wait until these servers, or else all, are ready or have failed, or until the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for name in self._specs if names is None else names:
                    while (connection := self._connections.get(name)) and not connection.settled.is_set():
                        await connection.settled.wait()

    def tools(self) -> list[Tool]:
        return [tool for tools in self._tools.values() for tool in tools]

    def states(self) -> list[ServerState]:
        return [self._state(name) for name in self._specs]

    def restart(self, name: str) -> None:
        """Connect anew, without waiting for the server. An unknown name raises KeyError."""
        if not self._closed:
            self._connect(name)
            self._on_change(self._state(name))

    def move(self, workspace: Path) -> None:
        if workspace != self._workspace:
            self._workspace = workspace
            for name, connection in list(self._connections.items()):
                if not connection.move(workspace):
                    self.restart(name)

    async def close(self) -> None:
        self._closed = True
        for connection in self._connections.values():
            connection.end("It was closed.")
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=3)

    def _connect(self, name: str) -> None:
        def changed() -> None:
            if self._connections[name] is not connection or self._closed:
                return
            self._handshakes[name] = connection.handshake
            if not connection.reason and connection.listed is not None:
                names = offered_names(self._prefixes[name], [each.name for each in connection.listed])
                self._tools[name] = [self._tool(name, names[each.name], each) for each in connection.listed]
                self._instructions[name] = connection.instructions
            self._on_change(self._state(name))

        log = self._logs and self._logs / f"mcp-{self._prefixes[name].removesuffix('__')}.log"
        transport = ServerTransport(name, self._specs[name], log, self._folder, self._workspace)
        if previous := self._connections.get(name):
            previous.end("It was restarted.")
        connection = self._connections[name] = Connection(
            name, transport, changed, previous, self._handshakes.get(name)
        )
        self._tasks.add(connection.task)
        connection.task.add_done_callback(self._tasks.discard)

    def _state(self, name: str) -> ServerState:
        connection = self._connections.get(name)
        tools = tuple(tool.name for tool in self._tools[name])
        if connection is None or not connection.settled.is_set():
            return ServerState(name, "starting", "", tools, self._instructions[name])
        state: Literal["failed", "ready", "needs sign-in"] = "failed" if connection.reason else "ready"
        if connection.wanted_scopes is not None:
            state = "needs sign-in"
        scopes = connection.wanted_scopes or ()
        instructions = self._instructions[name]
        return ServerState(name, state, connection.reason, tools, instructions, connection.handshake, scopes)

    def _tool(self, server: str, name: str, listed: "Listed") -> Tool:
        read_only = bool(listed.annotations and listed.annotations.read_only_hint)

        async def prepare(arguments: Json) -> PreparedCall:
            what = f"{visible_line(listed.name)} on the MCP server {visible_line(server)}"
            detail = visible(json.dumps(arguments, ensure_ascii=False, indent=2))
            needs = (Need(name, rule=name),)
            permission = Permission(
                name, f"Call {what}", f"calling {what}", detail, "json", needs=needs, may_change=not read_only
            )
            if storable(text := json.dumps(arguments, ensure_ascii=False)) != text:
                raise ToolError("bad_arguments", "The arguments hold half of a surrogate pair, which cannot be sent.")
            progress = CallProgress()
            return PreparedCall(
                lambda: self._call(server, listed.name, arguments, progress), permission, printed=progress.latest
            )

        description = one_line(listed.description or listed.title or listed.name, _LONGEST_DESCRIPTION)
        return Tool(name, description, parameters(listed.input_schema), prepare, side_effects=not read_only)

    async def _call(self, server: str, tool: str, arguments: Json, progress: CallProgress) -> str | Output:
        seconds = self._specs[server].timeout
        if not (connection := self._connections[server]).reason:
            was_ready = connection.settled.is_set()
            try:
                return await connection.call(tool, arguments, seconds, progress)
            except ToolError as error:
                # A server that has restarted shows it only by turning a call away.
                if not (error.passing and was_ready):
                    raise
        if self._connections[server].reason:
            self.restart(server)
        return await self._connections[server].call(tool, arguments, seconds, progress)
