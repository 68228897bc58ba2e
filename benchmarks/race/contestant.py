"""The measurements of one contestant."""

import math
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.race.install import ENCODINGS
from benchmarks.race.mock import Mock
from benchmarks.race.peers import Peer, Site
from benchmarks.race.terminal import Terminal, descendants, end
from benchmarks.race.texts import (
    AGAIN_KEY,
    AGAIN_START,
    HISTORY_END,
    LONG_END,
    LONG_KEY,
    SHORT_END,
    SHORT_KEY,
    SHORT_START,
    WARM_END,
    WARM_KEY,
    history,
)

Figures = dict[str, float]  # infinity when capped


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Contestant:
    def __init__(self, peer: Peer, exe: str, scratch: Path, mock: Mock) -> None:
        home, url = scratch / peer.name, f"{mock.origin}/v1"
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(home),
            "TMPDIR": str(scratch),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "OPENAI_API_KEY": "mock",
            "OPENAI_BASE_URL": url,
            "HTTPS_PROXY": mock.origin,
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "HF_HUB_OFFLINE": "1",
            "DO_NOT_TRACK": "1",
        }
        if ENCODINGS.is_dir():
            env["TIKTOKEN_CACHE_DIR"] = str(ENCODINGS)
        self.peer, self.site, self.saved = peer, Site(exe, home, env, url), scratch / f"{peer.name}.saved"
        self.site.cwd.mkdir(parents=True)
        self.args = peer.configure(self.site)

    def warm_up(self) -> None:
        """Pay first-launch costs (bytecode, databases, disk cache) off the clock."""
        with closing(Terminal(self.site, self.args)) as term:
            try:
                term.wait(WARM_KEY, term.start + 60, typing=True)
                term.send(self.peer.submit)
                term.wait(WARM_END, term.start + 60)
            except TimeoutError:
                raise ChildProcessError(f"no reply in the untimed launch: {term.tail()}") from None
            term.idle(10)
        end(list(descendants()))
        self.forget()
        for path in self.site.home.rglob("*"):
            if path.is_socket():
                path.unlink()
        shutil.copytree(self.site.home, self.saved, symlinks=True)

    def forget(self) -> None:
        if self.peer.forget:
            shutil.rmtree(self.site.home / self.peer.forget)

    def restore(self) -> None:
        end(list(descendants()))
        shutil.rmtree(self.site.home)
        shutil.copytree(self.saved, self.site.home, symlinks=True)

    def capped(self, term: Terminal) -> None:
        if term.idle(1):
            note(f"  {self.peer.name} was idle at the cap, so stuck rather than slow: {term.tail()}")

    def chat(self, only: set[str], cap: float) -> Figures:
        """One launch for ready, first, memory and stream: the first turn is the stream's warm-up."""
        got = {"ready": math.inf, "first": math.inf}
        with closing(Terminal(self.site, self.args)) as term:
            try:
                got["ready"] = term.wait(SHORT_KEY, term.start + cap, typing=True) - term.start
                if not only & {"first", "again", "stream"}:
                    return got
                term.send(self.peer.submit)
                got["first"] = term.wait(SHORT_START, term.start + cap) - term.start
                term.wait(SHORT_END, time.monotonic() + cap)
                term.idle(10)
                got["memory_mb"] = term.memory_mb()
                if "stream" in only:
                    term.wait(LONG_KEY, time.monotonic() + cap, typing=True)
                    term.idle(2)
                    got["stream"] = got["stream_cpu"] = math.inf
                    cpu, start = term.cpu(), time.monotonic()
                    term.send(self.peer.submit)
                    got["stream"] = term.wait(LONG_END, start + cap) - start
                    got["stream_cpu"] = term.cpu() - cpu
            except TimeoutError:
                self.capped(term)
        return got

    def again(self, cap: float) -> Figures:
        self.forget()
        time.sleep(2)
        with closing(Terminal(self.site, self.args)) as term:
            try:
                term.wait(AGAIN_KEY, term.start + cap, typing=True)
                term.send(self.peer.submit)
                return {"again": term.wait(AGAIN_START, term.start + cap) - term.start}
            except TimeoutError:
                self.capped(term)
                return {"again": math.inf}

    def once(self, cap: float) -> Figures:
        """The second of two runs, as in a shell loop."""
        assert self.peer.once
        site, command = self.site, [self.site.exe, *self.peer.once(self.args)]
        for _ in range(2):
            start = time.monotonic()
            done = subprocess.run(
                command, env=site.env, cwd=site.cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=cap
            )
            took = time.monotonic() - start
            if b"Fine." not in done.stdout:
                raise ChildProcessError(f"no answer: {done.stderr[-600:].decode(errors='replace')}")
        return {"once": took}

    def reopen(self, cap: float) -> Figures:
        assert self.peer.store
        with closing(Terminal(self.site, self.peer.store(self.site, history()) + self.args)) as term:
            try:
                for text, key in self.peer.pick:
                    term.wait(text, term.start + cap)
                    term.send(key)
                return {"reopen": term.wait(HISTORY_END, term.start + cap) - term.start}
            except TimeoutError:
                self.capped(term)
                return {"reopen": math.inf}
