"""Has a worker process convert a document. These functions block, so they belong in a thread.

In a thread alone, the libraries would hold up the screen, and a bad file could crash the program or fill its memory.
"""

import hashlib
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import BinaryIO

from ctxchat.core.text import storable
from ctxchat.tools.files.deadline import Deadline, OutOfTime
from ctxchat.tools.files.documents.kinds import LARGEST_FILE, MOST_CHARACTERS, Kind, Unreadable

REFUSED = 3  # the worker's status when its output is a reason and not the text
_KEPT = 100
# By a hash of the file, so that paging through it converts it once: the worker's status and its output.
_outcomes: dict[bytes, tuple[int, str]] = {}
_lock = threading.Lock()


def document_text(kind: Kind, file: BinaryIO, deadline: Deadline) -> str:
    """Raises Unreadable."""
    file.seek(0)
    if len(data := file.read(LARGEST_FILE + 1)) > LARGEST_FILE:
        raise Unreadable(f"is over the limit of {LARGEST_FILE // 10**6} MB for a document. Split it.")
    key = hashlib.sha256(data).digest() + kind.encode()
    if (outcome := _outcomes.get(key)) is None:
        outcome = _convert(kind, data, deadline, "takes too long to convert. Split it.")
        with _lock:
            _outcomes[key] = outcome
            while len(_outcomes) > _KEPT or sum(len(text) for _, text in _outcomes.values()) > 2 * MOST_CHARACTERS:
                del _outcomes[next(iter(_outcomes))]
    return _text(*outcome)


def page_text(url: str, deadline: Deadline) -> str:
    """Raises Unreadable."""
    too_slow = "takes too long. Try again, or copy the text from a browser."
    return _text(*_convert("page", url.encode(), deadline, too_slow))


def _convert(kind: str, data: bytes, deadline: Deadline, too_slow: str) -> tuple[int, str]:
    command, output = [sys.executable, "-P", "-m", "ctxchat.tools.files.documents.worker", kind], None
    with tempfile.TemporaryFile() as given:  # not a pipe, which communicate stops filling after its first timeout
        given.write(data)
        given.seek(0)
        with subprocess.Popen(command, stdin=given, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as worker:
            try:
                while output is None:
                    deadline.check()
                    with suppress(subprocess.TimeoutExpired):
                        output, _ = worker.communicate(timeout=0.05)
            except OutOfTime:
                raise Unreadable(too_slow) from None
            finally:
                worker.kill()
    return worker.returncode, storable(output.decode(errors="replace"))


def _text(status: int, output: str) -> str:
    if status == REFUSED:
        raise Unreadable(output)
    if status:
        raise Unreadable("is damaged, or unpacks to more than can be read. Save the part that matters as a new file.")
    return output
