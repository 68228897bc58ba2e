"""This is the one module that imports litellm, and reads what it does not document. It hands on plain values.

Any later release of litellm may be installed. So each use of something undocumented stands in `_or_without`, which
notes the feature as lost if that thing has moved, and goes on.
"""

import ast
import gc
import json
import os
import re
import sys
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from ctxchat.core.extras import extra_with
from ctxchat.core.message import Json
from ctxchat.core.model import Embedded, Usage
from ctxchat.core.search import SearchHit
from ctxchat.core.trust import certificate_fault, quoted_certificate_fault, system_trust, trust_in_all_libraries
from ctxchat.core.vector import packed
from ctxchat.providers.catalog.endpoint import Endpoint
from ctxchat.providers.catalog.table import real_name
from ctxchat.providers.errors.failure import FailureDetails, Sign, seconds_to_wait, server_message
from ctxchat.providers.stream.body import BodyReader
from ctxchat.providers.stream.chunk import FINISHES, Chunk, read_delta
from ctxchat.providers.stream.output_items import with_output_items

# Without these, importing litellm downloads catalogues and loads any .env file that it finds.
QUIET = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true"}
QUIET["HF_HUB_DISABLE_XET"] = "1"  # that downloader checks certificates by itself, outside Python
_NOISE = re.compile(
    r"^(?:litellm\.\w+: *|\w+Exception (?=\w+Error)|\w+(?:Error|Exception)(?:: *| -(?: |$))"
    r"|Error code: \d+(?: - )?|Error_str: )+"
    r"|: <\w+Error: .*|\s*Received Chunk=.*|\s*To drop these, set .*"
    r"| Original exception: .*|\.? Handle with `litellm.*|\nTraceback \(most recent.*| ssl:<[^>]*>"
    r"|^.*Jinja Exception: ",
    re.DOTALL,
)
_LISTENED_TO = ("openai/", "openrouter/")  # routes whose every answer should pass `_listen_to_responses`
_WARM_UP_ADDRESS = "http://127.0.0.1:0/warm-up"  # nothing can listen there
_WARM_UP_ANSWER = (
    'data: {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "warm-up", '
    '"choices": [{"index": 0, "delta": {"content": "hi"}, "finish_reason": "stop"}]}\n\n'
    "data: [DONE]\n\n"
)
_LONGEST_CHAIN = 12
_SIGNS: dict[Sign, str] = {  # by the class names of an exception and of what led to it
    "answered": r".*StatusError",
    "no_connection": "ConnectError|ConnectTimeout|ClientConnectorError|UnsupportedProtocol|InvalidURL",
    "bad_tls": r".*(?:SSL|Certificate).*",
    "silence": "Timeout|ReadTimeout|APITimeoutError|StalledError",
    "cut": "MidStreamFallbackError|ReadError|WriteError|RemoteProtocolError|ServerDisconnectedError",
    "overflow": "ContextWindowExceededError",
    "unreadable": "_UnreadableError",
}
_MOVED = (AttributeError, ImportError, LookupError, TypeError, ValueError)  # from a name or a shape that has changed
_PYTHONS_OWN = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, AssertionError, RecursionError)


class _UnreadableError(Exception):
    """The server accepted the request, and litellm stumbled over the answer."""


@dataclass
class _Heard:
    """This holds what one call's server said and litellm does not hand on."""

    accepted: bool = False
    failure: str | None = None  # a finish reason that is no success
    body: BodyReader = field(default_factory=BodyReader)


_heard: ContextVar[_Heard] = ContextVar("heard")  # each call is a task of its own
_amend: ContextVar[Callable[[Json], Json] | None] = ContextVar("amend", default=None)


class _FinishReasons(dict[str, str]):
    """litellm's table turns failures, and all that it does not know, into "stop". Every route looks reasons up here."""

    def get(self, reason: str, default: Any = None) -> Any:
        meaning = super().get(reason, default)
        if reason and meaning in (None, "stop") and FINISHES.get(str(reason).lower()) != "done":
            _heard.get(_Heard()).failure = str(reason)
        return meaning


