"""What @ and /attach take besides a plain file: documents, lines, globs and web pages."""

import gzip
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ctxchat.core.entry import User
from ctxchat.core.event import Returned
from ctxchat.tools.files import deadline
from ctxchat.tools.files.documents import converting
from tests.harness import prose
from tests.server import Reply
from tests.tools.desk import Desk
from tests.tools.test_documents import SAMPLES, TEXTS

ARTICLE = f"""<html><head><meta charset="windows-1252"><script>var tracker;</script></head><body>
<nav><a href="/">Home</a> <a href="/pricing">Pricing</a></nav>
<article><h1>Ports</h1><p>The café listens on 8443. {prose(90)}</p><p>{prose(90, 1)}</p></article>
<footer>All rights reserved</footer></body></html>"""
HTML = {"content-type": "text/html"}
PAGES = {
    "/article": (200, HTML, ARTICLE.encode("cp1252")),
    "/moved": (302, {"location": "/article"}, b""),
    "/report": (200, {"content-type": "application/pdf"}, SAMPLES["report.pdf"]),
    "/code.py": (200, {"content-type": "text/plain; charset=utf-8"}, b"if a <b:\n    pass\n"),
    "/loop": (302, {"location": "/loop"}, b""),
    "/gone": (404, HTML, ARTICLE.encode()),
    "/app": (200, HTML, b"<html><body><script>draw()</script></body></html>"),
    "/film": (200, {"content-type": "video/mp4"}, bytes(range(256)) * 9),
    "/huge": (200, HTML | {"content-encoding": "gzip"}, gzip.compress(b"a" * 11_000_000, 1)),
}


@pytest.fixture
def site():
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = PAGES.get(self.path, (200, HTML, None))
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(OSError):
                while body is None and not over.wait(0.05):
                    self.wfile.write(b"drip ")
                self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        over.set()
        server.shutdown()


@pytest.fixture
def write(workspace):
    return Desk(workspace).write


def sent(chat):
    return {each.name: each.text for each in chat.logged(User)[-1].attachments}


async def shown(chat, draft, condition=bool):
    await chat.until(lambda: condition(chat.client.attached(draft)))
    return [name for name, _ in chat.client.attached(draft)]


async def test_a_drafted_document_is_converted_once_and_off_the_event_loop(chat, write, monkeypatch):
    write(SAMPLES)
    await chat.open()
    threads, start = [], subprocess.Popen
    monkeypatch.setattr(converting, "_outcomes", {})
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: (threads.append(threading.get_ident()), start(*a, **k))[1])
    assert chat.client.attached("See @report.pdf") == [("report.pdf · reading…", 0)]
    assert await shown(chat, "See @report.pdf", lambda rows: rows[0][1]) == ["report.pdf"]
    await chat.send("See @report.pdf")
    assert chat.last.mentions(TEXTS["report.pdf"])
    assert len(threads) == 1 and threading.get_ident() not in threads

    await chat.send("And @scan.pdf")
    assert "scan.pdf has no text" in chat.errors and chat.of(Returned)[-1].text == "And @scan.pdf"


async def test_a_range_sends_only_its_lines(chat, write):
    write({"a.py": "1\r\n2\r\n3\x0c\r\n4\r\n5\r\n", "odd:2": "whole"})
    await chat.send("/attach a.py:1", "See @a.py:3-4, (@a.py:5-99) and @odd:2")
    assert sent(chat) == {"a.py:1": "1", "a.py:3-4": "3\x0c\n4", "a.py:5": "5", "odd:2": "whole"}
    await chat.send("@a.py:6-7", "@a.py:4-2", "@a.py:0")
    assert chat.errors.count("a.py has 5 lines. Give a range within a.py:1-5") == 3


