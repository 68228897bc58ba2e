"""`/tools`: what the model may use, what that costs, and how the MCP servers are doing."""

import difflib
from fnmatch import fnmatchcase

from ctxchat.agent.chat import Chat
from ctxchat.agent.toolset import all_tools
from ctxchat.context.request.tools import definition_text
from ctxchat.core.error import ChatError
from ctxchat.core.report import Report, RuleForgotten, ToolLine, ToolsListed, ToolsSwitched
from ctxchat.core.text import one_line

_USAGE = "/tools, /tools off NAME, /tools on NAME, /tools forget RULE, or /tools restart SERVER"


def listed(chat: Chat) -> ToolsListed:
    servers = tuple(chat.toolbox.servers.states())
    kept, configured = chat.consent.rules, chat.settings.tools.allow
    if (agent := chat.connected) is None:
        return ToolsListed(servers=servers, kept=kept, configured=configured)
    offered, known = set(agent.window.offered), all_tools(agent, chat.toolbox)
    counts = {each.name: agent.window.meter.count(definition_text(each.definition)) for each in known}
    # The panel has the provider's count of them all, so each gets its share of that.
    sent = sum(count for name, count in counts.items() if name in offered)
    scale = agent.window.weights.parts["tools"] / sent if sent else 1
    lines = (
        ToolLine(
            each.name,
            each.description,
            round(counts[each.name] * scale),
            "on" if each.name in offered else "no room" if chat.toolbox.is_on(each.name) else "off",
        )
        for each in known
    )
    return ToolsListed(tuple(lines), servers, agent.window.model.tools, kept, configured)


async def tools(chat: Chat, arguments: str) -> Report | None:
    await chat.agent()
    verb, *names = arguments.split() or [""]
    match verb.lower(), names:
        case "", _:
            return listed(chat)
        case "on" | "off", [_, *_]:
            chosen, on = [found for name in names for found in _named(chat, name)], verb.lower() == "on"
            chat.toolbox.switched |= dict.fromkeys(chosen, on)
            chat.toolbox.version += 1
            await chat.agent()
            return ToolsSwitched(tuple(chosen), on)
        case "forget", [_, *_]:
            return _forget(chat, arguments.split(maxsplit=1)[1].strip())
        case "restart", [_, *_] if " ".join(names) in chat.settings.mcp:
            chat.toolbox.servers.restart(" ".join(names))
            return None
        case "restart", [_, *_]:
            raise ChatError("usage", f"The MCP servers are: {', '.join(chat.settings.mcp) or 'none'}.")
    raise ChatError("usage", f"Write: {_USAGE}")


def _forget(chat: Chat, rule: str) -> RuleForgotten:
    if rule in chat.consent.rules:
        chat.consent.forget(rule)
        return RuleForgotten(rule)
    if rule in chat.settings.tools.allow:
        raise ChatError("usage", f"{one_line(rule, 70)} comes from the setting tools.allow. Remove it there.")
    raise ChatError("usage", f"This workspace has no rule {one_line(rule, 70)}. /tools lists them.")


def _named(chat: Chat, name: str) -> list[str]:
    """A tool, a server's tools, or those that match a pattern."""
    known = [line.name for line in listed(chat).tools]
    served = [tool for server in chat.toolbox.servers.states() if server.name == name for tool in server.tools]
    if found := served or [each for each in known if fnmatchcase(each, name)]:
        return found
    close = difflib.get_close_matches(name, known, 1)
    raise ChatError(
        "usage",
        f"There is no tool {one_line(name, 70)}. " + (f"Did you mean {close[0]}?" if close else "/tools lists them."),
    )
