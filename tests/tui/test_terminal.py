"""The real program in a real pseudo-terminal."""

import os
import re
import select
import signal
import subprocess
import sys
import time

import pytest

pty = pytest.importorskip("pty")

START = "import sys; from ctxchat.cli.main import main; sys.exit(main())"
RESTORED = (b"\x1b[?1049l", b"\x1b[?1003l", b"\x1b[?2004l", b"\x1b[?25h")  # screen, mouse, paste, cursor


class Terminal:
    def __init__(self, *arguments):
        self.master, self.slave = pty.openpty()
        self.output = b""
        self.process = subprocess.Popen(
            [sys.executable, "-c", START, *arguments],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env=os.environ | {"TERM": "xterm-256color", "COLUMNS": "100", "LINES": "30"},
            start_new_session=True,
        )

    def type(self, text):
        os.write(self.master, text.encode())

    def read_until(self, expected):
        deadline = time.monotonic() + 90
        while expected not in self.output:
            assert time.monotonic() < deadline, self.output[-3000:]
            if select.select([self.master], [], [], 0.1)[0]:
                self.output += os.read(self.master, 65536)

    def hang_up(self):
        os.close(self.master)
        self.master = None
        self.process.send_signal(signal.SIGHUP)

    def close(self):
        self.process.kill()
        self.process.wait()
        for descriptor in filter(None, (self.master, self.slave)):
            os.close(descriptor)


@pytest.fixture
def start(server, workspace):
    terminals = []

    def started(*flags):
        model = ["-m", "openai/mock", "--api-base", server.url, "--window", "32000"]
        terminals.append(Terminal(*model, "--workspace", str(workspace), *flags))
        terminals[-1].read_until(b"CONTEXT")
        return terminals[-1]

    yield started
    for terminal in terminals:
        terminal.close()


def test_the_screen_starts_without_its_heavy_libraries():
    code = "import sys, ctxchat.cli.screen, ctxchat.cli.wiring, ctxchat.tui.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"markdown_it", "pygments.lexers", "litellm", "tiktoken", "mcp", "keyring", "pydantic"} & set(loaded)


@pytest.mark.parametrize(
    ("words", "unwanted"), [("--help", {"msgspec", "sqlite3", "asyncio"}), ("sessions", {"asyncio", "textual", "rich"})]
)
def test_the_quick_commands_import_little(words, unwanted):
    code = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {START}"
    loaded = subprocess.run([sys.executable, "-c", code, words], capture_output=True, text=True).stdout.split()
    assert "ctxchat.cli.main" in loaded
    assert not unwanted & set(loaded)


def test_a_paste_a_reply_and_three_ways_out(start, server):
    import termios

    server.script("Marmalade \x1b]0;pwned\x07[/x]")
    terminal = start()
    terminal.type("\x1b[200~one \x1b[31mred\rtwo\x1b[201~\nthree\r")
    terminal.read_until(b"Marmalade")
    assert [request.messages[-1]["content"] for request in server.requests] == ["one red\ntwo\nthree"]

    terminal.type("\x1b[200~quince\x1b[201~")
    terminal.read_until(b"quince")
    terminal.process.send_signal(signal.SIGTERM)
    terminal.read_until(b"Saved.")
    assert terminal.process.wait(60) == 128 + signal.SIGTERM
    assert all(code in terminal.output.rpartition(b"quince")[2] for code in RESTORED)
    assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO
    assert b"]0;pwned" not in terminal.output

    terminal = start("-c")
    terminal.read_until(b"quince")
    terminal.type("\x1b[200~ jelly\x1b[201~")
    terminal.read_until(b"jelly")
    terminal.hang_up()
    terminal.process.wait(60)

    terminal = start("-c")
    terminal.read_until(b"quince jelly")
    terminal.type("\x15\x04")
    terminal.read_until(b"Saved.")
    assert terminal.process.wait(60) == 0


def test_a_crash_restores_the_terminal_saves_the_draft_and_prints_no_trace(start, home, monkeypatch):
    broken = "from ctxchat.tui.screens.help import Help; Help.body = lambda self: 1 / 0; "
    monkeypatch.setattr(sys.modules[__name__], "START", broken + START)
    terminal = start()
    terminal.type("quince")
    terminal.read_until(b"quince")
    terminal.type("\x1bOP")
    terminal.read_until(b"ctxchat.log")
    assert terminal.process.wait(60) == 1
    assert all(code in terminal.output.rpartition(b"quince")[2] for code in RESTORED)
    assert b"Traceback" not in terminal.output
    assert "ZeroDivisionError" in (home.logs / "ctxchat.log").read_text()
    terminal.read_until(b"ctxchat -r ")
    start("-r", re.search(rb"ctxchat -r (\w+)", terminal.output)[1].decode()).read_until(b"quince")
