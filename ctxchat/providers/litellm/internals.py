"""The one module that imports litellm, and reads what it does not document. It hands on plain values."""

import ast
import gc
import os
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from ctxchat.core.message import Json, ToolCall
from ctxchat.core.model import Usage
from ctxchat.core.vector import packed
from ctxchat.providers.catalog.endpoint import Endpoint
from ctxchat.providers.errors.failure import FailureDetails, Sign, seconds_to_wait, server_message
from ctxchat.providers.stream.assembly import Chunk

# Without these, importing litellm downloads catalogues and loads any .env file that it finds.
_QUIET = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true"}
_NOISE = re.compile(
    r"^(?:litellm\.\w+: *|\w+Exception (?=\w+Error)|\w+(?:Error|Exception)(?:: *| -(?: |$))"
    r"|Error code: \d+(?: - )?|Error_str: )+"
    r"|: <\w+Error: .*|\s*Received Chunk=.*|\s*To drop these, set .*"
    r"| Original exception: .*|\.? Handle with `litellm.*|\nTraceback \(most recent.*| ssl:<[^>]*>",
    re.DOTALL,
)
_LONGEST_CHAIN = 12
_SIGNS: dict[Sign, str] = {  # by the class names of an exception and of what led to it
    "answered": r".*StatusError",
    "no_connection": "ConnectError|ConnectTimeout|ClientConnectorError|UnsupportedProtocol|InvalidURL",
    "bad_certificate": r".*(?:SSL|Certificate).*",
    "silence": "Timeout|ReadTimeout|APITimeoutError",
    "cut": "MidStreamFallbackError|ReadError|WriteError|RemoteProtocolError|ServerDisconnectedError",
    "overflow": "ContextWindowExceededError",
}


class LiteLLM:
    def __init__(self) -> None:
        os.environ.update(_QUIET)
        gc.disable()  # the import makes a great many objects and almost no garbage
        import litellm

        gc.freeze()
        gc.enable()
        litellm.disable_token_counter = True  # we never use its estimates, and its tokenizer takes 40 MB
        litellm.suppress_debug_info = litellm.disable_hf_tokenizer_download = True
        # Pricing each call and preparing a record for loggers doubles its CPU time, and we use neither.
        calls = litellm.litellm_core_utils.litellm_logging.Logging
        calls.dispatch_success_handlers = _nothing
        calls.response_cost_calculator = lambda *_, **__: None
        self._library = litellm

    async def warm_up(self) -> None:
        """A first call imports more of litellm. One that litellm answers itself pays for that while the user types."""
        request = {"model": "openai/warm-up", "api_base": "http://127.0.0.1:0", "api_key": "x", "mock_response": "hi"}
        with suppress(Exception):
            async for _ in self.stream(request | {"messages": [{"role": "user", "content": "hi"}], "stream": True}):
                pass

    def declare(self, endpoint: Endpoint) -> None:
        """About a model that it does not know, litellm asks Ollama, and blocks every other call meanwhile."""
        self._library.model_cost.setdefault(endpoint.model, {"litellm_provider": endpoint.provider, "mode": "chat"})

    def uses_responses_api(self, endpoint: Endpoint, request: Json) -> bool:
        """litellm switches by itself, on the model, the address and the parameters together."""
        if endpoint.provider not in ("openai", "azure"):
            return False
        facts = {name: request.get(name) for name in ("tools", "reasoning_effort", "api_base", "base_model")}
        route, _ = self._library.main.responses_api_bridge_check(endpoint.name, endpoint.provider, **facts)
        return bool(route.get("mode") == "responses")

    async def stream(self, request: Json) -> AsyncGenerator[Chunk]:
        async with aclosing(await self._library.acompletion(**request)) as stream:
            async for chunk in stream:
                if chunk.choices:
                    yield _chunk(chunk.choices[0].delta, chunk.choices[0].finish_reason)
        # The last chunk's usage is litellm's own estimate when the provider sent none.
        yield Chunk(usage=_usage(stream.final_usage()))

    async def whole(self, request: Json) -> Chunk:
        response = await self._library.acompletion(**request)
        return _chunk(response.choices[0].message, None, _usage(getattr(response, "usage", None)))

    async def embed(self, request: Json) -> list[bytes]:
        """Empty if the answer holds anything but vectors."""
        rows = (await self._library.aembedding(**request)).data
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            return [packed(row["embedding"]) for row in sorted(rows, key=lambda row: row["index"] or 0)]
        return []


