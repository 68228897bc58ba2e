"""The tools and MCP servers, with what each costs."""

from functools import partial

from ctxchat.api.client import Client
from ctxchat.api.wording import rule_lines, server_line, tools_summary
from ctxchat.core.report import ToolLine
from ctxchat.core.server import ServerState
from ctxchat.core.text import one_line
from ctxchat.tui.draw.block import Block, DrawnBlock
from ctxchat.tui.draw.line import Line, Span, say, spread
from ctxchat.tui.screens.listing import Listing

_INKS = {"on": "success", "ready": "success", "no room": "warning", "failed": "error"}


class Tools(Listing):
    KEYS = (("↑↓", "choose"), ("Enter", "switch a tool, restart a server, remove a rule"), ("Esc", "close"))

    def __init__(self, client: Client) -> None:
        self._client, self._inbox = client, client.inbox
        self._commands: list[str] = []
        super().__init__("Tools", "", self._blocks(), "")

    def take(self, key: str, number: int) -> None:
        if key in ("enter", " "):
            self._inbox.submit(self._commands[number])
            self.run_worker(self._show_again(number), exclusive=True)

    async def _show_again(self, number: int) -> None:
        await self._inbox.drain()
        self._menu.show(blocks := self._blocks())
        self._menu.point_at(blocks[min(number + 1, len(self._commands))])

    def _blocks(self) -> list[Block]:
        listed = self._client.tools()
        lines, servers = listed.tools, listed.servers
        self._commands = [f"/tools forget {rule}" for rule in listed.kept]
        self._commands += [f"/tools restart {server.name}" for server in servers]
        self._commands += [f"/tools {'on' if line.state == 'off' else 'off'} {line.name}" for line in lines]
        rules = [partial(_rule, text) for text in rule_lines(listed)]
        rows, configured = rules[: len(listed.kept)], rules[len(listed.kept) :]
        rows += [*(partial(_server, server) for server in servers), *(partial(_tool, line) for line in lines)]
        summary = tools_summary(listed)
        head = DrawnBlock(lambda width: say(summary, width, "muted"))
        return [
            head,
            *(DrawnBlock(row, action=f"row {at}") for at, row in enumerate(rows)),
            *map(DrawnBlock, configured),
        ]


def _rule(text: str, width: int) -> list[Line]:
    return say(text, width, "warning")


def _server(server: ServerState, width: int) -> list[Line]:
    return say(server_line(server), width, _INKS.get(server.state, "muted"))[:5]


def _tool(line: ToolLine, width: int) -> list[Line]:
    state = Span(f"{line.state:<8}", _INKS.get(line.state, "muted"))
    about = Span("  " + one_line(line.description, width), "muted")
    return [spread([state, Span(line.name), about], [Span(f" {line.tokens:,}")], width)]
