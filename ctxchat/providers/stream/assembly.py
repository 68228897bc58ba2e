"""Builds a completion from what litellm returns. Its objects delete the fields they lack, hence `getattr`."""

from typing import Any

from ctxchat.core.error import ModelError
from ctxchat.core.message import Finish, Json, Signed
from ctxchat.core.model import Completion, Delta, Usage
from ctxchat.core.text import storable
from ctxchat.providers.rules import Rules
from ctxchat.providers.stream.calls import CallJoiner
from ctxchat.providers.stream.think import ThinkSplitter

_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "filtered"}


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

    def add(self, chunk: Any) -> None:
        if not chunk.choices:
            return
        choice = chunk.choices[0]
        delta = choice.delta
        if choice.finish_reason:
            self._finish = _FINISHES.get(choice.finish_reason, "done")
        self._reasoning.pieces.append(getattr(delta, "reasoning_content", None) or "")
        if content := delta.content or getattr(delta, "refusal", None):
            self._write(content)
        for call in delta.tool_calls or ():
            arguments = getattr(call.function, "arguments", None) or ""
            self._calls.add(call.index or 0, call.id or "", getattr(call.function, "name", None) or "", arguments)
            self._arguments.pieces.append(arguments)
        for block in getattr(delta, "thinking_blocks", None) or ():
            self._add_thinking(block)
        for item in getattr(delta, "reasoning_items", None) or ():
            self._reasoning_items[item.get("id")] = dict(item)
        self._compaction_blocks = _compaction_blocks(delta) or self._compaction_blocks

    def take(self, *, last: bool = False) -> Delta | None:
        """What has come since the last time, if anything."""
        if last:
            self._write("", last=True)
        delta = Delta(self._text.take(last), self._reasoning.take(last), self._arguments.take(last))
        return None if delta == Delta() else delta

    def completion(self, usage: Any) -> Completion:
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
        return Completion(self._text.whole(), reasoning, calls, signed, self._finish, _usage(usage))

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


def compaction(model: str, response: Any) -> Completion:
    """litellm calls this finish "length" whether or not it went well, so the block itself is the judge."""
    blocks = _compaction_blocks(response.choices[0].message)
    if not blocks or not (blocks[-1].get("content") or "").strip():
        raise ModelError("server", f'{model} returned no compaction block. Set context.strategy to "summary".')
    signed = Signed(model, {"provider_specific_fields": {"compaction_blocks": blocks}})
    return Completion(storable(blocks[-1]["content"]), signed=signed, usage=_usage(getattr(response, "usage", None)))


def _compaction_blocks(message: Any) -> list[Json]:
    return list((getattr(message, "provider_specific_fields", None) or {}).get("compaction_blocks") or ())


def _usage(usage: Any) -> Usage | None:
    """Where a provider reported nothing, litellm may fill in zeros."""
    if usage is None or (usage.prompt_tokens or 0) <= 0:
        return None
    details = getattr(usage, "prompt_tokens_details", None)
    cached, written = (getattr(details, name, None) or 0 for name in ("cached_tokens", "cache_creation_tokens"))
    return Usage(usage.prompt_tokens, usage.completion_tokens or 0, cached, written)
