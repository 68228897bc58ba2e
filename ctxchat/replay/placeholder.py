"""Stands in for a summariser, at no cost."""

import re
from collections.abc import Callable

from ctxchat.core.model import Call, Completion, Delta
from ctxchat.providers.transport import WithoutModel

_USUAL_WORDS = 400
_CHARACTERS_A_WORD = 40  # of the input: a summary is seldom more than an eighth of it


class Placeholder(WithoutModel):
    """Its summaries have the size that was asked for, and say nothing."""

    async def complete(self, call: Call, on_delta: Callable[[Delta], None] | None = None) -> Completion:
        request = "".join(str(message["content"]) for message in call.messages)
        asked = re.findall(r"at most (\d+) words", request[-2500:])
        words = min(int(asked[-1]) if asked else _USUAL_WORDS, len(request) // _CHARACTERS_A_WORD)
        return Completion("## Done\n" + "summary " * max(words * 4 // 3, 4))