async def test_a_glob_takes_neither_secrets_nor_what_git_ignores(chat, write, workspace):
    write({".gitignore": "made.py\n", ".env": "heron42", "src/id_rsa": "heron42", "src/.hidden.py": "x"})
    write(dict.fromkeys(("top.py", "src/a.py", "src/b.md", "src/made.py", "src/deep/c.py"), "x"))
    (workspace / "src/link.py").symlink_to("../.env")
    for glob, names in {
        "*.py": ["top.py"],
        "src/*": ["src/a.py", "src/b.md"],
        "**/*.py": ["src/a.py", "src/deep/c.py", "top.py"],
        "src/{a,b}.{py,md}": ["src/a.py", "src/b.md"],
        "./.*": [".gitignore"],
    }.items():
        await chat.send(f"See @{glob}")
        assert list(sent(chat)) == names
    await chat.send("/attach src/**", "hi")
    assert list(sent(chat)) == ["src/a.py", "src/b.md", "src/deep/c.py"]
    assert "Left out: src/id_rsa may hold secrets" in chat.notices and not chat.last.mentions("heron42")


async def test_a_glob_past_a_limit_is_refused(chat, write):
    write({f"{number}.txt": "x" for number in range(51)} | {"a.log": "x " * 600_000, "b.log": "x " * 600_000})
    await chat.send("@*.txt", "@*.log")
    assert "*.txt matches more than 50 files" in chat.errors and "more than 2,000,000 characters" in chat.errors
    assert not chat.requests


async def test_a_path_that_names_no_file_stops_the_message_and_gives_it_back(chat, write):
    write({"note.py": "x", "src/a.py": "x", "src/keys/id_rsa": "x"})
    await chat.open()
    told = 'nope.py does not exist. Did you mean "note.py"?'
    assert (await shown(chat, "Fix @nope.py."))[0].startswith(told)
    for text, fault in {
        "Fix @nope.py.": told,
        "See @src/.": "src is a folder",
        "@src/Makefile": "src/Makefile does not",
        "@*.rs": "*.rs matches no file",
        "@src/keys/*": "may hold secrets",
        "@gone.md:3-5": "gone.md does not",
        "@note.py,@lost.md's": "lost.md does not",
        "看@丢了.md然后": "丢了.md does not",
        "@note.py.txt": "note.py.txt does not",
        "word " * 1100 + "@late.md": "late.md does not",
        "/btw and @aside.md?": "aside.md does not",
    }.items():
        await chat.send(text)
        assert fault in chat.errors
        assert chat.of(Returned)[-1].text == text
    assert not chat.requests
    assert "put it in backticks: `@nope.py`" in chat.errors
    await chat.send("Fix `@nope.py`.")
    assert chat.last.mentions("Fix `@nope.py`.")


async def test_a_name_is_found_whatever_stands_around_it(chat, write):
    write(dict.fromkeys(("a.md", "b.md", "报告.md", "logo@2x.txt", "app/[id].tsx", "src/t_1.py", "Makefile"), "x"))
    for text, names in {
        "@a.md,@b.md": ["a.md", "b.md"],
        "@a.md,@b.md,@报告.md,@Makefile": ["a.md", "b.md", "报告.md", "Makefile"],
        "@a.md/@b.md": ["a.md", "b.md"],
        "@a.md's and @b.md’s": ["a.md", "b.md"],
        "看 @a.md，然后": ["a.md"],
        "看@a.md和@报告.md的内容": ["a.md", "报告.md"],
        "（@a.md）、「@b.md」": ["a.md", "b.md"],
        "**@a.md** and _@b.md_": ["a.md", "b.md"],
        '"@a.md" or [@b.md]': ["a.md", "b.md"],
        "@a.md...and @b.md—or @Makefile's": ["a.md", "b.md", "Makefile"],
        "@logo@2x.txt, @app/[id].tsx.": ["logo@2x.txt", "app/[id].tsx"],
        "@{a,b}.md, @src/t_*.": ["a.md", "b.md", "src/t_1.py"],
        "@*.md，然后": ["a.md", "b.md", "报告.md"],
        "word " * 1100 + "@a.md": ["a.md"],
    }.items():
        await chat.send(text)
        assert not chat.errors
        assert (chat.logged(User)[-1].text, list(sent(chat))) == (text, names)


