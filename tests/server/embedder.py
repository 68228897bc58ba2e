"""The server's embedding model: texts are alike as far as they share words, or words of one meaning."""

import random
import threading

from ctxchat.core.words import words
from tests.server.protocols import PROTOCOLS
from tests.server.script import Fault

DIMENSIONS = 256


class Embedder:
    def __init__(self) -> None:
        self.meanings: dict[str, str] = {}  # a word: another that means the same
        self.fault: Fault | None = None
        self.hold: threading.Event | None = None  # answers wait for it
        self.requests: list[tuple[dict, dict]] = []  # headers and body

    @property
    def texts(self) -> list[str]:
        return [text for _, body in self.requests for text in body["input"]]

    def answer(self, body: dict, *, ollama: bool) -> tuple[int, dict]:
        fault = self.fault or (None if all(body["input"]) else Fault(400, "input cannot be an empty string"))
        if fault:
            return fault.status, PROTOCOLS["ollama" if ollama else "openai"].error(fault, {})
        vectors = [self._vector(text) for text in body["input"]]
        if ollama:
            return 200, {"model": body["model"], "embeddings": vectors, "prompt_eval_count": 1}
        data = [{"object": "embedding", "index": at, "embedding": each} for at, each in enumerate(vectors)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return 200, {"object": "list", "model": body["model"], "data": data, "usage": usage}

    def _vector(self, text: str) -> list[float]:
        rows = [random.Random(self.meanings.get(word, word)).randbytes(DIMENSIONS) for word in {*words(text)} or {""}]
        return [sum(column) - 127.5 * len(rows) for column in zip(*rows, strict=True)]