class LiteLLM:
    def __init__(self) -> None:
        os.environ.update(QUIET)
        trust_in_all_libraries()
        gc.disable()  # the import makes a great many objects and almost no garbage
        import litellm

        gc.freeze()
        gc.enable()
        litellm.disable_token_counter = True  # we never use its estimates, and its tokenizer takes 40 MB
        litellm.disable_hf_tokenizer_download = True
        litellm.suppress_debug_info = True
        litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize  # a row of zeros is no loop, and max_tokens ends one
        self.lost: list[str] = []  # what cannot be done with this release, in words that follow "ctxchat cannot"
        with self._or_without("tell every reply that broke off from one that ended"):
            tables = litellm.litellm_core_utils.core_helpers
            tables._FINISH_REASON_MAP = _FinishReasons(tables._FINISH_REASON_MAP)
        _listen_to_responses()
        with self._or_without("keep litellm to the system's certificate authorities"):
            _trust_only_the_system(litellm.llms.custom_httpx.http_handler)
        with self._or_without("keep params from starting litellm's own ChatGPT sign-in"):
            _forbid_signing_in_as_codex()
        with suppress(*_MOVED):  # only time is lost, which is not worth a notice
            _skip_pricing(litellm.litellm_core_utils.litellm_logging.Logging)
        self._library = litellm

    @contextmanager
    def _or_without(self, feature: str) -> Iterator[None]:
        try:
            yield
        except _MOVED:
            self._lose(feature)

    def _lose(self, feature: str) -> None:
        if feature not in self.lost:
            self.lost.append(feature)

    async def warm_up(self) -> None:
        """Make a call that we answer ourselves, so that the user's first one is quick.

        A first call imports more of litellm. In a fork, it copies the pages of memory that it touches.
        """
        request = {"model": "openai/warm-up", "api_base": _WARM_UP_ADDRESS, "api_key": "x", "max_retries": 0}
        with suppress(Exception):
            async for _ in self.stream(request | {"messages": [{"role": "user", "content": "hi"}], "stream": True}):
                pass

    def allow_azure_credential(self) -> None:
        """litellm heeds AZURE_CREDENTIAL only behind this switch, which without it would search for any sign-in."""
        self._library.enable_azure_ad_token_refresh = bool(os.environ.get("AZURE_CREDENTIAL"))

    def declare(self, endpoint: Endpoint) -> None:
        """About a model that it does not know, litellm asks Ollama, and blocks every other call meanwhile."""
        row = {"litellm_provider": endpoint.provider, "mode": "chat"}
        with self._or_without("spare Ollama a question before each first call"):
            self._library.model_cost.setdefault(endpoint.model, row)

    def declare_like(self, endpoint: Endpoint, relative: str) -> None:
        """Have litellm give a model that it does not know the route and the parameters of one that it does."""
        with self._or_without("call a new model as its nearest relative is called"):
            rows = self._library.model_cost
            row = rows[real_name(relative)]
            if endpoint.model not in rows and row["litellm_provider"] == endpoint.provider:
                self._library.register_model({endpoint.model: dict(row)})

    def uses_responses_api(self, request: Json) -> bool | None:
        """Return whether litellm will take this call to OpenAI's Responses API, or None if it cannot be asked.

        It switches by itself, on the model behind an alias, the address and the parameters together.
        """
        where = {name: request.get(name) for name in ("api_base", "api_key")}
        model, provider, *_ = self._library.get_llm_provider(request["model"], **where)
        names = ("tools", "reasoning_effort", "reasoning_summary", "api_base", "base_model")
        facts = {name: request.get(name) for name in names}
        with self._or_without("tell which calls to a gateway take OpenAI's Responses API, and ask it to store nothing"):
            route, _ = self._library.main.responses_api_bridge_check(model, provider, **facts)
            return bool(route.get("mode") == "responses")
        return None

    def takes(self, endpoint: Endpoint, parameter: str) -> bool:
        return parameter in (self._library.get_supported_openai_params(endpoint.name, endpoint.provider or None) or ())

    async def stream(self, request: Json, amend: Callable[[Json], Json] | None = None) -> AsyncGenerator[Chunk]:
        """A reply that is not streamed is one chunk. A last chunk says how it ended.

        `amend` changes the body that litellm has written for the Responses API.
        """
        _amend.set(amend)
        heard = _Heard()
        _heard.set(heard)
        finish = None
        try:
            answer = await self._library.acompletion(**request)
            if request["stream"]:
                async with aclosing(answer):
                    async for chunk in answer:
                        if chunk.choices:
                            finish = chunk.choices[0].finish_reason or finish
                            yield _streamed_chunk(chunk)
                # The last chunk's usage is litellm's own estimate when the provider sent none.
                usage = None
                with self._or_without("read the provider's token counts, and estimates them and the cost"):
                    usage = _usage(answer.final_usage())
            else:
                finish = answer.choices[0].finish_reason
                usage = _usage(getattr(answer, "usage", None))
                yield _chunk(answer.choices[0].message)
            if not heard.accepted and request["model"].startswith(_LISTENED_TO):
                self._lose("mend requests and answers on their way, or read the cost that OpenRouter states")
        except Exception as error:
            if not heard.failure:  # else that is the better account
                if heard.accepted and isinstance(_chain(error)[-1], _PYTHONS_OWN):
                    raise _UnreadableError from error
                raise
            usage = None
        yield Chunk(
            reasoning_field=heard.body.reasoning_field,
            finish=heard.failure or finish,
            usage=usage,
            cost=heard.body.cost,
        )

    async def embed(self, request: Json) -> Embedded:
        """Return the vectors, or none if the answer holds anything but vectors."""
        answer = await self._library.aembedding(**request)
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            rows = sorted(answer.data, key=lambda row: row["index"] or 0)
            tokens = int(getattr(answer.usage, "prompt_tokens", None) or 0)
            return Embedded([packed(row["embedding"]) for row in rows], tokens or None)
        return Embedded()

    def search_providers(self) -> list[str]:
        """Return the names that `search` takes, or none if litellm cannot be asked."""
        with self._or_without("check the name in web.search"):
            return [each.value for each in self._library.types.utils.SearchProviders]
        return []

    async def search(self, request: Json) -> list[SearchHit]:
        answer = await self._library.asearch(**request)
        return [SearchHit(each.url, each.title, each.snippet, each.date or "") for each in answer.results]


