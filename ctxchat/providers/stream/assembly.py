"""Builds a completion from the chunks of a reply."""

from collections.abc import Sequence

from msgspec import Struct

from ctxchat.core.error import ModelError
from ctxchat.core.message import Finish, Json, Signed, ToolCall
from ctxchat.core.model import Completion, Delta, Usage
from ctxchat.core.text import storable
from ctxchat.providers.rules import Rules
from ctxchat.providers.stream.calls import CallJoiner
from ctxchat.providers.stream.think import ThinkSplitter

_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "filtered"}


class Chunk(Struct, frozen=True):
    text: str = ""
    reasoning: str = ""
    calls: Sequence[tuple[int, ToolCall]] = ()  # fragments, each with the index that it came with
    thinking_blocks: Sequence[Json] = ()  # fragments too
    reasoning_items: Sequence[Json] = ()
    compaction_blocks: Sequence[Json] = ()  # all so far
    finish: str | None = None  # in OpenAI's words
    usage: Usage | None = None


class _Text:
    """Growing text, handed out in parts that never split a surrogate pair."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._taken = 0
        self._held = ""

    def take(self, last: bool) -> str:
        new, self._taken = self._held + "".join(self.pieces[self._taken :]), len(self.pieces)
        self._held = new[-1] if new and not last and "\ud800" <= new[-1] <= "\udbff" else ""
        return storable(new.removesuffix(self._held))

    def whole(self) -> str:
        return storable("".join(self.pieces))


class Assembly:
    def __init__(self, model: str, rules: Rules) -> None:
        self._model, self._rules = model, rules
        self._text, self._reasoning, self._arguments = _Text(), _Text(), _Text()
        self._think = ThinkSplitter()
        self._calls = CallJoiner()
        self._thought: list[str] = []
        self._thinking_blocks: list[Json] = []
        self._reasoning_items: dict[object, Json] = {}
        self._compaction_blocks: list[Json] = []
        self._finish: Finish = "done"
        self._usage: Usage | None = None

    def add(self, chunk: Chunk) -> None:
        if chunk.finish:
            self._finish = _FINISHES.get(chunk.finish, "done")
        self._reasoning.pieces.append(chunk.reasoning)
        if chunk.text:
            self._write(chunk.text)
        for index, call in chunk.calls:
            self._calls.add(index, call.id, call.name, call.arguments)
            self._arguments.pieces.append(call.arguments)
        for block in chunk.thinking_blocks:
            self._add_thinking(block)
        self._reasoning_items |= {item.get("id"): item for item in chunk.reasoning_items}
        self._compaction_blocks = list(chunk.compaction_blocks) or self._compaction_blocks
        self._usage = chunk.usage or self._usage

    def take(self, *, last: bool = False) -> Delta | None:
        """What has come since the last time, if anything."""
        if last:
            self._write("", last=True)
        delta = Delta(self._text.take(last), self._reasoning.take(last), self._arguments.take(last))
        return None if delta == Delta() else delta

    def completion(self) -> Completion:
        """To be called after the last `take`."""
        calls, reasoning = self._calls.calls(), self._reasoning.whole()
        fields: Json = {
            "thinking_blocks": self._thinking_blocks,
            "reasoning_items": list(self._reasoning_items.values()),
            "provider_specific_fields": self._compaction_blocks and {"compaction_blocks": self._compaction_blocks},
            "reasoning_content": calls and self._rules.wants_reasoning and reasoning,
        }
        fields = {name: value for name, value in fields.items() if value}
        signed = Signed(self._model, fields) if fields else None
        return Completion(self._text.whole(), reasoning, calls, signed, self._finish, self._usage)

    def _write(self, content: str, *, last: bool = False) -> None:
        text, reasoning = self._think.feed(content, last=last)
        self._text.pieces.append(text)
        self._reasoning.pieces.append(reasoning)

    def _add_thinking(self, block: Json) -> None:
        """A signature closes a block. Thinking that never gets one cannot be sent back."""
        if block.get("type") == "redacted_thinking":
            self._thinking_blocks.append({"type": "redacted_thinking", "data": block.get("data")})
            return
        self._thought.append(block.get("thinking") or "")
        if signature := block.get("signature"):
            thought, self._thought = "".join(self._thought), []
            self._thinking_blocks.append({"type": "thinking", "thinking": thought, "signature": signature})


def compaction(model: str, reply: Chunk) -> Completion:
    """The finish reason is "length" whether or not it went well, so the block itself is the judge."""
    blocks = list(reply.compaction_blocks)
    if not blocks or not (blocks[-1].get("content") or "").strip():
        raise ModelError("server", f'{model} returned no compaction block. Set context.strategy to "summary".')
    signed = Signed(model, {"provider_specific_fields": {"compaction_blocks": blocks}})
    return Completion(storable(blocks[-1]["content"]), signed=signed, usage=reply.usage)