async def _nothing(*_: object, **__: object) -> None:
    pass


def _chunk(delta: Any, finish: str | None, usage: Usage | None = None) -> Chunk:
    """litellm's objects delete the fields that they lack, hence `getattr`."""
    calls = []
    for call in delta.tool_calls or ():
        name, arguments = (getattr(call.function, field, None) or "" for field in ("name", "arguments"))
        calls.append((getattr(call, "index", 0) or 0, ToolCall(call.id or "", name, arguments)))
    return Chunk(
        text=delta.content or getattr(delta, "refusal", None) or "",
        reasoning=getattr(delta, "reasoning_content", None) or "",
        calls=calls,
        thinking_blocks=getattr(delta, "thinking_blocks", None) or (),
        reasoning_items=[dict(item) for item in getattr(delta, "reasoning_items", None) or ()],
        compaction_blocks=(getattr(delta, "provider_specific_fields", None) or {}).get("compaction_blocks") or (),
        finish=finish,
        usage=usage,
    )


def _usage(usage: Any) -> Usage | None:
    """Where a provider reported nothing, litellm may fill in zeros."""
    if usage is None or (usage.prompt_tokens or 0) <= 0:
        return None
    details = getattr(usage, "prompt_tokens_details", None)
    cached, written = (getattr(details, name, None) or 0 for name in ("cached_tokens", "cache_creation_tokens"))
    return Usage(usage.prompt_tokens, usage.completion_tokens or 0, cached, written)


def examine(error: BaseException) -> FailureDetails:
    """The class and the status of litellm's exception often mislead, so this digs for what led to it."""
    chain = _chain(error)
    if type(error).__name__ == "MidStreamFallbackError" and len(chain) > 1:
        error = chain[1]
    said, body = _unquoted(_NOISE.sub("", str(error)).strip()), _response_text(chain)
    status = getattr(error, "litellm_provider_origin_status", None) or getattr(error, "status_code", None)
    signs = {sign for sign, names in _SIGNS.items() for link in chain if re.fullmatch(names, type(link).__name__)}
    if "LLM Provider NOT provided" in f"{said} {body}":
        signs.add("no_provider")
    return FailureDetails(
        reason=_NOISE.sub("", server_message(body if body.startswith(("{", "[")) else said)).strip(),
        status=status if isinstance(status, int) else None,
        body=f"{said} {body} {getattr(error, 'provider_error_body', None) or ''}",
        signs=frozenset(signs),
        retry_after=seconds_to_wait((getattr(error, "litellm_response_headers", None) or {}).get("retry-after")),
    )


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while len(chain) < _LONGEST_CHAIN:
        last = chain[-1]
        cause = getattr(last, "original_exception", None) or last.__cause__ or last.__context__
        if not isinstance(cause, BaseException) or cause in chain:
            break
        chain.append(cause)
    return chain


def _response_text(chain: list[BaseException]) -> str:
    """From the innermost exception, as the outer ones carry responses that litellm made up."""
    for link in reversed(chain):
        with suppress(AttributeError, RuntimeError):  # no response, or one that was never read
            if text := link.response.text:  # type: ignore[attr-defined]
                return str(text).strip()
    return ""


def _unquoted(text: str) -> str:
    """On some routes the body arrives as the repr of its bytes."""
    if text.startswith(("b'", 'b"')):
        with suppress(ValueError, SyntaxError, AttributeError):
            return str(ast.literal_eval(text).decode(errors="replace"))
    return text