def _trust_only_the_system(handlers: Any) -> None:
    """litellm would trust certifi's list as well. Its own settings, such as a file in `ssl_verify`, still hold."""
    create = handlers._create_ssl_context
    certifi_list = handlers.certifi.where()

    def create_context(cafile: str | None, **options: Any) -> Any:
        is_default = cafile in (certifi_list, os.environ.get("SSL_CERT_FILE"))
        return system_trust() if is_default and not any(options.values()) else create(cafile, **options)

    handlers._create_ssl_context = create_context
    handlers._ssl_context_cache.clear()


def _skip_pricing(call_record: Any) -> None:
    """litellm prices each call three times, which is a third of its work on a short one. We use our own figure."""
    call_record.response_cost_calculator = lambda *arguments, **options: None


def _forbid_signing_in_as_codex() -> None:
    """litellm's `chatgpt` provider passes itself off as Codex. No model's name leads there, but its params could."""
    from litellm.llms.chatgpt.authenticator import Authenticator

    def refuse(*arguments: object, **options: object) -> None:
        raise PermissionError("ctxchat does not use litellm's ChatGPT sign-in. Name the model chatgpt/MODEL instead")

    Authenticator.__init__ = refuse


def _listen_to_responses() -> None:
    """litellm and OpenAI's SDK make their own clients, so this is the one place that all answers pass."""
    import httpx

    send = httpx.AsyncClient.send

    async def listening(client: httpx.AsyncClient, request: httpx.Request, **options: Any) -> httpx.Response:
        if (amend := _amend.get()) and request.url.path.endswith("/responses"):
            body = amend(json.loads(request.content))
            del request.headers["content-length"]
            request = httpx.Request(
                "POST", request.url, headers=request.headers, json=body, extensions=request.extensions
            )
        if str(request.url).startswith(_WARM_UP_ADDRESS):
            response = httpx.Response(200, text=_WARM_UP_ANSWER, request=request)
        else:
            response = await send(client, request, **options)
        heard = _heard.get(_Heard())
        heard.accepted = response.is_success
        if heard.accepted and request.url.path.endswith("/chat/completions"):
            if not options.get("stream"):
                heard.body.note_reasoning_field(response.content)
                heard.body.note_cost(response.content)
            else:
                read = response.aiter_bytes
                response.aiter_bytes = lambda chunk_size=None: heard.body.as_events(read(chunk_size))  # type: ignore[method-assign]
        if heard.accepted and request.url.path.endswith("/responses") and options.get("stream"):
            read_events = response.aiter_bytes
            response.aiter_bytes = lambda chunk_size=None: with_output_items(read_events(chunk_size))  # type: ignore[method-assign]
        return response

    httpx.AsyncClient.send = listening  # type: ignore[method-assign,assignment]


