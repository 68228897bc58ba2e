"""Keeps the commands that run in the background. They last until they end, are stopped, or ctxchat ends.

A job's output is held in memory, and only the two ends of what has come since the last look. So a job that prints
without end takes no more room than a quiet one, and nothing reaches the disk but the results that the model gets.
"""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ctxchat.core.copies import Sources
from ctxchat.core.text import one_line, printable
from ctxchat.core.tool import ToolError
from ctxchat.tools.shell.process import Ends, ask_to_end, finish, start_process
from ctxchat.tools.shell.terminal import Terminal

MOST_RUNNING = 16
_MOST_ENDED = 20  # So many ended jobs are kept, so that their last output can still be read.
_PAUSE = 0.5  # seconds without output, after which a job is taken to have said its piece
_POLL = 0.02  # seconds
_SHOWN = 60  # characters of a command


class BackgroundJob:
    def __init__(
        self, number: int, command: str, words: str | list[str], folder: Path, environment: dict[str, str]
    ) -> None:
        """Start `words`, which run the `command`. Raises OSError when they cannot start."""
        self.number = number
        self.key = secrets.token_hex(8)  # tells it from a job of an earlier launch that had the same number
        self.command = command
        self.folder = folder
        self.sources: Sources = ()  # the reply that gave the command, as another session would name it
        self.started = time.time()
        self.ended: float | None = None
        self.exit_status: int | None = None  # only where it ran to its end
        self.stopped_by = ""  # "the user", for example
        self.end_is_read = False  # the model has all of its output
        self.awaited = False  # a call is waiting for it, and will report its end
        self.output = Ends(Terminal(), sparing=True)
        self._process = start_process(words, folder, environment, b"", merged=True, lifetime="all")
        self.output.drain(self._process.stdout)
        self.exited: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        # It has a thread of its own, since a few jobs would fill the event loop's pool.
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def running(self) -> bool:
        return self.ended is None

    @property
    def label(self) -> str:
        return one_line(self.command, _SHOWN)

    @property
    def state(self) -> str:
        """Return the words that follow the job's name in a sentence."""
        if self.running:
            return "is running"
        if self.stopped_by:
            return f"was stopped by {self.stopped_by}"
        return f"ended with exit status {self.exit_status}"

    def take_output(self) -> str:
        """Return what it has printed since this was last called."""
        self.end_is_read = not self.running
        return printable(self.output.take()).strip("\n").rstrip()

    async def settle(self, seconds: float) -> None:
        """Wait until it ends, or has new output and pauses, but no longer than so many seconds."""
        deadline = time.monotonic() + seconds
        self.awaited = True
        try:
            while self.running and time.monotonic() < deadline:
                if self.output.has_news and time.monotonic() - self.output.last_arrival >= _PAUSE:
                    return
                await asyncio.sleep(_POLL)
        finally:
            self.awaited = False

    async def stop(self, by: str) -> None:
        if self.running and not self.stopped_by and self._process.poll() is None:
            self.stopped_by = by
            ask_to_end(self._process)
        await asyncio.shield(self.exited)

    def _watch(self) -> None:
        status = self._process.wait()
        finish(self._process, self.output)
        with suppress(RuntimeError):  # the loop has closed
            self.exited.get_loop().call_soon_threadsafe(self._end, status)

    def _end(self, status: int) -> None:
        self.ended = time.time()
        if not self.stopped_by:
            self.exit_status = status if status >= 0 else 128 - status  # as a shell words a signal
        self.exited.set_result(None)


class Jobs:
    """Holds the jobs of this launch, whichever session started them."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        """`tell` passes a sentence to the user."""
        self._tell = tell
        self._jobs: dict[int, BackgroundJob] = {}
        self._highest = 0

    @property
    def all(self) -> list[BackgroundJob]:
        return list(self._jobs.values())

    @property
    def running(self) -> list[BackgroundJob]:
        return [job for job in self._jobs.values() if job.running]

    def get(self, number: int) -> BackgroundJob | None:
        return self._jobs.get(number)

    def start(
        self, command: str, words: str | list[str], folder: Path, environment: dict[str, str], *, after: int
    ) -> BackgroundJob:
        """Start a job whose number is above `after`. Raises OSError when it cannot start."""
        if len(self.running) >= MOST_RUNNING:
            raise ToolError("failed", f"{MOST_RUNNING} jobs are running, which is the most. Stop one first.")
        job = BackgroundJob(max(self._highest, after) + 1, command, words, folder, environment)
        self._highest = job.number
        self._jobs[job.number] = job
        job.exited.add_done_callback(lambda _: self._ended(job))
        return job

    async def close(self) -> None:
        running = self.running
        await asyncio.gather(*(job.stop("ctxchat") for job in running))
        for job in running:
            self._tell(f"Job {job.number} ends with ctxchat: {job.label}")

    def _ended(self, job: BackgroundJob) -> None:
        if not (job.awaited or job.stopped_by):
            self._tell(f"Job {job.number} {job.state}: {job.label}")
        ended = sorted((each for each in self.all if not each.running), key=lambda each: each.ended or 0)
        for old in ended[:-_MOST_ENDED]:
            del self._jobs[old.number]
