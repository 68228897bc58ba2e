"""Lets the model read what has left its view."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from ctxchat.core import traits
from ctxchat.core.copies import Quoted
from ctxchat.core.error import ChatError
from ctxchat.core.tool import ToolError
from ctxchat.tools.tool import Output, PreparedCall, Tool, built_in

_Count = Annotated[int, Meta(ge=0)]


class _StoredPage(Struct):
    handle: str
    offset: _Count = 0
    limit: _Count = 0


def read_stored_tool(read: Callable[[str], Quoted], page: Callable[[str], str], note: Callable[[str], str]) -> Tool:
    """`read` gives a handle's text and `note` a word of caution on it. `page` cuts a text to what a result may hold."""

    async def prepare(arguments: _StoredPage) -> PreparedCall:
        async def run() -> Output:
            try:
                quoted = read(arguments.handle)
            except ChatError as error:
                looks_like_a_path = Path(arguments.handle).suffix[1:].isalpha()
                advice = " To read a file, call read_file." if looks_like_a_path else ""
                raise ToolError("not_found", error.text + advice) from None
            text = quoted.text
            start = arguments.offset
            if start and start >= len(text):
                raise ToolError("bad_arguments", f"{arguments.handle} has only {len(text):,} characters.")
            rest = text[start : start + (arguments.limit or len(text))]
            shown = page(rest) or rest[:1]
            end = start + len(shown)
            more = f"next offset: {end}" if end < len(text) else "the end"
            about = "; ".join(filter(None, [f"characters {start}-{end} of {len(text)}", note(arguments.handle), more]))
            return Output(f"[{about}]\n{shown}", quoted.images, quoted.sources, characters=(start, end))

        return PreparedCall(run)

    description = "Read an earlier message or result by its handle, such as e12. offset and limit count characters."
    return built_in(traits.READ_STORED, description, _StoredPage, prepare)