async def test_every_one_of_many_mentions_is_shown_and_sent(chat, write):
    names = [f"{number}.md" for number in range(70)]
    write({name: f"inside {name}" for name in names})
    await chat.open()
    draft = " ".join(f"@{name}" for name in names)
    assert await shown(chat, draft, lambda rows: all(tokens for _, tokens in rows)) == names
    await chat.send(draft)
    assert chat.last.mentions(*(f"inside {name}" for name in names))


async def test_other_uses_of_the_at_sign_pass_in_silence(chat, write):
    write({"src/a.py": "x"})
    await chat.open()
    before = chat.notices
    await chat.send(
        "Ask @someone, @jane.doe, @src, me@nope.py or @me@host.rs about @types/node, @/* and @* in `@nope.py`",
        "@张三，看a.md josé@host.rs https://host/?by=@a.md node_modules/@vue/a.js import '@/parts/a.vue' @@ -1 +1 @@",
        '@property\n@pytest.mark.slow\n@app.get("/a.json")\n@api.json\n@other\ndef f(): ...',
    )
    assert (chat.notices, len(chat.requests)) == (before, 3)
    assert not chat.last.mentions("<attachment")


async def test_completion_finds_any_part_of_a_path_that_git_does_not_ignore(chat, write):
    write({".gitignore": "build/\n"})
    write(dict.fromkeys(("build/parser.py", "src/deep/my Parser.py", "src/parser.py", "src/parsers/a.py", "x.py"), ""))
    await chat.open()
    await chat.until(lambda: len(chat.client.complete("see @pars")) == 3)
    found = [each.text for each in chat.client.complete("see @pars")]
    assert found == ["see @src/parser.py ", r"see @src/deep/my\ Parser.py ", "see @src/parsers/a.py "]


async def test_an_address_gives_the_main_text_of_its_page(chat, site):
    with_password = site.replace("//", "//me:heron42@")
    await chat.send(f"/attach {with_password}/moved", f"/attach {site}/report", f"/attach {site}/code.py", "hi")
    page = sent(chat)[f"{site}/moved"]
    assert "The café listens on 8443." in page
    assert not any(word in page for word in ("Pricing", "tracker", "rights"))
    assert sent(chat)[f"{site}/report"] == TEXTS["report.pdf"]
    assert sent(chat)[f"{site}/code.py"] == "if a <b:\n    pass\n"
    assert not chat.last.mentions("heron42")


async def test_the_model_fetches_through_the_same_process_and_time_limit(chat, server, site, monkeypatch):
    await chat.open(window=32_000, tools__allow='["fetch_page(127.0.0.1)"]')
    server.script(Reply(calls=[("fetch_page", {"url": f"{site}/code.py"})]), "Read.")
    await chat.send("Fetch it.")
    assert chat.last.mentions("if a <b:")
    monkeypatch.setattr(deadline, "SECONDS", 0.2)
    server.script(Reply(calls=[("fetch_page", {"url": f"{site}/drip"})]), "Too slow.")
    await chat.send("And that.")
    assert chat.last.mentions("drip takes too long")


async def test_a_page_that_cannot_be_attached_names_the_cause(chat, site, monkeypatch):
    causes = {"gone": "answered 404 Not Found", "loop": "redirects too often", "app": "has no text"}
    for path, cause in (causes | {"film": "is not text", "huge": "is over the limit of 10 MB"}).items():
        await chat.send(f"/attach {site}/{path}")
        assert f"{site}/{path} {cause}" in chat.errors
    monkeypatch.setattr(deadline, "SECONDS", 1)
    await chat.send(f"/attach {site}/drip")
    assert "drip takes too long" in chat.errors and not chat.chat.attachments.items
