"""Runs an embedded model with mistralrs. Only the worker may: a load holds the GIL for seconds."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from importlib import import_module
from typing import Any

from ctxchat.core.error import ModelError
from ctxchat.core.message import Json
from ctxchat.core.model import Call, Usage
from ctxchat.core.text import one_line
from ctxchat.providers.local.embedded import LONGEST_WINDOW, Weights, obstacle, weights_of
from ctxchat.providers.stream.chunk import Chunk

_FRAME = 5  # tokens that the chat template adds to each message
_OPENING = 25  # and to a request, with a system message of its own
_SAMPLING = {"temperature": 0.3, "top_p": 0.9, "frequency_penalty": 0.3}  # so small a model drifts, or loops


class EmbeddedRunner:
    """Holds one model at a time."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()  # to be held over a load and the call that needs it
        self._weights: Weights | None = None
        self._runner: Any = None
        self._tokenizer: Any = None
        self._chunks: Iterator[Any] = iter(())

    async def load(self, model: str, on_fetch: Callable[[int, int], object] = lambda done, whole: None) -> None:
        weights = weights_of(model)
        if weights == self._weights:
            return
        if reason := obstacle():
            raise ModelError("settings", reason)
        if not weights.fetched:
            from ctxchat.providers.local.fetch import fetch

            loop, stop = asyncio.get_running_loop(), threading.Event()

            def report(done: int, whole: int) -> None:
                loop.call_soon_threadsafe(on_fetch, done, whole)

            try:
                await asyncio.to_thread(fetch, weights, report, stop)
            finally:
                stop.set()
        self._weights = self._runner = None
        self._runner, self._tokenizer = _load(weights)
        self._weights = weights

    async def stream(self, call: Call) -> AsyncGenerator[Chunk]:
        self._check(call)
        names = ("top_k", "presence_penalty", *_SAMPLING)
        sampling = _SAMPLING | {name: value for name, value in call.model.spec.params.items() if name in names}
        request = import_module("mistralrs").ChatCompletionRequest(
            model="default", messages=_plain(call.messages), max_tokens=call.max_tokens, stream=True, **sampling
        )
        self._chunks = self._runner.send_chat_completion_request(request)
        try:
            while (chunk := await asyncio.to_thread(lambda: next(self._chunks, None))) is not None:
                usage = Usage(chunk.usage.prompt_tokens, chunk.usage.completion_tokens) if chunk.usage else None
                yield Chunk(chunk.choices[0].delta.content or "", finish=chunk.choices[0].finish_reason, usage=usage)
        except Exception as error:
            text = f"The reply from {call.model.spec.id} broke off: {one_line(str(error), 200)}. Try again."
            raise ModelError("broken_stream", text, passing=True) from None
        finally:  # generation goes on until its stream is dropped, so no frame that a traceback keeps may hold that
            self._chunks = iter(())

    def _check(self, call: Call) -> None:
        """The runtime's own refusal of a long prompt would reach us as a broken stream."""
        texts = [message["content"] for message in _plain(call.messages)]
        counted = _OPENING + sum(len(self._tokenizer.encode(text)) + _FRAME for text in texts)
        if counted >= LONGEST_WINDOW:
            text = f"The request has {counted:,} tokens, and {call.model.spec.id} reads {LONGEST_WINDOW:,} at most."
            raise ModelError("overflow", f"{text} Use /compact.", limit=LONGEST_WINDOW, counted=counted)


def _load(weights: Weights) -> tuple[Any, Any]:
    os.environ.setdefault("RUST_LOG", "off")
    try:
        library = import_module("mistralrs")
    except ImportError as error:
        text = f"The embedded model's runtime does not start here: {one_line(str(error), 200)}. Choose another model."
        raise ModelError("settings", text) from None
    try:
        # F32, the default, takes twice the memory, and quantising on load is three times slower to answer.
        which = library.Which.Plain(model_id=str(weights.folder), dtype=library.ModelDType.F16)
        runner = library.Runner(which, max_seqs=1, prefix_cache_n=2, token_source="none")
        return runner, import_module("tokenizers").Tokenizer.from_file(str(weights.folder / "tokenizer.json"))
    except BaseException as error:  # a panic in Rust is no Exception
        way = f"If its files are damaged, delete {weights.folder}, and they are downloaded again."
        raise ModelError("storage", f"{weights.title} cannot be loaded: {one_line(str(error), 200)}. {way}") from None


def _plain(messages: list[Json]) -> list[dict[str, str]]:
    """The chat template knows three roles, and only text."""
    plain = []
    for message in messages:
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        plain.append({"role": "user" if message["role"] == "tool" else message["role"], "content": text})
    return plain
