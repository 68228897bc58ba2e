"""Builds a completion from the chunks of a reply."""

from ctxchat.core.error import ModelError
from ctxchat.core.message import Finish, Signed
from ctxchat.core.model import Completion, Delta, Usage
from ctxchat.core.text import one_line, storable
from ctxchat.providers.rules import BAD_CALL_FINISHES, FINISHES, Rules
from ctxchat.providers.stream.calls import CallJoiner
from ctxchat.providers.stream.chunk import Chunk
from ctxchat.providers.stream.signed import SignedFields
from ctxchat.providers.stream.think import ThinkSplitter, split_unopened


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
        self._signed = SignedFields()
        self._reason = "stop"
        self._usage: Usage | None = None

    def add(self, chunk: Chunk) -> None:
        self._reason = chunk.finish or self._reason
        self._reasoning.pieces.append(chunk.reasoning)
        if chunk.text:
            self._write(chunk.text)
        for fragment in chunk.calls:
            self._calls.add(fragment)
            self._arguments.pieces.append(fragment.arguments)
        self._signed.add(chunk)
        self._usage = chunk.usage or self._usage

    def take(self, *, last: bool = False) -> Delta | None:
        """What has come since the last time, if anything."""
        if last:
            self._write("", last=True)
        delta = Delta(self._text.take(last), self._reasoning.take(last), self._arguments.take(last))
        return None if delta == Delta() else delta

    def completion(self) -> Completion:
        """To be called after the last `take`."""
        finish, text, reasoning = self._finish(), self._text.whole(), self._reasoning.whole()
        if not reasoning:
            text, reasoning = split_unopened(text)
        calls, of_calls = self._calls.calls()
        fields = self._signed.fields(self._rules.reasoning_field)
        signed = Signed(self._model, fields, of_calls) if fields or of_calls else None
        return Completion(text, reasoning, calls, signed, finish, self._usage)

    def _finish(self) -> Finish:
        if finish := FINISHES.get(self._reason.lower()):
            return finish
        reason = storable(one_line(self._reason, 80))
        if fault := BAD_CALL_FINISHES.get(reason.lower()):
            text = f"{self._model} {fault} ({reason}). Try again, or choose another model."
            raise ModelError("bad_call", text, passing=True)
        text = f'The reply from {self._model} broke off with the reason "{reason}". Try again.'
        raise ModelError("broken_stream", text, passing=True)

    def _write(self, content: str, *, last: bool = False) -> None:
        text, reasoning = self._think.feed(content, last=last)
        self._text.pieces.append(text)
        self._reasoning.pieces.append(reasoning)


def compaction(model: str, reply: list[Chunk]) -> Completion:
    """The finish reason is "length" whether or not it went well, so the block itself is the judge."""
    blocks = list(reply[0].compaction_blocks)
    if not blocks or not (blocks[-1].get("content") or "").strip():
        raise ModelError("server", f'{model} returned no compaction block. Set context.strategy to "summary".')
    signed = Signed(model, {"provider_specific_fields": {"compaction_blocks": blocks}})
    return Completion(storable(blocks[-1]["content"]), signed=signed, usage=reply[-1].usage)
