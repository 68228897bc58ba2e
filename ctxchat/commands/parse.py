"""Tells a command from a message, and reads a command's arguments."""

import os
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from ctxchat.agent.chat import Chat
from ctxchat.agent.session.history import History
from ctxchat.core.entry import Message
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice, Review
from ctxchat.core.handles import parse_handle
from ctxchat.core.size import Size, parse_size
from ctxchat.core.text import one_line

_COMMAND = re.compile(r"/([A-Za-z?][A-Za-z_-]{0,30}(?::[A-Za-z][A-Za-z_-]{0,30})*)(?:\s+(.*))?", re.DOTALL)


class Invocation(NamedTuple):
    name: str
    arguments: str


def parse_input(text: str, names: Collection[str]) -> Invocation | str:
    """Return the command that a text invokes, known or not, or else the message to send."""
    if text.lstrip().startswith("//"):
        return text.lstrip()[1:]
    if not (found := _COMMAND.fullmatch(text.strip())):
        return text
    name = found[1].lower().replace("_", "-")
    if name not in names and found[2] and os.path.exists(f"/{found[1]}"):  # noqa: PTH110 - Path.exists can raise
        return text
    return Invocation(name, found[2] or "")


def first_word(text: str) -> tuple[str, str]:
    """Split a text into its first word and the rest, either of which may be empty."""
    first, *rest = text.split(maxsplit=1) or [""]
    return first, "".join(rest)


def options(arguments: str, *keys: str) -> tuple[str, dict[str, str]]:
    """Split "text key:value words key:value" into the leading text and the values. "--key value" is read too."""
    key = "|".join(keys)
    with_colons = re.sub(rf"(?i)(?<!\S)--({key})(?:\s*[:=]|\s|$)", r"\1:", arguments)
    leading, *rest = re.split(rf"(?i)(?:^|\s)({key})\s*[:=]", with_colons)
    return leading.strip(), {key.lower(): value.strip() for key, value in zip(rest[::2], rest[1::2], strict=True)}


async def given_or_edited(
    chat: Chat, given: str, question: Review, take: Callable[[str], Notice | None]
) -> Notice | None:
    """Hand `take` the text that was given after the command, or else one that the user edits in a dialog."""
    return take(given) if given else await chat.runtime.front.review_until_taken(question, take)


def size(text: str, name: str) -> Size:
    try:
        return parse_size(text.strip("\"'"))
    except ValueError as error:
        raise ChatError("usage", f'{name} cannot be "{one_line(text, 40)}": {error}.') from None


def whole_number(text: str, usage: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text.strip()):
        raise ChatError("usage", f'"{one_line(text, 40)}" is not a whole number. Write: {usage}')
    return int(text)


def entry_id(name: str, usage: str) -> int:
    if (found := parse_handle(name)) is None:
        raise ChatError("usage", f'"{one_line(name, 40)}" is not a handle. Write: {usage}')
    return found


def named_spans(history: History, names: str, usage: str) -> list[range]:
    """Read some handles and ranges, each of which has to name a message."""
    spans = []
    for name in re.sub(r"\s*(?:\.{2,3}|…)\s*", "..", names).replace(",", " ").split():
        ends = [entry_id(end, usage) for end in name.split("..", 1)]
        span = range(min(ends), max(ends) + 1)
        within = (each for each in history.log.forwards(span.start, span.stop) if isinstance(each, Message))
        if not any(map(history.branch.holds, within)):
            raise ChatError("usage", f"{one_line(name, 40)} names no message of this conversation. Write: {usage}")
        spans.append(span)
    if not spans:
        raise ChatError("usage", f"Write: {usage}. Tab completes a handle, and F2 lists them.")
    return spans


def selected(history: History, names: str, usage: str) -> list[Message]:
    """Return the whole units behind some handles and ranges."""
    return history.whole_units(named_spans(history, names, usage))
