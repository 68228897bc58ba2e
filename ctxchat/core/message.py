"""Defines the parts that messages are made of."""

import json
from typing import Any, Literal

from msgspec import Struct

Json = dict[str, Any]
"""An object in someone else's format, such as a message in OpenAI's, that we hand on without reading."""

Finish = Literal["done", "length", "filtered", "interrupted", "broken", "budget"]
"""How a reply ended. Anything but "done" means that its turn is unfinished: "budget" marks a forced conclusion."""

EFFORT_UPDATE = "effort_update"
"""Our own field of an outgoing message, which names the reasoning effort for the replies after it."""

RESULT_OF = "the result of"
"""These words open our note above a tool's result, where the server cannot send that as a message of its own kind."""

OTHER_TOOLS = "other_tools"


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote them, valid JSON or not

    def parsed(self) -> Json | None:
        """Return the arguments, or None when they are not a JSON object. No text means no arguments."""
        try:
            value = json.loads(self.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None

    def meant(self) -> "ToolCall":
        """Return the call that this one stands for. OTHER_TOOLS passes calls on to tools left out of a request."""
        if self.name != OTHER_TOOLS:
            return self
        given = self.parsed() or {}
        name = given.get("name")
        if not name or not isinstance(name, str):
            return self
        arguments = given.get("arguments") or ""
        return ToolCall(self.id, name, arguments if isinstance(arguments, str) else json.dumps(arguments))


class Attachment(Struct, frozen=True, omit_defaults=True):
    name: str
    text: str
    is_skill: bool = False
    encoding: str = ""  # what people call the one that it was read in, unless that is UTF-8


class Image(Struct, frozen=True):
    url: str  # a data: URL


class Signed(Struct, frozen=True, omit_defaults=True):
    """Holds the fields of an assistant message that only the model that wrote them may get back, unchanged."""

    model: str
    fields: Json
    calls: tuple[Json, ...] = ()  # further fields of each of its tool calls, in their order
