"""Defines the failures that the user is told about in one message, without a traceback."""

from pathlib import Path
from typing import Literal

ErrorKind = Literal[
    "settings",  # a config file, variable or flag is wrong
    "usage",  # a command was called wrongly
    "session",  # no such session, or it is open elsewhere
    "storage",
    "format",  # a file to import cannot be read
    "schema",  # the answer does not fit --schema
    "too_big",  # no cut can make the request fit
    "summary",
    "internal",
    # The rest come from a model's server.
    "no_key",
    "auth",
    "unknown_model",
    "unreachable",
    "timeout",
    "rate_limit",
    "plan_limit",  # a ChatGPT plan is used up for now
    "quota",  # one request is over a per-minute quota: shrinking helps, waiting does not
    "unaffordable",  # the account's credit covers a reply of only `limit` tokens
    "bad_call",  # the provider says that a tool call came out wrong
    "no_answer",  # the reply was only an imitation of one of our notes
    "server",
    "broken_stream",
    "overflow",
    "no_tools",  # the model refuses tool definitions, or calls in the history
    "no_reasoning",  # the server refuses the fields in which reasoning goes back
    "one_call",  # the chat template takes one tool call a reply
    "no_system",  # the chat template has no system role
    "stale_reasoning",  # a thinking block is bound to a request that has changed since
    "no_reasoning_text",  # the server refuses the setting that asks to see the reasoning
    "no_effort_updates",  # it refuses a change of effort within the history
    "no_cache_key",
    "no_responses",  # a gateway lacks the Responses API
    "filtered",  # the provider's content filter stopped the reply
    "no_vision",  # the model takes no images
    "too_many_images",  # `limit` is how many it takes, if it says so
    "image_too_wide",  # `limit` is the longest side that it takes, if it says so
    "image_too_heavy",  # one image has too many bytes
    "request_too_heavy",  # a request with images has too many bytes
    "bad_request",
    "worker",  # the worker process died
]


class ChatError(Exception):
    """The text names the cause and the way out.

    Where a key was missing or refused, `wanted_key` is the name under which a pasted one would be kept.
    Where a plan's sign-in was, it is the name of that sign-in.
    """

    def __init__(self, kind: ErrorKind, text: str, wanted_key: str = "") -> None:
        super().__init__(text)
        self.kind: ErrorKind = kind
        self.text = text
        self.wanted_key = wanted_key


def unwritable(path: Path, error: OSError) -> ChatError:
    return ChatError("storage", f"Cannot write {path}: {error.strerror}. Make its folder writable.")


class ModelError(ChatError):
    """A call to a model failed. `limit` and `counted` are the window and the size that a refusal named."""

    def __init__(
        self,
        kind: ErrorKind,
        text: str,
        *,
        passing: bool = False,
        retry_after: float | None = None,
        limit: int | None = None,
        counted: int | None = None,
        wanted_key: str = "",
        reason: str = "",
    ) -> None:
        super().__init__(kind, text, wanted_key)
        self.passing = passing
        self.retry_after = retry_after
        self.limit = limit
        self.counted = counted
        self.reason = reason  # in the server's own words
