"""Looks at an answer in OpenAI's chat format before litellm does, for what litellm would lose."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress

_REASONING = re.compile(rb'"(reasoning(?:_content)?)"\s*:\s*"[^"]')  # inside a string, these quotes would be escaped
_OVERLAP = 40  # bytes, as a name may be split between two reads


class BodyReader:
    def __init__(self) -> None:
        self.reasoning_field = ""  # litellm gives both names as one, and a server may take back only its own
        self._tail = b""

    def notice(self, data: bytes) -> None:
        if not self.reasoning_field:
            seen = self._tail + data
            self.reasoning_field = max(_REASONING.findall(seen), default=b"").decode()
            self._tail = seen[-_OVERLAP:]

    async def as_events(self, body: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """A stream passes unchanged. Some servers ignore `stream`, and their whole answer becomes one event."""
        opening, held = b"", []
        async for data in body:
            self.notice(data)
            opening = opening or data.lstrip()[:1]
            if opening == b"{":
                held.append(data)
            else:
                yield data
        if held:
            yield _event(b"".join(held))


def _event(body: bytes) -> bytes:
    with suppress(ValueError, TypeError, AttributeError):
        answer = json.loads(body)
        for choice in answer.get("choices") or ():
            choice["delta"] = choice.pop("message", None) or choice.get("delta") or {}
            choice["finish_reason"] = choice.get("finish_reason") or "stop"
            for index, call in enumerate(choice["delta"].get("tool_calls") or ()):
                call["index"] = index
        return f"data: {json.dumps(answer | {'object': 'chat.completion.chunk'})}\n\ndata: [DONE]\n\n".encode()
    return body
