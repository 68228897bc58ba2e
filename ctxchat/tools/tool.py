"""What every tool is: a definition for the model, and a way from a call's arguments to its result."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from ctxchat.core.copies import Sources
from ctxchat.core.entry import CallFailure, Diff, FileChange, JobState, Result, WebPage
from ctxchat.core.message import Image, Json, ToolCall
from ctxchat.core.server import ServerState
from ctxchat.core.text import storable
from ctxchat.core.tool import Permission, ToolError
from ctxchat.core.traits import Traits, command_of, file_used_by

Arguments = TypeVar("Arguments", bound=msgspec.Struct)


class Output(NamedTuple):
    """A tool returns this for a result that is more than a text."""

    text: str  # names each of the images, for a model that cannot see
    images: tuple[Image, ...] = ()
    sources: Sources = ()  # the stored messages that the text quotes
    lines: tuple[int, int] | None = None  # the first and the last, where only a part of a file was read
    characters: tuple[int, int] | None = None  # where a page of a stored text starts and ends
    exit_status: int | None = None
    pages: tuple[WebPage, ...] = ()
    job: JobState | None = None
    notices: tuple[str, ...] = ()  # for the user, who is told each only once


def result_of(call: ToolCall, outcome: str | Output | ToolError, *, reply: int = 0, index: int = 0) -> Result:
    """Return the entry that records how call number `index` of a reply ended."""
    result = Result(reply=reply, index=index, name=call.name, text="", command=command_of(call))
    if isinstance(outcome, ToolError):
        failure = CallFailure(outcome.error_type, storable(outcome.text))
        return replace(result, text=storable(outcome.result), success=False, failure=failure)
    output = Output(outcome) if isinstance(outcome, str) else outcome
    return replace(
        result,
        text=storable(output.text),
        images=output.images,
        sources=output.sources,
        file=file_used_by(call, output.lines),
        exit_status=output.exit_status,
        characters=output.characters,
        pages=output.pages,
        job=output.job,
    )


@dataclass(frozen=True, slots=True)
class PreparedCall:
    """The call has been checked, and has done nothing yet. `run` returns the result or raises ToolError.

    A call that finds on its way that it needs another permission returns a prepared call for the rest.
    """

    run: Callable[[], Awaitable["str | Output | PreparedCall"]]
    permission: Permission | None = None
    change: FileChange | None = None  # the change that it will make
    diff: Diff | None = None
    printed: Callable[[], str] = str  # returns the end of its output so far


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Json
    prepare: Callable[[Json], Awaitable[PreparedCall]]  # raises ToolError
    side_effects: bool = False  # such a call runs alone, and is never repeated by itself
    server: ServerState | None = None  # the MCP server that offers it
    partner: str = ""  # the tool without which this definition is not offered
    without_partner: Json | None = None  # a plainer definition, which needs no partner

    @property
    def definition(self) -> Json:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


def built_in(
    traits: Traits,
    description: str,
    arguments: type[Arguments],
    prepare: Callable[[Arguments], Awaitable[PreparedCall]],
) -> Tool:
    """Return a tool whose arguments are the fields of a struct."""

    async def checked(given: Json) -> PreparedCall:
        # Models write null for an argument that they mean to leave out, and numbers as strings.
        given = {key: value for key, value in given.items() if value is not None}
        try:
            parsed = msgspec.convert(given, arguments, strict=False)
        except msgspec.ValidationError as error:
            takes = ", ".join(arguments.__struct_fields__)
            raise ToolError("bad_arguments", f"{error}. {traits.name} takes: {takes}.") from None
        return await prepare(parsed)

    return Tool(traits.name, description, _parameters(arguments), checked, traits.side_effects)


def _parameters(arguments: type[msgspec.Struct]) -> Json:
    """Return the struct's JSON Schema, less what costs tokens in every request and tells a model nothing."""
    schema = msgspec.json.schema(arguments)["$defs"][arguments.__name__]
    properties = {name: _brief(field) for name, field in schema["properties"].items()}
    required = {"required": schema["required"]} if schema["required"] else {}
    return {"type": "object", "properties": properties, **required}


def _brief(field: dict[str, Any]) -> Json:
    not_null = (choice for choice in field.get("anyOf", ()) if choice.get("type") != "null")
    field = next(not_null, {}) | field
    kept = {key: field[key] for key in ("type", "enum", "items", "description") if key in field}
    return {"type": "string"} | kept
