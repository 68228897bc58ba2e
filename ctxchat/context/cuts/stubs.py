"""Writes the stubs: the texts that stand in for what was cleared, offloaded or shortened."""

import json
import re
from collections.abc import Callable

from ctxchat.context.notes import NOTE_ARGUMENT
from ctxchat.context.request.messages import valid_name
from ctxchat.core.entry import Assistant, Message, Result, User
from ctxchat.core.handles import handle
from ctxchat.core.text import plural, short_count

Weigh = Callable[[str], int]

PLACEHOLDER = re.compile(r"\[ctxchat: [^\]\n]{0,200}\bstored as e\d+\b")
_GAP = "\n[…]\n"
_SHORT_QUESTION = 100  # tokens. A question of this size stays whole beside any preview of its attachment.

# A shortened call keeps its short arguments, such as a path, and names the others.
_MOST_ARGUMENTS = 8
_LONGEST_ARGUMENT = 200  # characters, with its name
_LONGEST_NAME = 30

_CHARACTERS_A_TOKEN = 8  # Few texts have more, so the search for a start that fits begins there.
_UNDERSHOOT = 0.97  # Each try aims a little low, so that few are needed.
_KEPT_AT_A_LINE_END = 0.8  # A text is cut back to the end of a line only if this share of it stays.


def head(text: str, tokens: int, weigh: Weigh) -> str:
    """Return about the longest start of the text that fits. It ends at a line's end where that loses little."""
    return _fitting(text, tokens, weigh, lambda chars: _to_line_end(text[:chars]))


def head_and_tail(text: str, tokens: int, weigh: Weigh) -> str:
    """Return the text's start and its end, in about so many tokens. The start gets two thirds."""

    def ends(chars: int) -> str:
        start = _to_line_end(text[: chars * 2 // 3])
        end = _from_line_start(text[len(text) - chars // 3 :])
        return start.rstrip("\n") + _GAP + end.lstrip("\n")

    return _fitting(text, tokens, weigh, ends)


def cleared(result: Result, tokens: int) -> str:
    name = handle(result.id)
    tool = valid_name(result.name)
    outcome = "" if result.success else " failed,"  # or the call would read as if it had done its work
    return f"[ctxchat: {tool}{outcome} result cleared ({short_count(tokens)} tokens), stored as {name}: read_stored]"


def offloaded(message: Message, tokens: int, preview: int, weigh: Weigh) -> str:
    text = message.text
    typed = ""
    if isinstance(message, User):
        text = message.whole
        if message.attachments and weigh(message.text) <= max(preview, _SHORT_QUESTION):
            typed = message.text  # the question about an attachment stays whole
    images = f", {plural(len(message.images), 'image')}" if isinstance(message, User) and message.images else ""
    lines = plural(text.count("\n") + 1, "line")
    note = (
        f"[ctxchat: offloaded, stored as {handle(message.id)}: {short_count(tokens)} tokens, {lines}, "
        f"{plural(len(text), 'character')}{images}. read_stored gives it page by page.]"
    )
    shown = head_and_tail(text[: len(text) - len(typed)].rstrip(), preview, weigh) if preview else ""
    return "\n".join(filter(None, [note, shown, typed]))


def with_digest(stub: str, digest: str) -> str:
    note, _, preview = stub.partition("\n")
    return f"{note}\nDigest: {digest}\n{preview}".rstrip()


def shortened(reply: Assistant, index: int) -> str:
    """Long arguments go whole, key and all, so that nothing is left that looks like a value to copy."""
    call = reply.calls[index]
    given = list((call.parsed() or {}).items())[:_MOST_ARGUMENTS]
    kept = {key: value for key, value in given if len(key) + len(json.dumps(value)) <= _LONGEST_ARGUMENT}
    left_out = [re.sub(r"\W", "", key)[:_LONGEST_NAME] for key, _ in given if key not in kept]
    names = ", ".join(left_out) or "arguments"
    note = f"[ctxchat: {names} left out ({plural(len(call.arguments), 'character')}), stored as {handle(reply.id)}]"
    return json.dumps(kept | {NOTE_ARGUMENT: note}, ensure_ascii=False)


def _fitting(text: str, tokens: int, weigh: Weigh, cut: Callable[[int], str]) -> str:
    chars = tokens * _CHARACTERS_A_TOKEN
    if len(text) <= chars and weigh(text) <= tokens:
        return text
    chars = min(chars, len(text) - 1)
    while chars > 0 and (size := weigh(cut(chars))) > tokens:
        chars = int(chars * tokens / size * _UNDERSHOOT)
    return cut(chars) if chars > 0 else ""


def _from_line_start(text: str) -> str:
    return _to_line_end(text[::-1])[::-1]


def _to_line_end(text: str) -> str:
    end = text.rfind("\n") + 1
    return text[:end] if end > len(text) * _KEPT_AT_A_LINE_END else text
