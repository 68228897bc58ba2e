"""How fast the window is filling."""

from ctxchat.context.budget import Threshold
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.view import View
from ctxchat.core.entry import User

_RECENT = 5


def pace(builder: RequestBuilder, view: View) -> float:
    """Tokens in a recent turn."""
    return _recent(builder, view)[0]


def turns_left(builder: RequestBuilder, view: View, trigger: Threshold, tokens: int) -> int | None:
    each, messages = _recent(builder, view)
    by_tokens = [(trigger.tokens - tokens) / each] if trigger.tokens and each else []
    by_count = [(trigger.messages - view.count) / messages] if trigger.messages and messages else []
    return max(int(min(by_tokens + by_count)), 0) if by_tokens or by_count else None


def _recent(builder: RequestBuilder, view: View) -> tuple[float, float]:
    sizes = builder.weigh(view).units
    turns = tokens = messages = 0
    for unit in reversed(view.units.values()):
        tokens, messages = tokens + sizes.get(unit.id, 0), messages + len(unit.messages)
        turns += isinstance(unit.head, User)
        if turns == _RECENT:
            break
    return (tokens / turns, messages / turns) if turns else (0, 0)
