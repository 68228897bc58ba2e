"""Chooses the tools that a model is offered."""

import dataclasses

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.agent.agent import Agent
from ctxchat.agent.delegate import delegate_tool
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import FrontEnd
from ctxchat.agent.tools.jobs import job_tool
from ctxchat.agent.tools.memory import remember_tool
from ctxchat.agent.tools.notes import notes_tool
from ctxchat.agent.tools.toolbox import Toolbox
from ctxchat.context.cuts import stubs
from ctxchat.core import traits
from ctxchat.core.copies import Quoted
from ctxchat.core.entry import Result, Spend, User
from ctxchat.core.handles import image_handle, parse_handle
from ctxchat.core.model import Charge, Usage
from ctxchat.core.pricing import PriceSource
from ctxchat.core.recall import split_handle
from ctxchat.core.search import SearchHit, WebSearch
from ctxchat.core.surroundings import SKILL_HANDLE
from ctxchat.core.tool import ToolError
from ctxchat.providers.catalog.table import search_rate
from ctxchat.providers.litellm_files import release_date
from ctxchat.recall.memories import Memories
from ctxchat.tools.files.changing import change_tools
from ctxchat.tools.files.readers import read_tools
from ctxchat.tools.shell.tool import Background
from ctxchat.tools.stored import read_stored_tool
from ctxchat.tools.tool import Output, PreparedCall, Tool, built_in
from ctxchat.tools.web.fetching import fetch_tool
from ctxchat.tools.web.searching import search_tool

_EARLIEST_COMPACTION = 0.5  # of the trigger. A model that may ask sooner loses detail for nothing.


class _Compact(Struct):
    focus: str = ""


class _RecallArguments(Struct):
    query: str


class _Ask(Struct):
    question: str


def toolset(agent: Agent, toolbox: Toolbox, front: FrontEnd | None = None) -> list[Tool]:
    return [tool for tool in all_tools(agent, toolbox, front) if toolbox.is_on(tool.name)]


def all_tools(agent: Agent, toolbox: Toolbox, front: FrontEnd | None = None) -> list[Tool]:
    """Return the tools with the most needed first, since a small window gets only the start of the list.

    A sub-agent's tools are given the user's `front` end, since nobody reads the notices of its own.
    """
    runtime = agent.runtime
    front = front or runtime.front
    window = agent.window
    tools = [_read_stored(agent)]
    if agent.workspace.root.is_dir():
        tools += read_tools(agent.workspace)
        if agent.purpose != "delegate":
            tools += change_tools(
                agent.workspace, runtime.child_environment, runtime.settings.tools.timeout, _background(agent, toolbox)
            )
    tools.append(_recall(agent))
    if agent.purpose == "delegate":
        return tools + _web(agent, front)
    if agent.jobs and agent.workspace.root.is_dir():
        tools.append(job_tool(agent.jobs))
    tools += _served(toolbox)  # the user set these up, so they come before our own conveniences
    memories = Memories(runtime.catalog.database, window.session.record.workspace)
    tools.append(notes_tool(window))
    tools.append(remember_tool(memories, window.session, runtime.emit))
    if runtime.settings.context.strategy != "off":
        tools.append(_compact(window))
    tools.append(_ask_user())
    tools.append(delegate_tool(agent, lambda helper: toolset(helper, toolbox, front)))
    return tools + _web(agent, front)


def _web(agent: Agent, front: FrontEnd) -> list[Tool]:
    runtime = agent.runtime
    web = runtime.settings.web
    if not web.search:
        return [fetch_tool()]
    provider = web.search.strip().lower()

    async def search(query: str) -> list[SearchHit]:
        hits = await runtime.transport.search(WebSearch(query, provider, web.search_url))
        _bill_search(agent, front, provider)
        return hits

    return [fetch_tool(), search_tool(provider, search, front.tell_once)]


