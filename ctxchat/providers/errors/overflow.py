"""Recognises a refusal for size in any provider's words, and reads its figures."""

import re

_N = r"(\d[\d,_]*)"


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_FAMILIAR = any_of(
    r"context[_ ](?:length|window|size)[_ ](?:has been |was )?exceeded",
    r"exceed_context_size",
    r"maximum (?:context|prompt) length",
    r"exceeds? the configured limit of [\d,]+ tokens",
    r"exceed\w* (?:the |this |model'?s? |available |maximum |max )*context",
    r"(?:prompt|input) is too long",
    r"input token count.* exceeds",
    r"reduce the length of the messages",
    r"context length is only",
    r"(?:greater|longer|larger) than the (?:model's |maximum )*(?:context|model) length",
    r"context (?:length of only|overflow)",
)
_SUBJECT = any_of(
    r"\btokens?\b", r"\bcontext\b", r"\b(?:prompt|input|conversation|sequence)\b", r"\bmessages?\b(?![.\[])"
)
_EXCESS = any_of(
    r"too (?:long|large|big|many)", r"exceed", r"overflow", r"(?:not|n't) fit", r"must (?:be <=|have less)"
)
_OTHER_LIMIT = any_of(
    r"max_(?:completion_|output_)?tokens",
    r"(?:output|completion) tokens",
    r"\b(?:images?|files?|tools?|functions?|tool_call\w*|stop|cache_control|budget|rate|quota|credits?)\b",
    r"\bper[ -](?:min|hour|day)",
)
_LIMIT = any_of(
    rf"\bn_ctx\W+{_N}",
    rf"(?:context|prompt|model|sequence) (?:length|window|size)\W+(?:(?:is|of|only) )*{_N}",
    rf"(?:configured|token) limit\W+(?:(?:is|of) )*{_N}",
    rf"> {_N} maximum",
    rf"context limit: [\d,]+ \+ [\d,]+ > {_N}",
    rf"tokens allowed \(?{_N}",
    rf"with {_N} maximum context",
    rf"(?:limit|maximum) (?:of|is) {_N} tokens",
    rf"must be <= {_N}",
)
_COUNTED = any_of(
    rf"\bn_prompt_tokens\W+{_N}",
    rf"{_N} (?:in the messages|in your prompt|of text input|input tokens|tokens from the input)",
    rf"(?:resulted in|too long:|contains) {_N} tokens",
    rf"context limit: {_N} \+",
    rf"token count \({_N}\)",
)
_TOTAL = any_of(rf"requested (?:about |a total of )?{_N}(?![\d,_]* (?:output|completion))")
_QUOTA = any_of(rf"\blimit:? {_N}")
_REQUESTED = any_of(rf"\brequested:? {_N}")
_AFFORDABLE = any_of(rf"can only afford {_N}")


def is_familiar(text: str) -> bool:
    return bool(_FAMILIAR.search(text))


def sounds_like_one(reason: str) -> bool:
    """For unfamiliar words: the prompt is said to be too much, and no other limit is named."""
    return bool(_SUBJECT.search(reason) and _EXCESS.search(reason)) and not _OTHER_LIMIT.search(reason)


def figures(text: str, max_tokens: int) -> tuple[int | None, int | None]:
    """The window and the prompt's size, where they are named. A total includes the room for the reply."""
    total = _number(_TOTAL.search(text)) or 0
    prompt = _number(_COUNTED.search(text)) or (total - max_tokens if total > max_tokens else None)
    return _number(_LIMIT.search(text)), prompt


def quota_figures(text: str) -> tuple[int | None, int | None]:
    """The tokens that a minute allows, and those that the request asked for."""
    return _number(_QUOTA.search(text)), _number(_REQUESTED.search(text))


def affordable(text: str) -> int | None:
    """The longest reply that the credit covers."""
    return _number(_AFFORDABLE.search(text))


def _number(match: re.Match[str] | None) -> int | None:
    return (int(re.sub(r"\D", "", match[match.lastindex or 0])) or None) if match else None
