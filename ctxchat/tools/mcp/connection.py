"""One connection to an MCP server, from its handshake to its end."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ctxchat.core.message import Json
from ctxchat.core.server import Handshake
from ctxchat.core.text import one_line, storable
from ctxchat.core.tool import ToolError, ToolErrorType
from ctxchat.core.trust import certificate_fault
from ctxchat.tools.mcp import oauth
from ctxchat.tools.mcp.launch import Unusable
from ctxchat.tools.mcp.progress import CallProgress
from ctxchat.tools.mcp.results import convert
from ctxchat.tools.mcp.sdk import import_sdk
from ctxchat.tools.mcp.transport import ServerTransport
from ctxchat.tools.tool import Output

if TYPE_CHECKING:
    import anyio
    from mcp import Client
    from mcp.types import ListRootsResult
    from mcp.types import Tool as Listed

HANDSHAKE_SECONDS = 60.0  # npx and uvx download a server the first time
_CLOSING_SECONDS = 2.0
_BEFORE_LISTENING_AGAIN = 5.0  # seconds, after a server has closed the stream on which it tells of changes
_MOST_PAGES = 100  # of a list of tools
_LONGEST_FAILURE = 2000  # characters of a failed call's result
# With these codes of JSON-RPC a server refuses a call as it stands, so the call did not run.
_REFUSALS: dict[int, ToolErrorType] = {-32600: "failed", -32601: "failed", -32602: "bad_arguments"}
_SESSION_GONE = "It no longer knows this session."
_UNKNOWN = "Its outcome is unknown: check what it did before you call it again."

_log = logging.getLogger(__name__)


class Connection:
    """It connects at once. The SDK must be entered and left in one task, so the connection has its own."""

    def __init__(
        self,
        name: str,
        transport: ServerTransport,
        on_change: Callable[[], None],
        previous: "Connection | None",
        remembered: str | None,
    ) -> None:
        """`remembered` is the handshake that worked last time."""
        self.handshake: Handshake | None = None  # once one has worked
        self.listed: list[Listed] | None = None
        self.instructions = ""
        self.reason = ""  # why it is over
        self.wanted_scopes: tuple[str, ...] | None = None  # None unless it is over for want of a sign-in
        self.settled = asyncio.Event()
        self._name = name
        self._remembered = remembered
        self._lost = ""  # why the latest handshake failed
        self._transport = transport
        self._on_change = on_change
        self._client: Client | None = None
        self._scope: anyio.CancelScope | None = None
        self._over = asyncio.Event()
        self._tools_changed = asyncio.Event()
        self._moved = asyncio.Event()
        self._calls = 0  # in flight
        self.task: asyncio.Task[None] = asyncio.create_task(self._live(previous.task if previous else None))

    async def _live(self, previous: asyncio.Task[None] | None) -> None:
        try:
            if previous:  # its child may hold a port or a lock
                await asyncio.wait([previous], timeout=_CLOSING_SECONDS)
            await asyncio.to_thread(import_sdk)
            await self._try_handshakes()
        except Exception as error:
            self._fail_with(error)
        finally:
            self._fail("The connection ended.")

    async def _try_handshakes(self) -> None:
        """Some older servers exit on a handshake that they do not know, so each one gets a fresh start."""
        reasons: dict[Handshake, str] = {}
        for handshake in self._transport.handshakes(self._remembered):
            if self.reason:
                return
            self._lost = ""
            self.handshake = None
            try:
                await self._connect(handshake)
            except Exception as error:
                if self.handshake or _is_final(error):
                    raise
                self._lost = self._lost or _cause(error)
            if self._client or self.reason:
                return
            if self._transport.turned_away:
                self._fail(self._lost)
                return
            reasons[handshake] = self._transport.explain(self._lost)
        self.end(reasons["initialize"])  # the others most likely say only that the server does not know them
        self._on_change()

    async def _connect(self, handshake: Handshake) -> None:
        """Shake hands, and then serve until the connection is over."""
        import anyio
        from mcp import Client

        timer = asyncio.get_running_loop().call_later(HANDSHAKE_SECONDS, self._give_up)
        try:
            # Unlike a task's cancel, this one lets the SDK stop the child.
            with anyio.CancelScope() as self._scope:
                async with Client(
                    self._transport.open(handshake, self._lose),
                    mode="auto" if handshake == "discover" else "legacy",
                    cache=None,
                    validate_tool_results=False,
                    list_roots_callback=self._roots,
                    message_handler=self._hear,
                ) as client:
                    fell_back = handshake == "discover" and client.session.initialize_result
                    self.handshake = "initialize" if fell_back else handshake
                    self.listed = await _list_tools(client)
                    self._client = client
                    self.instructions = storable(client.instructions or "").strip()
                    timer.cancel()
                    self.settled.set()
                    self._on_change()
                    await self._serve(client)
        finally:
            timer.cancel()

    def _lose(self, cause: str) -> None:
        """The other side has gone. During a handshake that ends only this try."""
        if self._client:
            self._fail(cause)
        elif self._scope:
            self._lost = cause
            self._scope.cancel()

    async def _serve(self, client: "Client") -> None:
        import anyio

        async with anyio.create_task_group() as group:
            for duty in (self._subscribe, self._refresh_tools, self._announce_moves):
                group.start_soon(duty, client)
            await self._over.wait()
            group.cancel_scope.cancel()
        # Only its own refusal shows that a call did not run, so the others in flight get time for theirs.
        with anyio.move_on_after(_CLOSING_SECONDS / 2):
            while self._calls and self.reason == _SESSION_GONE:
                await anyio.sleep(0.01)

    async def _roots(self, context: object) -> "ListRootsResult":
        from mcp.types import ListRootsResult

        roots = [{"uri": folder.absolute().as_uri(), "name": folder.name} for folder in self._transport.roots()]
        return ListRootsResult.model_validate({"roots": roots})

    async def _hear(self, message: object) -> None:
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            self._tools_changed.set()

    async def _subscribe(self, client: "Client") -> None:
        """Since the protocol of 2026, a server tells of changes only on a stream that the client keeps open."""
        from mcp.client.subscriptions import SubscriptionLost

        tools = client.server_capabilities.tools
        with suppress(Exception):  # an older or unwilling server
            while tools and tools.list_changed:
                with suppress(SubscriptionLost):
                    async with client.listen(tools_list_changed=True) as changes:
                        self._tools_changed.set()  # one may have come before the stream
                        async for _ in changes:
                            self._tools_changed.set()
                await asyncio.sleep(_BEFORE_LISTENING_AGAIN)

    async def _refresh_tools(self, client: "Client") -> None:
        while await self._tools_changed.wait():
            self._tools_changed.clear()
            try:
                async with asyncio.timeout(HANDSHAKE_SECONDS):
                    self.listed = await _list_tools(client)
            except Exception:
                _log.exception("An MCP server keeps its old tools")
            else:
                self._on_change()
            await asyncio.sleep(0.1)  # a server may answer each listing with another notice

    async def _announce_moves(self, client: "Client") -> None:
        from mcp.types import RootsListChangedNotification

        # Servers of the newer protocol ask for the roots whenever they need them.
        while client.session.initialize_result and await self._moved.wait():
            self._moved.clear()
            with suppress(Exception):  # the next call finds out what is wrong
                await client.session.send_notification(RootsListChangedNotification())

    def move(self, workspace: Path) -> bool:
        """Follow to another workspace. Return False if the server has to be started again for that."""
        if follows := self._transport.move(workspace):
            self._moved.set()
        return follows

    def _give_up(self) -> None:
        self._fail(f"It did not finish its handshake in {HANDSHAKE_SECONDS:g} s.")

    def _fail_with(self, error: Exception) -> None:
        scopes = oauth.scopes_wanted(_first(error))
        if scopes is None:
            self._fail(_cause(error))
        elif not self.reason:
            self.wanted_scopes = scopes
            self.end(self._transport.why_sign_in())
            self._on_change()

    def _fail(self, cause: str) -> None:
        if not self.reason:
            self.end(self._transport.explain(cause))
            self._on_change()

    def end(self, reason: str) -> None:
        if self.reason:
            return
        self.reason = reason
        self.settled.set()
        self._over.set()
        if self._scope and not self._client:
            self._scope.cancel()
        elif not self._scope:
            self.task.cancel()
        asyncio.get_running_loop().call_later(_CLOSING_SECONDS, self.task.cancel)

    async def call(self, tool: str, arguments: Json, seconds: float, shown: CallProgress) -> str | Output:
        import httpx2
        from mcp.client.oauth import OAuthError
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        async def note_progress(progress: float, total: float | None, message: str | None) -> None:
            shown.note(progress, total, self._transport.hide(message or ""))

        await self.settled.wait()
        if self.reason or not self._client:
            raise self._down()
        self._transport.stderr.stop_logging()
        self._calls += 1
        try:
            async with asyncio.timeout(seconds):
                result = await self._client.call_tool(tool, arguments, progress_callback=note_progress)
        except TimeoutError:
            raise ToolError("timed_out", f"{self._name} did not answer in {seconds:g} s. {_UNKNOWN}") from None
        except SessionNotFoundError:
            self.end(_SESSION_GONE)  # no failure to tell of, since the call connects again
            raise self._down() from None
        except OAuthError as error:
            if self._transport.lacks_a_new_sign_in():
                self.end("The user has signed in since it was connected.")  # the call connects again
            self._fail_with(error)
            raise self._down() from None
        except ConnectionClosedError as error:
            self._fail(_cause(error))
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise self._down() from None
            raise ToolError(
                "unknown_outcome", f"{self._name} was lost during the call. {_UNKNOWN} {self.reason}"
            ) from None
        except Exception as error:
            said = one_line(self._transport.hide(_cause(error)), 500)
            if isinstance(error, MCPError) and error.code in _REFUSALS:
                raise ToolError(_REFUSALS[error.code], said) from None
            raise ToolError("unknown_outcome", f"The call failed: {said} {_UNKNOWN}") from None
        finally:
            self._calls -= 1
        converted = await asyncio.to_thread(convert, result)
        if result.is_error:
            raise ToolError("failed", self._transport.hide(converted.text)[:_LONGEST_FAILURE])
        text = self._transport.hide_tokens(converted.text)
        return converted._replace(text=text) if converted.images else text

    def _down(self) -> ToolError:
        if self.wanted_scopes is not None:
            text = f"{self._name} needs a sign-in, so the call did not run. Only the user can sign in, through /tools."
            return ToolError("unavailable", text)
        return ToolError("unavailable", f"{self._name} is down, so the call did not run. {self.reason}", retryable=True)


async def _list_tools(client: "Client") -> "list[Listed]":
    from mcp.shared.exceptions import ConnectionClosedError, MCPError

    if not client.server_capabilities.tools:
        return []
    found: dict[str, Listed] = {}
    cursor = None
    followed: set[str] = set()
    for _ in range(_MOST_PAGES):
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError as error:
            if cursor != "" or isinstance(error, ConnectionClosedError):
                raise
            break  # An empty cursor is a cursor, but some older servers mean the end by it.
        found |= {tool.name: tool for tool in page.tools}
        cursor = page.next_cursor
        if cursor is None or cursor in followed:
            break
        followed.add(cursor)
    return [found[name] for name in sorted(found)]


def _first(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _is_final(error: BaseException) -> bool:
    """Return whether the server was not even reached, or did not let us in, so that no other handshake can help."""
    import httpx2
    from mcp.client.oauth import OAuthError

    error = _first(error)
    final = Unusable | OAuthError | httpx2.ConnectError | httpx2.ConnectTimeout
    return any(isinstance(each, final) for each in (error, error.__cause__))


def _cause(error: BaseException) -> str:
    import httpx2
    from mcp.client.oauth import OAuthError

    error = _first(error)
    if isinstance(error, Unusable):
        return str(error)
    if isinstance(error, OAuthError):
        return f"Its sign-in cannot be used just now. {oauth.explain(error)}"
    if fault := certificate_fault(error):
        return fault.text("its host")
    if isinstance(error, httpx2.HTTPStatusError):  # its own words quote the address
        return f"{error.response.reason_phrase}."
    for each in (error, error.__cause__):
        if isinstance(each, httpx2.HTTPError):
            return f"Cannot reach it: {str(each).rstrip('.') or type(each).__name__}."
    return f"{str(error).rstrip('.') or type(error).__name__}."
