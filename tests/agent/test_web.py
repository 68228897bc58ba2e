"""The web tools, with a stub resolver and loopback servers. Even if a guard fails, nothing else can be reached.

127.0.0.2 stands for the public internet, and 127.0.0.1 for this machine. Pages are fetched in the test's own process,
so that the stub answers every look-up.
"""

import json
import socket
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from ctxchat.core.entry import Result
from ctxchat.core.error import ChatError
from ctxchat.core.text import dollars
from ctxchat.core.tool import Verdict
from ctxchat.providers.catalog.table import search_rate
from ctxchat.tools.files.documents import converting, worker
from ctxchat.tools.rules import check_rules
from ctxchat.tools.web import hosts
from tests.harness import Permitter, prose
from tests.server import Reply

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only there is 127.0.0.2 this machine")

PUBLIC, PRIVATE = "127.0.0.2", "127.0.0.1"
ONCE, SESSION, ALWAYS, NO = map(Verdict, ("once", "session", "always", "no"))
ARTICLE = f"""<html><head><title>All about ports</title></head><body><nav><a href="/">Pricing</a></nav><article>
<p>The café listens on 8443. See <a href="tls.html">the next page</a>. {prose(90)}</p><p>{prose(90, 1)}</p>
</article></body></html>"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.server.server_address[0], self.headers["host"], self.path))
        path = urlsplit(self.path).path
        query = parse_qs(urlsplit(self.path).query)
        if path == "/go":
            self.answer(302, "", location=query["to"][0])
        elif path == "/docs/ports":
            self.answer(200, ARTICLE, **{"content-type": "text/html; charset=utf-8"})
        elif path == "/long":
            self.answer(200, f"{prose(3000)}\nThe heron is called Boris.\n{prose(3000, 1)}")
        elif path == "/huge":
            self.answer(200, "a" * 10_100_000)
        elif path == "/search" and query.get("format") == ["json"]:
            rows = [{"title": f"Hit {n}", "url": f"https://docs.test/{n}", "content": prose(500)} for n in range(20)]
            self.answer(200, json.dumps({"results": rows}))
        elif path == "/locked/search":
            self.answer(401, json.dumps({"message": f"{self.headers['authorization']} is no valid key"}))
        else:
            self.answer(200, "plain words")

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.answer(
            200, json.dumps({"results": [{"title": "Herons", "url": "https://docs.test/", "content": "Grey."}]})
        )

    def answer(self, status, text, **headers):
        self.send_response(status)
        for header in ({"content-type": "text/plain"} | headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Web:
    def __init__(self, stack):
        self._stack = stack
        self.names = {"docs.test": [PUBLIC], "other.test": [PUBLIC], "inner.test": [PRIVATE], "localhost": [PRIVATE]}
        self.looked_up = []
        self.seen = []  # the IP address, the Host header and the path of each request
        self.port = self.serve(PRIVATE)
        self.serve(PUBLIC, self.port)

    def serve(self, address, port=0, tls=None):
        server = self._stack.enter_context(ThreadingHTTPServer((address, port), Handler))
        server.seen = self.seen
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self._stack.callback(server.shutdown)
        return server.server_port

    def resolve(self, host, port, *_, **__):
        if host.startswith("127.0.0."):
            found = [host]
        else:
            self.looked_up.append(host)
            found = self.names.get(host, [])
            found = found() if callable(found) else found
        if not found:
            raise socket.gaierror("unknown")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, port or 0)) for each in found]

    def site(self, host):
        return f"{host}:{self.port}"

    def url(self, host, path="/"):
        return f"http://{self.site(host)}{path}"


@pytest.fixture
def web(monkeypatch):
    def in_this_process(kind, data, deadline, too_slow):
        return converting._Outcome(*worker.outcome(kind, data))

    with ExitStack() as stack:
        web = Web(stack)
        monkeypatch.setattr(socket, "getaddrinfo", web.resolve)
        monkeypatch.setattr(converting, "_convert", in_this_process)
        monkeypatch.setattr(hosts, "is_private", lambda address: str(ip_address(address)) != PUBLIC)
        monkeypatch.setenv("no_proxy", "*")
        yield web


async def fetch(chat, url, *verdicts):
    """Return the questions that one call put, and what the model got."""
    user = chat.chat.runtime.front.asker = Permitter(*verdicts)
    chat.server.script(Reply(calls=[("fetch_page", {"url": url})]), "Done.")
    await chat.send("Look it up.")
    assert not user.verdicts
    return user.asked, chat.logged(Result)[-1].text


async def test_each_new_host_asks_before_its_name_is_looked_up(chat, web):
    await chat.open(window=32_000)
    url = web.url("docs.test", "/docs/ports?secret=" + "x" * 500)
    [question], text = await fetch(chat, url, NO)
    assert (question.detail, question.rules) == (url, (f"fetch_page({web.site('docs.test')})",))
    assert "denied" in text and not web.looked_up and not web.seen

    await fetch(chat, url, SESSION)
    assert chat.last.mentions("The café listens on 8443.", web.url("docs.test", "/docs/tls.html"))
    assert not chat.last.mentions("Pricing")
    assert [(page.url, page.title) for page in chat.logged(Result)[-1].pages] == [(url, "All about ports")]
    assert await fetch(chat, web.url("DOCS.test", "/more")) == ([], "plain words")
    await fetch(chat, web.url("other.test"), ALWAYS)

    await chat.resume()
    assert await fetch(chat, web.url("other.test")) == ([], "plain words")
    await fetch(chat, web.url("docs.test"), NO)


async def test_a_redirect_asks_again_only_for_another_host(chat, web):
    await chat.open(window=32_000)
    _, text = await fetch(chat, web.url("docs.test", "/go?to=/here"), ONCE)
    assert text == f"[Redirected to {web.url('docs.test', '/here')}]\nplain words"

    elsewhere = web.url("other.test", "/there")
    (_, second), text = await fetch(chat, web.url("docs.test", f"/go?to={elsewhere}"), ONCE, NO)
    assert second.detail == elsewhere and "redirect from docs.test" in second.title
    assert "denied" in text and "other.test" not in web.looked_up
    _, text = await fetch(chat, web.url("docs.test", f"/go?to={elsewhere}"), ONCE, ONCE)
    assert text == f"[Redirected to {elsewhere}]\nplain words"
    _, text = await fetch(chat, web.url("docs.test", "/go?to=ftp://docs.test/"), ONCE)
    assert "must begin with http" in text


@pytest.mark.parametrize(
    ("flags", "rules"), [(["--yes"], []), ([], ["*", "fetch_page", "fetch_page(*)", "fetch_page(*.test)"])]
)
async def test_nothing_but_a_yes_for_that_very_host_opens_a_private_one(chat, web, flags, rules):
    await chat.open(*flags, window=32_000, tools__allow=json.dumps(rules))
    web.names["both.test"] = [PUBLIC, PRIVATE]
    redirect = web.url("docs.test", f"/go?to={web.url('inner.test')}")
    for url in (*map(web.url, ("inner.test", "both.test", "localhost", PRIVATE)), redirect):
        [question], text = await fetch(chat, url, NO)
        assert "private network" in question.title and "denied" in text
    assert [address for address, *_ in web.seen] == [PUBLIC]
    assert (await fetch(chat, web.url("inner.test"), ONCE))[1] == "plain words"


async def test_a_script_is_told_the_rule_that_opens_a_private_host(chat, web, server):
    call = Reply(calls=[("fetch_page", {"url": web.url("inner.test")})])
    server.script(call, "No.", call, "Yes.")
    await chat.open("--yes", window=32_000)
    await chat.send("Look.")
    assert chat.last.mentions(f"the rule fetch_page({web.site('inner.test')}, even if private) in tools.allow")
    assert not web.seen
    await chat.open(window=32_000, tools__allow='["fetch_page(inner.test)"]')
    await chat.send("Look.")
    assert chat.last.mentions("plain words")


async def test_a_name_cannot_turn_private_after_it_was_checked(chat, web):
    await chat.open(window=32_000)
    answers = [[PUBLIC]]
    web.names["sly.test"] = lambda: answers.pop() if answers else [PRIVATE]
    await fetch(chat, web.url("sly.test", "/go?to=/inside"), SESSION)
    assert web.seen == [(PUBLIC, web.site("sly.test"), path) for path in ("/go?to=/inside", "/inside")]
    [question], _ = await fetch(chat, web.url("sly.test"), NO)
    assert PRIVATE in question.title and len(web.seen) == 2


async def test_always_covers_a_private_address_only_if_the_question_named_one(chat, web):
    await chat.open(window=32_000)
    await fetch(chat, web.url("docs.test"), ALWAYS)
    web.names["docs.test"] = [PRIVATE]
    await fetch(chat, web.url("docs.test"), NO)
    (_, second), _ = await fetch(chat, web.url("inner.test"), ALWAYS, NO)
    assert PRIVATE in second.title and [address for address, *_ in web.seen] == [PUBLIC]

    web.names["other.test"] = [PRIVATE]
    (_, second), _ = await fetch(chat, web.url("other.test"), ONCE, ALWAYS)
    check_rules(second.rules, "config.toml")
    assert await fetch(chat, web.url("other.test")) == ([], "plain words")


async def test_the_certificate_must_be_for_the_name(chat, web, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    port = web.serve(PUBLIC, tls=authority.server_context("docs.test"))
    await chat.open("--yes", window=32_000)
    assert (await fetch(chat, f"https://docs.test:{port}/"))[1] == "plain words"
    assert "is not trusted" in (await fetch(chat, f"https://other.test:{port}/"))[1]


async def test_a_proxy_gets_public_pages_and_a_name_that_only_it_knows_asks(chat, web, monkeypatch):
    await chat.open("--yes", window=32_000)
    await chat.send("hi")  # so that the worker has started without the proxy
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", web.url(PRIVATE))
    await fetch(chat, "http://docs.test/a")
    [question], _ = await fetch(chat, "http://wiki.test/b", ONCE)
    assert "only your proxy" in question.title
    assert [unquote(path) for *_, path in web.seen] == ["http://docs.test/a", "http://wiki.test/b"]


async def test_faults_are_named_and_a_long_page_is_offloaded_and_recalled(chat, web, server):
    await chat.open("--yes", window=16_384)
    causes = {
        "file:///etc/hostname": "must begin with http",
        web.url("docs.test@other.test"): "no user name",
        "http://*.test/": "no valid host",
        web.url("nowhere.test"): "was not found",
        web.url("docs.test", "/huge"): "over the limit of 10 MB",
    }
    for url, cause in causes.items():
        assert cause in (await fetch(chat, url))[1]
    await fetch(chat, web.url("docs.test", "/long"))
    assert chat.shrinks("offload") and not chat.last.mentions("Boris")
    server.script(Reply(calls=[("recall", {"query": "heron"})]), "Boris.")
    await chat.send("Go on.")
    assert chat.last.mentions("The heron is called Boris.")


def test_addresses_off_the_public_internet_are_told_by_arithmetic_alone():
    inner = "10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 127.9.9.9 :: ::1 fe80::1 fd00::1"
    wrapped = "fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::7f00:1"
    assert [each for each in f"{inner} {wrapped}".split() if not hosts.is_reserved(ip_address(each))] == []
    assert not any(hosts.is_reserved(ip_address(each)) for each in ("9.8.7.6", "2600::1", "64:ff9b::908:706"))


def test_a_rule_names_a_host_and_no_address():
    check_rules(["fetch_page(*.python.org)", "fetch_page(localhost:3000)", "fetch_page([::1])"], "here")
    for rule in ("fetch_page(https://python.org)", "fetch_page(python.org/3)", "fetch_page(domain:python.org)"):
        with pytest.raises(ChatError, match="Write only the host"):
            check_rules([rule], "here")


async def test_a_search_asks_and_lists_a_few_short_hits(chat, web, server):
    await chat.open(window=32_000)
    await chat.send("hi")
    assert chat.last.tools[-1] == "fetch_page"
    await chat.open(window=32_000, web__search="searxng", web__search_url=web.url(PRIVATE))
    user = chat.chat.runtime.front.asker = Permitter(NO, ONCE)
    call = Reply(calls=[("search_web", {"query": "héron & co"})])
    server.script(call, call, "Found.")
    await chat.send("Search.")
    [(_, _, path)] = web.seen
    assert user.asked[0].detail == parse_qs(urlsplit(path).query)["q"][0] == "héron & co"
    result = chat.logged(Result)[-1]
    assert chat.last.mentions("Hit 7\nhttps://docs.test/7") and len(result.pages) == 8 and len(result.text) < 4000


async def test_searches_are_billed_and_end_a_turn_at_its_limit(chat, web, server, monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", "heron42")
    rate = search_rate("tavily")
    await chat.open(
        "--yes", window=32_000, web__search="tavily", web__search_url=web.url(PRIVATE), limits__cost=2.5 * rate
    )
    server.script(*(Reply(calls=[("search_web", {"query": f"heron {number}"})]) for number in range(6)))
    await chat.send("Search.")
    assert chat.outcome == "budget"
    await chat.send("/cost")
    assert f"search with tavily: 3 calls, {dollars(3 * rate)}\n  prices from litellm's table" in chat.notices


async def test_the_user_learns_once_that_the_limit_misses_a_sub_agents_searches(chat, web, server, monkeypatch):
    monkeypatch.setattr("ctxchat.agent.toolset.search_rate", lambda provider: None)
    await chat.open("--yes", window=32_000, web__search="searxng", web__search_url=web.url(PRIVATE), limits__cost=1)
    for task in ("Find herons.", "Find cranes."):
        server.script(Reply(calls=[("delegate", {"task": task})]), Reply(calls=[("search_web", {"query": task})]))
        await chat.send(task)
    assert chat.notices.count("limits.cost cannot cover web searches") == 1


async def test_a_search_that_is_set_up_wrongly_tells_the_user(chat, web, server, monkeypatch):
    async def told(provider):
        await chat.open("--yes", window=32_000, web__search=provider, web__search_url=web.url(PRIVATE, "/locked"))
        server.script(Reply(calls=[("search_web", {"query": "heron"})]), "Sorry.")
        await chat.send("Search.")
        return chat.notices.splitlines()[-1]

    assert "Did you mean brave?" in await told("bravo")
    monkeypatch.setenv("SEARXNG_API_KEY", "heron42")  # this provider has no address of its own to fall back on
    assert "answered 401: Bearer (the key) is no valid key" in await told("searxng")
    assert not chat.last.mentions("heron42")
