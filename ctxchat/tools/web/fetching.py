"""Fetches a page for the model, one site at a time.

An address can carry data out, and so can a name that is only looked up. So a call goes in steps, each prepared with a
permission of its own:

1. The user allows the site. Only then is its name looked up.
2. If it is on this machine or a private network, that needs a yes or a rule for this very host.
3. The page is fetched from the IP addresses that were checked, so a second look-up cannot lead elsewhere.

A redirect to another site begins again at the first step.
"""

import asyncio
from dataclasses import dataclass
from functools import partial

from msgspec import Struct

from ctxchat.core import traits
from ctxchat.core.address import Address, read_address
from ctxchat.core.entry import WebPage
from ctxchat.core.text import one_line
from ctxchat.core.tool import Need, Permission, ToolError
from ctxchat.tools.files.deadline import in_thread
from ctxchat.tools.files.documents.converting import page_on_site
from ctxchat.tools.files.documents.kinds import SiteOrder, Unreadable
from ctxchat.tools.rules import EVEN_IF_PRIVATE
from ctxchat.tools.tool import Output, PreparedCall, Tool, built_in
from ctxchat.tools.web import hosts

_MOST_SITES = 6  # that one call is led through
_LONGEST_ECHO = 200  # characters of an address in an error
_PRIVATE = "this machine or a private network"


class _Fetch(Struct):
    url: str


def fetch_tool() -> Tool:
    async def prepare(arguments: _Fetch) -> PreparedCall:
        try:
            address = await asyncio.to_thread(read_address, arguments.url)
        except ValueError as error:
            raise ToolError("bad_arguments", f"The address {error}.") from None
        return _Visit(address).first_step()

    return built_in(traits.FETCH_PAGE, "Read a web page.", _Fetch, prepare)


@dataclass(frozen=True)
class _Visit:
    address: Address
    led_by: tuple[Address, ...] = ()  # the addresses that redirected here, in their order

    def first_step(self) -> PreparedCall:
        if hosts.is_plainly_private(self.address.host):
            return PreparedCall(self._fetch_private, self._permission(f"which is on {_PRIVATE}"))
        return PreparedCall(self._check, self._permission())

    async def _fetch_private(self) -> Output | PreparedCall:
        return await self._fetch(await self._look_up(must_find=True))

    async def _check(self) -> Output | PreparedCall:
        proxy = hosts.proxy_for(self.address)
        found = await self._look_up(must_find=not proxy)
        if private := [each for each in found if hosts.is_private(each)]:
            doubt = f"which is {private[0]}, on {_PRIVATE}"
            return PreparedCall(lambda: self._fetch(found), self._permission(doubt))
        if not found:
            doubt = f"which only your proxy can look up, and may be on {_PRIVATE}"
            return PreparedCall(lambda: self._fetch(found, proxy), self._permission(doubt))
        return await self._fetch(found, proxy)

    async def _look_up(self, *, must_find: bool) -> tuple[str, ...]:
        found = await hosts.look_up(self.address.host)
        if must_find and not found:
            raise ToolError("not_found", f"The host {self.address.host} was not found. Check the address.")
        return found

    async def _fetch(self, checked: tuple[str, ...], proxy: str = "") -> Output | PreparedCall:
        url = self.address.url
        try:
            page = await in_thread(partial(page_on_site, SiteOrder(url, checked, proxy)))
        except Unreadable as error:
            raise ToolError("failed", f"{one_line(url, _LONGEST_ECHO)} {error}") from None
        if page.text is None:
            return self._redirected(page.url).first_step()
        has_moved = self.led_by or page.url != url
        text = f"[Redirected to {page.url}]\n{page.text}" if has_moved else page.text
        return Output(text, pages=(WebPage(page.url, page.title),))

    def _redirected(self, url: str) -> "_Visit":
        visited = (*self.led_by, self.address)
        first = one_line(visited[0].url, _LONGEST_ECHO)
        if len(visited) == _MOST_SITES:
            raise ToolError("failed", f"{first} redirects too often.")
        try:
            return _Visit(read_address(url), visited)
        except ValueError as error:
            raise ToolError("failed", f"{first} redirects, but the new address {error}.") from None

    def _permission(self, doubt: str = "") -> Permission:
        """Return the question about this site. `doubt` says why it may be private."""
        name = traits.FETCH_PAGE.name
        site = self.address.site
        title = f"Follow a redirect from {self.led_by[-1].site} to {site}" if self.led_by else f"Fetch from {site}"
        spellings = (self.address.hostname, site)
        # A yes to a host whose name looks public must not cover it once it is private, so that has a rule of its own.
        name_hides_it = bool(doubt) and not hosts.is_plainly_private(self.address.host)
        rule = f"{name}({site}{EVEN_IF_PRIVATE})" if name_hides_it else f"{name}({site})"
        return Permission(
            name,
            f"{title}, {doubt}" if doubt else title,
            scope=f"every page of {site}, even on {_PRIVATE}" if doubt else f"every page of {site}",
            detail=self.address.url,
            beyond_allow_list=bool(doubt),
            beyond_yes=bool(doubt),
            needs=(Need(name, spellings, guarded=spellings if doubt else (), rule=rule, altered=name_hides_it),),
        )
