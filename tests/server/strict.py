"""The server that tests hold: its settings, its script and its record."""

import itertools
import json
import socket
import ssl
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from http.server import ThreadingHTTPServer
from typing import Literal, Self

from tests.server import binding, images, prefix
from tests.server.connection import Connection
from tests.server.counting import PrefixCache, count
from tests.server.embedder import Embedder
from tests.server.lists import ModelLists, lm_studio_page
from tests.server.plan import Plan
from tests.server.protocols import PROTOCOLS
from tests.server.protocols.openai import REASONING_KEYS, unwanted_reasoning
from tests.server.request import Request
from tests.server.rules import Notary, flaws, overflow
from tests.server.script import Fault, Reply, Step
from tests.server.wire import Answer

TRIAL = "only tests whether the server takes the request"
DEFAULT_REPLY = "Noted."
DEFAULT_COMPACTION = "The conversation so far, in brief."


class StrictServer:
    def __init__(self, window: int = 32_000, tls: ssl.SSLContext | None = None) -> None:
        self.window = window
        self.windows: dict[str, int] = {}  # by the model's name on the wire
        self.wording: str | None = None  # a key of rules.OVERFLOW; by default the protocol's own
        self.binding: set[str] = set()  # names on the wire that bind their thinking, beside binding.MODELS
        self.key: str | None = None  # once it is set, any request without it gets a 401
        self.tools = True
        self.takes_reasoning = True  # False refuses even the reasoning that it sent itself
        self.kind: Literal["ollama", "llama.cpp", "lm_studio"] | None = None  # whose pages tell the window
        self.pages: dict[str, object] = {}  # by path, ahead of any route: a string as it is, all else as JSON
        self.respond: Callable[[Request], Step | None] | None = None
        self.keep: int | None = None
        self.expect_invalid = False
        self.embedder = Embedder()
        self.lists = ModelLists()

        self.requests: list[Request] = []
        self.refused: list[Request] = []
        self.count = 0
        self.refusals = 0
        self.dropped_thinking = 0  # stale blocks, in requests that asked for them to be dropped, and stale items
        self.invalid: list[str] = []  # the reasons, however few requests are kept
        self.crashes: list[Exception] = []
        self.probes: list[tuple[str, dict, dict]] = []  # path, headers and body of what was not a chat request

        self._steps: deque[Step] = deque()
        self._refused_with: Fault | None = None  # the latest step, if that was a fault
        self._lock = threading.Lock()
        self._cache = PrefixCache()
        self._notary = Notary()
        self._numbers = itertools.count(1)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Connection)
        self._http.strict, self._http.sockets = self, set()
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True, do_handshake_on_connect=False)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"
        self.plan = Plan(self.origin, self.invalid)

    def __enter__(self) -> Self:
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._http.shutdown()
        self._http.server_close()
        for client in list(self._http.sockets):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    @property
    def last_request(self) -> Request:
        return self.requests[-1]

    def script(self, *steps: Step) -> None:
        self._steps.extend(steps)

    def sign_with(self, secret: str) -> None:
        """Servers with the same secret take each other's signatures."""
        self._notary = Notary(secret)

    def forget_prompts(self) -> None:
        self._cache = PrefixCache()

    def decide(self, request: Request) -> tuple[Answer | Fault, dict]:
        """What to send, and further fields for an error's body. A refused request uses up no step."""
        with self._lock:
            request.refusal, fields = self._judge(request)
            fault = None if request.refusal else self._check_images(request)
            self._record(request)
        if request.refusal:
            return fault or Fault(400, request.refusal), fields
        step = self.respond(request) if self.respond else None
        with self._lock:
            if step is None and TRIAL in request.text:  # it uses up no step, and a scripted refusal holds for it too
                step = self._refused_with or "OK"
            elif step is None:
                default = DEFAULT_COMPACTION if "compaction" in request.body else DEFAULT_REPLY
                step = self._steps.popleft() if self._steps else default
                self._refused_with = step if isinstance(step, Fault) else None
            if isinstance(step, Fault):
                return step, step.fields
            return self._answer(request, Reply(step) if isinstance(step, str) else step), {}

    def page(self, path: str, headers: dict[str, str], body: dict) -> object | None:
        self.probes.append((path, headers, body))
        if path in self.pages:
            return self.pages[path]
        if page := self.lists.page(path):
            return page
        loaded = [
            {"name": name if ":" in name else f"{name}:latest", "context_length": window}
            for name, window in self.windows.items()
        ]
        match self.kind, path:
            case "llama.cpp", "/props":
                return {"default_generation_settings": {"n_ctx": self.window}, "modalities": {"vision": False}}
            case "lm_studio", "/api/v0/models":
                return lm_studio_page(self.windows, loaded={request.model for request in self.requests})
            case "ollama", "/api/ps" | "/api/tags":
                return {"models": [entry | {"model": entry["name"]} for entry in loaded]}
            case "ollama", "/api/show":
                return {
                    "parameters": f"num_ctx {self.windows.get(body.get('model') or body.get('name'), self.window)}",
                    "model_info": {"general.architecture": "llama", "llama.context_length": 131_072},
                    "capabilities": ["completion", "tools"] if self.tools else ["completion"],
                }
        return None

    def _judge(self, request: Request) -> tuple[str | None, dict]:
        request.binds = request.protocol in ("openai", "anthropic") and request.model in binding.MODELS | self.binding
        protocol = PROTOCOLS[request.protocol]
        found = itertools.chain(protocol.flaws(request, self._notary), flaws(request))
        if flaw := next(found, None) or self._check_binding(request):
            request.invalid = True
            self.invalid.append(flaw)
            return flaw, {}
        window = self.windows.get(request.model, self.window)
        self._cache.measure(request, window)
        if request.tools and not self.tools:
            return f"{request.model} does not support tools", {}
        if not self.takes_reasoning and (refusal := unwanted_reasoning(request)):
            return refusal, {}
        if request.protocol == "ollama" and request.body.get("truncate", True):
            request.tokens = min(request.tokens, window)  # as Ollama does: it cuts the prompt and says nothing
        elif request.tokens + (request.max_tokens or 0) > window:
            return overflow(request, window, self.wording or protocol.WORDING)
        return None, {}

    def _check_images(self, request: Request) -> Fault | None:
        if fault := next(images.faults(request, images.limits_of(request)), None):
            request.refusal = fault.message
            request.invalid = True
            self.invalid.append(fault.message)
        return fault

    def _check_binding(self, request: Request) -> str | None:
        if request.protocol == "responses":
            items = prefix.stale(request)
            prefix.drop(request, items)
            self.dropped_thinking += len(items)
        if not request.binds or not (stale := binding.stale(request)):
            return None
        if refusal := binding.refusal(request, stale[0][0]):
            return refusal
        binding.drop(request, [block for _, block in stale])
        self.dropped_thinking += len(stale)
        return None

    def _record(self, request: Request) -> None:
        self.count += 1
        self.requests.append(request)
        if request.refusal:
            self.refusals += 1
            self.refused.append(request)
        if self.keep is not None:
            for kept in (self.requests, self.refused):
                del kept[: max(len(kept) - self.keep, 0)]

    def _answer(self, request: Request, reply: Reply) -> Answer:
        if not PROTOCOLS[request.protocol].shows_reasoning(request):
            reply = replace(reply, reasoning="", signed=reply.signed or bool(reply.reasoning))
        ids = reply.ids or [f"call_{next(self._numbers)}" for _ in reply.calls]
        calls = [
            (call_id, name, arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False))
            for call_id, (name, arguments) in zip(ids, reply.calls, strict=True)
        ]
        if reply.reasoning or any(delta.keys() & {"reasoning", *REASONING_KEYS} for delta in reply.chunks or ()):
            self._notary.reasoned.add(request.model)
        self._notary.authors.setdefault(reply.text, set()).add(request.model)
        signature = None
        if "compaction" in request.body:
            signature = self._notary.sign(request.model, reply.text)
        elif reply.signed and request.binds:
            signature = self._notary.sign(request.model, reply.reasoning, binding.bond(request))
        elif reply.signed and request.protocol in ("anthropic", "bedrock"):
            signature = self._notary.sign(request.model, reply.reasoning)
            self._notary.thought_before.update((request.model, call_id) for call_id in ids)
        elif request.protocol in ("responses", "gemini"):
            signature = PROTOCOLS[request.protocol].sign(request, reply, self._notary)
        prompt = request.tokens if reply.usage is True else None if reply.usage is False else reply.usage
        written = reply.reasoning + reply.text + "".join(name + arguments for _, name, arguments in calls)
        return Answer(request, reply, calls, signature, prompt, count(written.encode(errors="replace").decode()) + 1)
