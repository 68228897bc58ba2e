"""This module writes entries as Markdown in which no message can reach beyond its own section."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, assert_never

from ctxchat.core.describe import cut_line, cut_summary
from ctxchat.core.entry import (
    Aside,
    Assistant,
    Cut,
    Drop,
    Entry,
    FileChange,
    Housekeeping,
    Link,
    Notes,
    Pin,
    Restore,
    Result,
    Revert,
    Rewind,
    Spend,
    Started,
    SurroundingsChange,
    System,
    Undo,
    Unpin,
    User,
)
from ctxchat.core.handles import handle
from ctxchat.core.message import Finish
from ctxchat.core.text import one_line, printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_LONGEST_PARSED = 50_000  # characters. A longer text that looks risky is fenced without being checked
_LONGEST_NAME = 200
_LONGEST_LINE = 300
_SHORTEST_FENCE = 3
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|#$")
_RISKY = re.compile(r"<|```|~~~|\]:|!\[|· e\d")
_UNFINISHED: dict[Finish, str] = {
    "budget": "The turn's budget ran out.",
    "length": "The reply was stopped by the length limit.",
    "filtered": "The reply was stopped by the provider's filter.",
    "interrupted": "The reply was interrupted.",
    "broken": "The reply broke off.",
}


def transcript(title: str, entries: Iterable[Entry]) -> str:
    blocks = [f"# {_inline(title)}", *(block for entry in entries for block in _blocks(entry))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _blocks(entry: Entry) -> Iterator[str]:
    def heading(role: str) -> str:
        return f"## {role} · {handle(entry.id)}"

    if isinstance(entry, Started | Rewind | FileChange | Spend | Housekeeping):
        return
    if isinstance(entry, Cut):
        yield _note(entry, _inline(cut_line(entry)), cut_summary(entry) or _named(entry))
        return
    match entry:
        case System():
            yield from (heading("system"), _prose(entry.text))
        case User():
            yield heading("user")
            yield from _attached(entry)
            yield _prose(entry.text)
        case Assistant():
            yield from (heading("assistant"), _prose(entry.text))
            for call in entry.calls:
                yield from (f"Calls {_code(call.name)}:", _fenced(call.arguments, "json"))
            if entry.finish != "done":
                yield f"*{_UNFINISHED[entry.finish]}*"
        case Result():
            yield heading(f"tool {_code(entry.name)}{'' if entry.success else ', failed'}")
            yield _fenced(entry.text)
        case Aside():
            yield heading("side question")
            yield from _attached(entry)
            yield from (_prose(entry.question), heading("side answer"), _prose(entry.answer))
        case Revert():
            done = "took back a revert of" if entry.again else "reverted"
            yield _note(entry, f"The user {done} {', '.join(map(_code, entry.paths))}")
        case SurroundingsChange():
            yield _note(entry, f"The model was told anew of its surroundings, in {_code(entry.surroundings.folder)}")
        case Link():
            yield _note(entry, f"This goes on from the session {_code(entry.session)}")
        case Undo():
            yield _note(entry, f"The change {handle(entry.edit)} was undone")
        case Notes():
            writer = "user" if entry.by_user else "model"
            yield _note(entry, f"The {writer} {'wrote' if entry.text else 'cleared'} the notes", entry.text)
        case Pin() | Unpin():
            yield _note(entry, "Pinned" if isinstance(entry, Pin) else "Unpinned", entry.text)
        case _:
            assert_never(entry)


def _named(cut: Cut) -> str:
    return ", ".join(map(handle, cut.entries)) if isinstance(cut, Drop | Restore) else ""


def _note(entry: Entry, line: str, text: str = "") -> str:
    # The quote's mark moves the tab stops, which could turn indented code into HTML.
    note = f"**{handle(entry.id)}** {line}\n\n{_prose(text.expandtabs(4))}".rstrip()
    return "\n".join(f"> {each}".rstrip() for each in note.split("\n"))


def _attached(entry: User | Aside) -> Iterator[str]:
    for attachment in entry.attachments:
        yield from (f"Attached {_code(attachment.name)}:", _fenced(attachment.text))
    yield from ("*An image is attached.*" for _ in entry.images)


def _prose(text: str) -> str:
    """Return the text as the Markdown that it probably is, or fenced where it would not stay in its place."""
    text = printable(text).strip("\n")
    if _RISKY.search(text) and (len(text) > _LONGEST_PARSED or not _is_contained(text)):
        return _fenced(text)
    return text if text.strip() else ""


def _is_contained(text: str) -> bool:
    """Return whether the text stays in its section. An image does not, since a viewer would fetch it."""
    found: dict[str, object] = {}
    *tokens, last = _parser().parse(f"{text}\n\n---", found)
    inner = [child for token in tokens for child in token.children or ()]
    raw = any(token.type in ("html_block", "html_inline", "image") for token in (*tokens, *inner))
    forged = any(token.type == "text" and re.search(r"· e\d", token.content) for token in inner)
    return last.type == "hr" and not (raw or forged or found.get("references"))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark")


def _fenced(text: str, language: str = "") -> str:
    text = printable(text).removesuffix("\n")
    fence = "`" * max(_longest_run(text) + 1, _SHORTEST_FENCE)
    return f"{fence}{language}\n{text}\n{fence}"


def _code(text: str) -> str:
    text = one_line(text, _LONGEST_NAME) or "?"
    run = _longest_run(text)
    return f"{'`' * (run + 1)} {text} {'`' * (run + 1)}" if run else f"`{text}`"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _inline(text: str) -> str:
    return _INLINE_MARKUP.sub(r"\\\g<0>", one_line(text, _LONGEST_LINE))