def _chunk(delta: Any) -> Chunk:
    return read_delta(delta.model_dump(warnings=False))


def _streamed_chunk(streamed: Any) -> Chunk:
    chunk = _chunk(streamed.choices[0].delta)
    phase = (getattr(streamed, "provider_specific_fields", None) or {}).get("phase")
    return replace(chunk, text_phase=phase) if isinstance(phase, str) else chunk


def _usage(usage: Any) -> Usage | None:
    """Where a provider reported nothing, litellm may fill in zeros."""
    if usage is None or (usage.prompt_tokens or 0) <= 0:
        return None
    details = getattr(usage, "prompt_tokens_details", None)
    cached = getattr(details, "cached_tokens", None) or 0
    written = getattr(details, "cache_creation_tokens", None) or 0
    return Usage(usage.prompt_tokens, usage.completion_tokens or 0, cached, written)


def examine(error: BaseException) -> FailureDetails:
    """The class and the status of litellm's exception often mislead, so this digs for what led to it."""
    chain = _chain(error)
    if type(error).__name__ == "MidStreamFallbackError" and len(chain) > 1:
        error = chain[1]
    said = _unquoted(_NOISE.sub("", str(error)).strip())
    body = _response_text(chain)
    status = getattr(error, "litellm_provider_origin_status", None) or getattr(error, "status_code", None)
    signs = {sign for sign, names in _SIGNS.items() for link in chain if re.fullmatch(names, type(link).__name__)}
    if "LLM Provider NOT provided" in f"{said} {body}":
        signs.add("no_provider")
    message = server_message(body if body.startswith(("{", "[")) else said)
    # The code of an error that came within a stream is only in the second.
    fields = getattr(error, "provider_error_body", None) or getattr(error, "body", None) or ""
    headers = getattr(error, "litellm_response_headers", None) or {}
    certificate = next(filter(None, map(certificate_fault, chain)), None)
    if not certificate and not signs & {"answered", "cut"}:  # a gateway may quote a fault of its own
        certificate = quoted_certificate_fault(str(error))
    missing = [link.name or "" for link in chain if isinstance(link, ModuleNotFoundError)]
    return FailureDetails(
        reason=_NOISE.sub("", message).strip(),
        status=status if isinstance(status, int) else None,
        body=f"{said} {body} {fields}",
        signs=frozenset(signs),
        retry_after=seconds_to_wait(headers.get("retry-after")),
        request_id=str(headers.get("x-request-id") or ""),
        certificate=certificate,
        missing_extra=extra_with(missing[-1]) if missing else None,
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
    """Return the innermost exception's response, as the outer ones carry responses that litellm made up."""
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
