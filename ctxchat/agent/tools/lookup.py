"""Lets the model find the tools that a request had no room for, and tells the user which those are."""

from collections.abc import Sequence

from msgspec import Struct

from ctxchat.agent.model.window import ContextWindow
from ctxchat.context.cuts import stubs
from ctxchat.context.request.tools import definition_text
from ctxchat.core import traits
from ctxchat.core.message import OTHER_TOOLS
from ctxchat.core.text import one_line
from ctxchat.core.words import key_words
from ctxchat.tools.tool import PreparedCall, Tool, built_in

_MOST_SHOWN = 5  # definitions, to the model
_MOST_NAMED = 8  # tools, to the user


class _Query(Struct):
    query: str = ""


def lookup_tool(window: ContextWindow, tools: Sequence[Tool]) -> Tool:
    """Only a query gets here: a call that names a tool is run as that tool."""

    async def prepare(arguments: _Query) -> PreparedCall:
        async def run() -> str:
            rows = _rows_for(arguments.query, _left_out(window, tools))
            room = window.budget.offload_over * 9 // 10  # a longer result might be offloaded
            return stubs.head("\n".join(rows), room, window.meter.text)

        return PreparedCall(run)

    return built_in(traits.LOOKUP, "", _Query, prepare)


def _rows_for(query: str, tools: Sequence[Tool]) -> list[str]:
    """Return the definitions of the tools that fit a query best. If none does, return a list of them all."""
    wanted = key_words(query)

    def score(tool: Tool) -> int:
        return 2 * len(wanted & key_words(tool.name)) + len(wanted & key_words(tool.description))

    if best := sorted(filter(score, tools), key=score, reverse=True):
        return [definition_text(tool.definition["function"]) for tool in best[:_MOST_SHOWN]]
    return ["Look one of these up by name:", *(f"{tool.name}: {one_line(tool.description, 60)}" for tool in tools)]


def left_out_notice(window: ContextWindow, tools: Sequence[Tool]) -> str:
    """Tell the user which of their MCP tools a request leaves out. The text is empty if it leaves out none."""
    names = [tool.name for tool in _left_out(window, tools) if tool.server]
    if not names or not window.model.profile.tools:
        return ""
    most = window.model.profile.max_tools
    offered = window.offered
    why = f"{window.model.spec.id} takes {most} tools at most" if len(offered) == most else "The window is small"
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    reach = "The model can still look them up and call them" if OTHER_TOOLS in offered else "The model cannot use them"
    return f"{why}, so requests leave out {listed}. {reach}. /tools shows all, and switches others off."


def _left_out(window: ContextWindow, tools: Sequence[Tool]) -> list[Tool]:
    offered = {*window.offered, OTHER_TOOLS}
    return [tool for tool in tools if tool.name not in offered]
