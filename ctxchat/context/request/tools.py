"""Chooses the tool definitions that a request has room for."""

import json
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from ctxchat.context.notes import quote
from ctxchat.core.message import OTHER_TOOLS, Json

_NAMED = 0.25  # of the room: the most that the names of the tools left out may take


class Described(NamedTuple):
    definition: Json
    server: str = ""  # the MCP server that it comes from


def definition_text(definition: Json) -> str:
    return json.dumps(definition, ensure_ascii=False, separators=(",", ":"))


def choose_tools(tools: Sequence[Described], room: float, most: int | None, count: Callable[[str], int]) -> list[Json]:
    """`tools` come most needed first. If any of a server's are left out, one more tool leads to all that are."""
    texts = [quote(definition_text(tool.definition)) for tool in tools]
    sizes = list(map(count, texts))

    def fitting(room: float, most: int) -> list[int]:
        taken: list[int] = []
        # A server's tools go together: half of them would look to the model like all there is.
        for _, group in groupby(range(len(tools)), lambda at: tools[at].server or at):
            places = list(group)[: most - len(taken)]
            if (size := sum(sizes[at] for at in places)) <= room:
                taken, room = taken + places, room - size
        return taken

    def left_out() -> list[Described]:
        return [tool for at, tool in enumerate(tools) if at not in taken]

    taken = fitting(room, most or len(tools))
    if not any(tool.server for tool in left_out()) or (plain := count(definition_text(_other_tools("")))) > room:
        return [json.loads(texts[at]) for at in taken]
    taken = fitting(room - plain - min(room * _NAMED, count(_names(tools))), (most or len(tools) + 1) - 1)
    spare, others = room - sum(sizes[at] for at in taken), left_out()
    servers = ", ".join(dict.fromkeys(tool.server for tool in others if tool.server))
    ways = (_other_tools(text) for text in (f" They are: {_names(others)}.", f" They are from: {quote(servers)}."))
    leading = next((each for each in ways if count(definition_text(each)) <= spare), _other_tools(""))
    return [*(json.loads(texts[at]) for at in taken), leading]


def _names(tools: Sequence[Described]) -> str:
    return ", ".join(tool.definition["function"]["name"] for tool in tools)


def _other_tools(about: str) -> Json:
    description = f"More tools. Look one up with query, then call it with name and arguments (JSON).{about}"
    parameters = {"type": "object", "properties": {name: {"type": "string"} for name in ("query", "name", "arguments")}}
    return {"type": "function", "function": {"name": OTHER_TOOLS, "description": description, "parameters": parameters}}
