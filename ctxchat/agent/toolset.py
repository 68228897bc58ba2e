"""Chooses the tools that a model is offered."""

from msgspec import Struct

from ctxchat.agent.cuts import Order
from ctxchat.agent.delegate import delegate_tool
from ctxchat.agent.notes import notes_tool
from ctxchat.agent.toolbox import Toolbox
from ctxchat.agent.turn import Agent
from ctxchat.context.cuts import stubs
from ctxchat.context.warner import nearness
from ctxchat.core.entry import parse_handle
from ctxchat.core.text import storable
from ctxchat.core.tool import ToolError
from ctxchat.tools.files.changing import change_tools
from ctxchat.tools.files.readers import read_tools
from ctxchat.tools.stored import read_stored_tool
from ctxchat.tools.tool import Job, Tool, built_in


class _Compact(Struct):
    focus: str = ""


class _Ask(Struct):
    question: str


def toolset(agent: Agent, toolbox: Toolbox) -> list[Tool]:
    return [tool for tool in all_tools(agent, toolbox) if toolbox.is_on(tool.name)]


def all_tools(agent: Agent, toolbox: Toolbox) -> list[Tool]:
    """The most needed first: a small window gets only the start of the list."""
    engine, services = agent.engine, agent.engine.services
    reading = [_read_stored(agent), *read_tools(agent.workspace)]
    if engine.purpose == "delegate":
        return [*reading, agent.recaller.tool()]
    changing = change_tools(agent.workspace, services.child_environment, services.settings.tools.timeout)
    compacting = [_compact(agent)] if services.settings.context.strategy != "off" else []
    return [
        *reading,
        *changing,
        agent.recaller.tool(),
        *toolbox.servers.tools(),  # the user set these up, so they come before our own conveniences
        notes_tool(engine),
        agent.keeper.tool(),
        *compacting,
        _ask_user(agent),
        delegate_tool(agent, lambda helper: toolset(helper, toolbox)),
    ]


def _ask_user(agent: Agent) -> Tool:
    async def prepare(arguments: _Ask) -> Job:
        if not arguments.question.strip():
            raise ToolError("bad_arguments", "The question is empty.")

        async def run() -> str:
            agent.questions.append(storable(arguments.question.strip()))
            return "Asked. The answer will be the user's next message."

        return Job(run)

    return built_in("ask_user", "Stop and ask the user, when you cannot go on without their answer.", _Ask, prepare)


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
