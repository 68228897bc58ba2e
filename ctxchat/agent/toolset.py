"""Chooses the tools that a model is offered."""

from fnmatch import fnmatchcase

from msgspec import Struct

from ctxchat.agent.cuts import Order
from ctxchat.agent.delegate import delegate_tool
from ctxchat.agent.notes import notes_tool
from ctxchat.agent.turn import Agent
from ctxchat.context import stubs
from ctxchat.context.warner import nearness
from ctxchat.core.entry import parse_handle
from ctxchat.core.tool import ToolError
from ctxchat.tools.files import read_tools
from ctxchat.tools.stored import read_stored_tool
from ctxchat.tools.tool import Job, Tool, built_in


class _Compact(Struct):
    focus: str = ""


def toolset(agent: Agent) -> list[Tool]:
    """The most needed first: a small window gets only the start of the list."""
    engine = agent.engine
    tools = [_read_stored(agent), *read_tools(agent.workspace), agent.recaller.tool()]
    if engine.purpose == "chat":  # a sub-agent only reads
        tools += [notes_tool(engine), agent.keeper.tool()]
        tools += [_compact(agent)] if engine.services.settings.context.strategy != "off" else []
        tools.append(delegate_tool(agent, toolset))
    enabled = agent.engine.services.settings.tools.enabled
    return [tool for tool in tools if enabled is None or any(fnmatchcase(tool.name, each) for each in enabled)]


def _read_stored(agent: Agent) -> Tool:
    engine = agent.engine

    def page(text: str) -> str:
        room = min(engine.budget.offload_over, engine.budget.tokens // 4)
        return stubs.head(text, max(room - 40, 20), engine.meter.ceiling)

    def note(name: str) -> str:
        return agent.recaller.stale_note(entry_id) if (entry_id := parse_handle(name)) else ""

    return read_stored_tool(engine.session.read_stored, page, note)


def _compact(agent: Agent) -> Tool:
    engine = agent.engine

    async def prepare(arguments: _Compact) -> Job:
        if nearness(engine.trigger, engine.tokens, engine.view.count) < 0.5:
            raise ToolError(
                "denied", f"The context holds only {engine.tokens:,} tokens, under half its trigger. Go on."
            )

        async def run() -> str:
            agent.wanted_compaction = Order(focus=arguments.focus[:500])
            return "Older messages are being summarised. Go on with the task."

        return Job(run)

    description = "Summarise older messages to free room, between tasks. focus names what to keep in detail."
    return built_in("compact_conversation", description, _Compact, prepare)
