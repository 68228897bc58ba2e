"""Searches the web for the model, through the provider that the user has set."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from ctxchat.core import traits
from ctxchat.core.entry import WebPage
from ctxchat.core.error import ModelError
from ctxchat.core.search import SearchHit
from ctxchat.core.text import one_line, storable
from ctxchat.core.tool import Permission, ToolError
from ctxchat.tools.tool import Output, PreparedCall, Tool, built_in

_LONGEST_TITLE = 150  # characters
_LONGEST_EXCERPT = 400  # characters; some providers send whole pages, which fetch_page is for


class _Search(Struct):
    query: str


def search_tool(
    provider: str, search: Callable[[str], Awaitable[list[SearchHit]]], tell: Callable[[str], None]
) -> Tool:
    """`tell` lets the user know of a fault that only they can mend."""

    async def prepare(arguments: _Search) -> PreparedCall:
        query = storable(arguments.query).strip()
        if not query:
            raise ToolError("bad_arguments", "The query is empty.")

        async def run() -> Output:
            try:
                return _listing(await search(query))
            except ModelError as error:
                if error.passing:
                    raise ToolError("unavailable", error.text, retryable=True) from None
                tell(error.text)
                raise ToolError("failed", error.text) from None

        title = f"Search the web with {provider}"
        return PreparedCall(run, Permission(traits.SEARCH_WEB.name, title, f"every search with {provider}", query))

    return built_in(traits.SEARCH_WEB, "Search the web.", _Search, prepare)


def _listing(hits: list[SearchHit]) -> Output:
    if not hits:
        return Output("Nothing was found. Try other words.")
    pages = []
    paragraphs = []
    for hit in hits:
        page = WebPage(storable("".join(hit.url.split())), one_line(hit.title, _LONGEST_TITLE))
        pages.append(page)
        lines = (page.title, page.url, one_line(hit.date, _LONGEST_TITLE), one_line(hit.excerpt, _LONGEST_EXCERPT))
        paragraphs.append("\n".join(filter(None, lines)))
    return Output("\n\n".join(paragraphs), pages=tuple(pages))
