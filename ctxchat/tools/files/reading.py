"""Reads a file as lines, and pages through them."""

import io
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

from ctxchat.core.decode import find_encoding
from ctxchat.core.text import plural, storable
from ctxchat.core.tool import ToolError
from ctxchat.tools.files.deadline import Deadline, OutOfTime
from ctxchat.tools.files.workspace import Workspace

PAGE_BYTES = 200_000
LONGEST_LINE = 50_000  # characters; at four bytes each, a line still fits a page
_SNIFFED = 1 << 20
_MOST_COUNTED = 200_000


def lines(workspace: Workspace, path: Path, deadline: Deadline) -> Generator[str, None, None]:
    """Lines with their ends. A longer one than LONGEST_LINE counts as several, so that an offset can reach any part."""
    with workspace.open(path) as file:
        try:
            encoding = find_encoding(file.read(_SNIFFED))
        except ValueError:
            raise ToolError("bad_encoding", f"{workspace.name(path)} is binary, not text.") from None
        file.seek(0)
        with io.TextIOWrapper(file, encoding, "replace", newline="") as text:
            while line := text.readline(LONGEST_LINE):
                deadline.check()
                yield line


def read_page(workspace: Workspace, path: Path, offset: int, limit: int | None, deadline: Deadline) -> str:
    """The text as it is, followed by a note only where it is not the whole file."""
    # Taken first, so that a change during the read counts as a change.
    fingerprint = workspace.fingerprint(path)
    page: list[str] = []
    size = last = 0
    total: int | None = None
    with closing(lines(workspace, path, deadline)) as source, suppress(OutOfTime):
        for last, line in enumerate(source, 1):
            if last < offset:
                continue
            size += len(line.encode())
            if size > PAGE_BYTES or len(page) == limit:
                total = _count(source, last)
                break
            page.append(line)
        else:
            total = last

    name = workspace.name(path)
    if not page and total is None:
        raise ToolError("timed_out", f"{name} is too large to reach line {offset} in time.")
    if not page and total:
        raise ToolError("bad_arguments", f"{name} has {plural(total, 'line')}, so offset {offset} is past its end.")
    workspace.note_read(path, fingerprint)
    return storable("".join(page)) + _note(page, offset, total) if page else "[The file is empty.]"


def _count(rest: Iterator[str], seen: int) -> int | None:
    """The number of lines in all, unless finding it would make every page of a huge file slow."""
    size = 0
    for more, line in enumerate(rest, 1):
        seen += 1
        size += len(line)
        if more > _MOST_COUNTED or size > 100 * PAGE_BYTES:
            return None
    return seen


def _note(page: list[str], offset: int, total: int | None) -> str:
    end = offset + len(page) - 1
    if offset == 1 and end == total:
        return ""
    words = [f"Lines {offset}-{end} of {total}." if total else f"Lines {offset}-{end}."]
    if any(len(line) == LONGEST_LINE for line in page):
        words.append(f"A line over {LONGEST_LINE} characters counts as several.")
    words.append("End of file." if end == total else f"Continue with offset={end + 1}.")
    return f"\n[{' '.join(words)}]"