def _bill_search(agent: Agent, front: FrontEnd, provider: str) -> None:
    rate = search_rate(provider)
    if rate == 0:
        return
    spend = Spend(purpose="search", model=provider, usage=Usage(0, 0), reported=False, charge=None)
    if rate:
        spend = replace(spend, charge=Charge(), unsplit=rate, price_source=PriceSource("table", release_date()))
    elif agent.runtime.settings.limits.cost:
        front.tell_once(f"limits.cost cannot cover web searches, since litellm has no price for {provider}.")
    agent.window.session.append(spend)


def _background(agent: Agent, toolbox: Toolbox) -> Background | None:
    """A model that could neither read nor stop a job may not start one."""
    if agent.jobs is None or not toolbox.is_on(traits.JOB.name):
        return None
    return Background(agent.jobs.start, lambda: traits.JOB.name in agent.window.offered)


def _served(toolbox: Toolbox) -> list[Tool]:
    servers = {name: server for server in toolbox.servers.states() for name in server.tools}
    return [dataclasses.replace(tool, server=servers.get(tool.name)) for tool in toolbox.servers.tools()]


def _recall(agent: Agent) -> Tool:
    async def prepare(arguments: _RecallArguments) -> PreparedCall:
        async def run() -> Output:
            budget = agent.window.budget
            room = min(budget.recall(agent.runtime.settings.recall.budget), budget.offload_over, budget.tokens // 6)
            found = await agent.recaller.for_tool(arguments.query, room)
            if not found.hits:
                return Output("Nothing matches. Try other words.")
            return Output(f"[{found.opening}]\n{found.text}", sources=found.sources)

        return PreparedCall(run)

    description = "Search this whole conversation by key words, also what you no longer see."
    if agent.runtime.settings.recall.scope != "session":
        description = "Search this whole conversation and the user's other ones by key words."
    return built_in(traits.RECALL, description, _RecallArguments, prepare)


def _ask_user() -> Tool:
    async def prepare(arguments: _Ask) -> PreparedCall:
        if not arguments.question.strip():
            raise ToolError("bad_arguments", "The question is empty.")

        async def run() -> str:
            return "Asked. The answer will be the user's next message."

        return PreparedCall(run)

    return built_in(
        traits.ASK_USER, "Stop and ask the user, when you cannot go on without their answer.", _Ask, prepare
    )


def _read_stored(agent: Agent) -> Tool:
    window = agent.window

    def page(text: str) -> str:
        room = min(window.budget.offload_over, window.budget.tokens // 4)
        return stubs.head(text, max(room - 40, 20), window.meter.ceiling)

    def note(name: str) -> str:
        if not (entry_id := parse_handle(name)):
            return ""
        return "; ".join(filter(None, [agent.staleness.note(entry_id), _where_images_are(window, entry_id)]))

    def read(name: str) -> Quoted:
        if name.startswith(SKILL_HANDLE):
            return Quoted(agent.briefing.reader.read_skill(name.removeprefix(SKILL_HANDLE)))
        session, rest = split_handle(name)
        if session:
            return agent.recaller.read_elsewhere(session, rest)
        return window.session.read_for_model(name)

    return read_stored_tool(read, page, note)


def _where_images_are(window: ContextWindow, entry_id: int) -> str:
    """Images are read one at a time, since a provider may take fewer than a message has."""
    entry = window.session.entry(entry_id)
    if not isinstance(entry, User | Result) or not entry.images or not window.model.profile.vision:
        return ""
    names = (image_handle(entry_id, index) for index in range(len(entry.images)))
    return f"its images are stored as {', '.join(names)}"


def _compact(window: ContextWindow) -> Tool:
    async def prepare(arguments: _Compact) -> PreparedCall:
        if window.trigger.nearness(window.tokens, window.view.count) < _EARLIEST_COMPACTION:
            raise ToolError(
                "denied", f"The context holds only {window.tokens:,} tokens, under half its trigger. Go on."
            )

        async def run() -> str:
            return "Older messages are being summarised. Go on with the task."

        return PreparedCall(run)

    description = "Summarise older messages to free room, between tasks. focus names what to keep in detail."
    return built_in(traits.COMPACT, description, _Compact, prepare)
