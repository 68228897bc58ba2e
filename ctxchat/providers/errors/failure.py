"""Digs what really happened out of a litellm exception, whose class and status often mislead."""

import ast
import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from msgspec import Struct

_NOISE = re.compile(
    r"^(?:litellm\.\w+: *|\w+Exception (?=\w+Error)|\w+(?:Error|Exception)(?:: *| -(?: |$))"
    r"|Error code: \d+(?: - )?|Error_str: )+"
    r"|: <\w+Error: .*|\s*Received Chunk=.*|\s*To drop these, set .*"
    r"| Original exception: .*|\.? Handle with `litellm.*|\nTraceback \(most recent.*| ssl:<[^>]*>",
    re.DOTALL,
)
_LONGEST_CHAIN = 12
_DEEPEST_BODY = 6


class FailureDetails(Struct, frozen=True):
    reason: str = ""  # in the server's own words, where it gave any
    status: int | None = None
    body: str = ""  # all that came back, fields beside the message included
    causes: frozenset[str] = frozenset()  # the class names of the exception and of what led to it
    retry_after: float | None = None


def examine(error: BaseException) -> FailureDetails:
    chain = _chain(error)
    if type(error).__name__ == "MidStreamFallbackError" and len(chain) > 1:
        error = chain[1]
    said = _unquoted(_NOISE.sub("", str(error)).strip())
    body = _response_text(chain)
    fields = getattr(error, "provider_error_body", None)
    status = getattr(error, "litellm_provider_origin_status", None) or getattr(error, "status_code", None)
    return FailureDetails(
        reason=_NOISE.sub("", _message(body, 0) if body.startswith(("{", "[")) else _message(said, 0)).strip(),
        status=status if isinstance(status, int) else None,
        body=f"{said} {body} {fields or ''}",
        causes=frozenset(type(link).__name__ for link in chain),
        retry_after=_seconds((getattr(error, "litellm_response_headers", None) or {}).get("retry-after")),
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


def _message(value: object, depth: int) -> str:
    """Gateways wrap the error of the server behind them, sometimes as JSON inside a string."""
    if depth < _DEEPEST_BODY:
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return _message(json.loads(value), depth + 1)
        if isinstance(value, list) and value:
            return _message(value[0], depth + 1)
        if isinstance(value, dict):
            metadata = value.get("metadata")
            raw = metadata.get("raw") if isinstance(metadata, dict) else None
            if inner := raw or value.get("message") or value.get("error") or value.get("detail"):
                return _message(inner, depth + 1)
    text = str(value)
    return re.sub(r"<[^>]*>", " ", text) if text.lstrip().startswith("<") else text


def _seconds(header: object) -> float | None:
    """Retry-After is a number of seconds or a date."""
    try:
        seconds = float(str(header))
    except ValueError:
        try:
            seconds = parsedate_to_datetime(str(header)).timestamp() - time.time()
        except ValueError:
            return None
    return max(seconds, 0.0) if seconds < float("inf") else None
