"""A chunk is one step of a reply in plain values. This module reads one from a delta of any shape."""

import json
from collections.abc import Sequence

from msgspec import Struct

from ctxchat.core.message import Finish, Json
from ctxchat.core.model import Usage

REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")  # beyond OpenAI's format
ITEM_ORDER = "openai_responses_replay"

# Finish reasons, in lower case. Any other means that the reply broke off.
FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("stop", "stop_sequence", "end", "end_turn", "eos", "eos_token", "normal"), "done"),
    **dict.fromkeys(("complete", "completed", "finished", "finish_reason_unspecified", "null", "none"), "done"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "done"),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "length"),
    "content_filter": "filtered",
}


class Fragment(Struct, frozen=True):
    """A tool call is streamed in these parts."""

    index: int
    id: str
    name: str
    arguments: str
    signed: Json = {}  # fields that go back with the call


class Chunk(Struct, frozen=True):
    text: str = ""
    refusal: str = ""  # the model's own words, unless the reply turns out to be filtered
    phase: str = ""  # of the whole reply, which comes at its end
    text_phase: str = ""  # of this chunk's text
    reasoning: str = ""
    reasoning_field: str = ""  # its name on the wire, in OpenAI's chat format
    calls: Sequence[Fragment] = ()
    thinking_blocks: Sequence[Json] = ()  # fragments too
    reasoning_details: Sequence[Json] = ()  # and these
    reasoning_items: Sequence[Json] = ()
    item_order: Json = {}  # litellm's record of how those stood among the texts and the calls
    extra_content: Json = {}
    thought_signatures: Sequence[str] = ()
    compaction_blocks: Sequence[Json] = ()  # all so far
    finish: str | None = None  # in OpenAI's words, or in the provider's where those would hide a failure
    usage: Usage | None = None
    cost: float | None = None  # as the answer's usage states it, in the server's own unit


def read_delta(delta: Json) -> Chunk:
    """Read a delta or a whole message. A field of a type that means nothing there counts as absent."""
    specific = _object(delta.get("provider_specific_fields"))
    content = delta.get("content")
    thoughts = "".join(_text(part.get("thinking")) for part in _objects(content))
    signatures = specific.get("thought_signatures")
    return Chunk(
        text=_text(content),
        refusal=_text(delta.get("refusal")),
        phase=_text(specific.get("phase")),
        reasoning=_text(delta.get("reasoning_content")) or _text(delta.get("reasoning")) or thoughts,
        calls=[_fragment(place, call) for place, call in enumerate(_objects(delta.get("tool_calls")))],
        thinking_blocks=_objects(delta.get("thinking_blocks")),
        reasoning_details=_objects(delta.get("reasoning_details") or specific.get("reasoning_details")),
        reasoning_items=_objects(delta.get("reasoning_items")),
        item_order=_object(specific.get(ITEM_ORDER)),
        extra_content=_object(delta.get("extra_content") or specific.get("extra_content")),
        thought_signatures=list(filter(None, map(_text, signatures))) if isinstance(signatures, list) else (),
        compaction_blocks=_objects(specific.get("compaction_blocks")),
    )


def _fragment(place: int, call: Json) -> Fragment:
    function = _object(call.get("function"))
    index = call.get("index")
    arguments = function.get("arguments") or ""
    signed: Json = {"extra_content": call["extra_content"]} if call.get("extra_content") else {}
    if signature := _object(call.get("provider_specific_fields")).get("thought_signature"):
        signed["provider_specific_fields"] = {"thought_signature": signature}
    return Fragment(
        index if isinstance(index, int) else place,
        _text(call.get("id")),
        _text(function.get("name")),
        arguments if isinstance(arguments, str) else json.dumps(arguments),
        signed,
    )


def _text(value: object) -> str:
    """Some servers send a list of parts, or a number for a token of digits."""
    if isinstance(value, list):
        return "".join(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("text"))
    return str(value) if type(value) in (str, int, float) else ""


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
