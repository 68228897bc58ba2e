"""`/tools`: what the model may use, what that costs, and how the MCP servers are doing."""

import difflib
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ctxchat.agent.chat import Chat
from ctxchat.agent.toolset import all_tools
from ctxchat.context.request.builder import definition_text
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice, Show
from ctxchat.core.server import ServerState
from ctxchat.core.text import one_line, plural

_USAGE = "/tools, /tools off NAME, /tools on NAME, or /tools restart SERVER"


@dataclass(frozen=True, slots=True)
class ToolLine:
    name: str
    description: str
    tokens: int  # of its definition
    on: bool
    offered: bool

    @property
    def state(self) -> str:
        return "on" if self.offered else "no room" if self.on else "off"


def tool_lines(chat: Chat) -> list[ToolLine]:
    if (agent := chat.joined) is None:
        return []
    engine = agent.engine
    offered = set(engine.offered)
    return [
        ToolLine(
            each.name,
            each.description,
            engine.meter.count(definition_text(each.definition)),
            chat.toolbox.is_on(each.name),
            each.name in offered,
        )
        for each in all_tools(agent, chat.toolbox)
    ]


def server_line(server: ServerState) -> str:
    detail = plural(len(server.tools), "tool") if server.state == "ready" else server.reason
    return f"MCP server {server.name}: {server.state}{detail and ', ' + detail}"


def tools_summary(chat: Chat, lines: list[ToolLine]) -> str:
    if chat.joined and not chat.joined.engine.speaker.model.tools:
        return "This model takes no tools."
    sent = [line for line in lines if line.offered]
    return f"{plural(len(sent), 'definition')} in each request, {sum(line.tokens for line in sent):,} tokens."


async def tools(chat: Chat, arguments: str) -> None:
    await chat.agent()
    verb, *names = arguments.split() or [""]
    match verb.lower(), names:
        case "", _:
            lines = tool_lines(chat)
            rows = [f"{line.state:<8}{line.tokens:>5}  {line.name}: {one_line(line.description, 60)}" for line in lines]
            servers = map(server_line, chat.toolbox.servers.states())
            chat.services.emit(Show("tools", "\n".join([tools_summary(chat, lines), *rows, *servers])))
        case "on" | "off", [_, *_]:
            chosen = [found for name in names for found in _named(chat, name)]
            chat.toolbox.switched |= dict.fromkeys(chosen, verb.lower() == "on")
            chat.toolbox.version += 1
            await chat.agent()
            chat.services.emit(Notice(f"Switched {verb.lower()}, until you quit: {', '.join(chosen)}."))
        case "restart", [_, *_] if " ".join(names) in chat.settings.mcp:
            chat.toolbox.servers.restart(" ".join(names))
        case "restart", [_, *_]:
            raise ChatError("usage", f"The MCP servers are: {', '.join(chat.settings.mcp) or 'none'}.")
        case _:
            raise ChatError("usage", f"Write: {_USAGE}")


def _named(chat: Chat, name: str) -> list[str]:
    """A tool, a server's tools, or those that match a pattern."""
    known = [line.name for line in tool_lines(chat)]
    served = [tool for server in chat.toolbox.servers.states() if server.name == name for tool in server.tools]
    if found := served or [each for each in known if fnmatchcase(each, name)]:
        return found
    close = difflib.get_close_matches(name, known, 1)
    raise ChatError(
        "usage",
        f"There is no tool {one_line(name, 70)}. " + (f"Did you mean {close[0]}?" if close else "/tools lists them."),
    )
