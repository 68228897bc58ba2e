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
from ctxchat.tools.files.documents.kinds import LARGEST_FILE, Kind, Unreadable

REFUSED = 3  # the worker's status when its output is a reason and not the text
_KEPT = 8
_texts: dict[bytes, str] = {}  # by a hash of the file, so that paging through it converts it once
_lock = threading.Lock()


def document_text(kind: Kind, file: BinaryIO, deadline: Deadline) -> str:
    """Raises Unreadable."""
    file.seek(0)
    if len(data := file.read(LARGEST_FILE + 1)) > LARGEST_FILE:
        raise Unreadable(f"is over the limit of {LARGEST_FILE // 10**6} MB for a document. Split it.")
    key = hashlib.sha256(data).digest() + kind.encode()
    if (text := _texts.get(key)) is None:
        text = _convert(kind, data, deadline, "takes too long to convert. Split it.")
        with _lock:
            _texts[key] = text
            if len(_texts) > _KEPT:
                del _texts[next(iter(_texts))]
    return text


def page_text(url: str, deadline: Deadline) -> str:
    """Raises Unreadable."""
    return _convert("page", url.encode(), deadline, "takes too long. Try again, or copy the text from a browser.")


def _convert(kind: str, data: bytes, deadline: Deadline, too_slow: str) -> str:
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
    text = storable(output.decode(errors="replace"))
    if worker.returncode == REFUSED:
        raise Unreadable(text)
    if worker.returncode:
        raise Unreadable("is damaged, or unpacks to more than can be read. Save the part that matters anew.")
    return text
