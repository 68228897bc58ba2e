"""Joins the streamed fragments of tool calls, whichever of index, id and name a server leaves out or repeats."""

import json
import secrets
from dataclasses import dataclass, field

from ctxchat.core.message import ToolCall
from ctxchat.core.text import storable


@dataclass
class _Draft:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    echo: bool = False  # began like the call before it, so it may be only that call's closing fragment

    @property
    def whole(self) -> bool:
        ended = self.pieces and self.pieces[-1].rstrip().endswith("}")
        return bool(ended) and ToolCall("", "", "".join(self.pieces)).parsed() is not None


class CallJoiner:
    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._at: dict[int, _Draft] = {}

    def add(self, index: int, call_id: str, name: str, arguments: str) -> None:
        draft = self._at[index] = self._draft_for(index, call_id, name)
        draft.id, draft.name = draft.id or call_id, draft.name or name
        if arguments.strip() or (arguments and not draft.whole):
            draft.pieces.append(arguments)

    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(
            ToolCall(
                storable(draft.id) or f"call_{secrets.token_hex(8)}",
                storable(draft.name) or "unnamed",
                _storable_arguments("".join(draft.pieces)),
            )
            for draft in self._drafts
            if draft.pieces or (draft.name and not draft.echo)
        )

    def _draft_for(self, index: int, call_id: str, name: str) -> _Draft:
        """litellm gives index 0 to a fragment that had none, so an index alone proves little."""
        draft = self._at.get(index)
        if draft and call_id and draft.id not in ("", call_id):
            draft = next((old for old in reversed(self._drafts) if old.id == call_id), None if name else draft)
        if draft and not (name and draft.name and (name != draft.name or draft.whole)):
            return draft
        self._drafts.append(_Draft(echo=draft is not None and draft.name == name))
        return self._drafts[-1]


def _storable_arguments(text: str) -> str:
    """Half an emoji may hide in a JSON escape, and would come out when a provider's format parses the call."""
    text = storable(text)
    if "\\ud" in text.lower() and (parsed := ToolCall("", "", text).parsed()) is not None:
        plain = json.dumps(parsed, ensure_ascii=False)
        if storable(plain) != plain:
            return storable(plain)
    return text if text.strip() else "{}"
