"""Keeps what a file held before and after a change, and puts it back."""

import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.core.decode import decode
from ctxchat.core.entry import FileChange
from ctxchat.core.report import FileDiff
from ctxchat.core.tool import ToolError
from ctxchat.tools.files.deadline import Deadline
from ctxchat.tools.files.editing import line_end
from ctxchat.tools.files.splicing import Content
from ctxchat.tools.files.workspace import Workspace
from ctxchat.tools.files.writing import LARGEST, Original, save
from ctxchat.tools.showing import diff


class NetChange(Struct, frozen=True):
    """Says what some changes did to one file, taken together. None stands for no file."""

    path: str
    before: bytes | None
    after: bytes | None
    folders: int
    touched: bool = False  # someone else changed it in between

    @property
    def diff(self) -> FileDiff:
        before = None if self.before is None else _text(self.before)
        after = "" if self.after is None else _text(self.after)
        return diff(self.path, before, after, line_end(before or after))


def change_of(workspace: Workspace, path: Path, before: bytes | None, after: bytes | None) -> FileChange:
    missing = len(list(takewhile(lambda folder: not folder.exists(), path.parents)))
    return FileChange(
        workspace=str(workspace.root),
        path=workspace.name(path),
        before=_packed(before),
        after=_packed(after),
        folders=missing,
    )


def opposite(change: FileChange) -> FileChange:
    return replace(change, before=change.after, after=change.before)


def net_changes(changes: Iterable[FileChange]) -> list[NetChange]:
    """Sum up changes, given oldest first, for each file. A file that ends as it began is left out."""
    by_path: dict[str, list[FileChange]] = {}
    for change in changes:
        by_path.setdefault(change.path, []).append(change)
    found = (_net_change(path, of_file) for path, of_file in by_path.items())
    return [each for each in found if each.before != each.after]


def _net_change(path: str, changes: list[FileChange]) -> NetChange:
    return NetChange(
        path,
        before=_unpacked(changes[0].before),
        after=_unpacked(changes[-1].after),
        folders=changes[0].folders,
        touched=any(earlier.after != later.before for earlier, later in pairwise(changes)),
    )


def content(workspace: Workspace, name: str) -> bytes | None:
    """Return a file's bytes, or None. Raise ToolError for one that is too large, or is no longer that file."""
    path = workspace.resolve(name)
    if workspace.name(path) != name:
        raise ToolError("changed", f"{name} now leads to another file.")
    if not os.path.lexists(path):
        return None
    with workspace.open(path) as file:
        if len(data := file.read(LARGEST + 1)) > LARGEST:
            raise ToolError("failed", f"{name} is now over {LARGEST // 1_000_000} MB.")
    return data


def put_back(workspace: Workspace, change: NetChange, now: bytes | None, deadline: Deadline) -> None:
    """Take a change back, or raise ToolError and leave the file alone. `now` is what it was just found to hold."""
    path = workspace.resolve(change.path)
    try:
        if change.before is None:
            if content(workspace, change.path) != now:
                raise ToolError("changed", f"{change.path} has just been changed.")
            path.unlink()
            with suppress(OSError):  # one that holds anything else stays
                for folder in path.parents[: min(change.folders, change.path.count("/"))]:
                    folder.rmdir()
            return
        original = Original(path, change.path)
        if now is not None:
            original = Original(path, change.path, Content(now), other_names=path.stat().st_nlink - 1)
    except OSError as error:
        raise ToolError("failed", f"Cannot change {change.path}: {error.strerror}.") from None
    save(workspace.unread(), original, change.before, deadline)  # the model has not seen this


def _packed(data: bytes | None) -> bytes | None:
    return None if data is None else zlib.compress(data)


def _unpacked(data: bytes | None) -> bytes | None:
    return None if data is None else zlib.decompressobj().decompress(data, LARGEST + 1)


def _text(data: bytes) -> str:
    try:
        return decode(data)
    except ValueError:
        return "(binary data)\n"
