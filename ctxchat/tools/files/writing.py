"""Replaces a file in one step, and only if it is still what the model read."""

import hashlib
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ctxchat.core.decode import find_encoding
from ctxchat.core.tool import ToolError
from ctxchat.tools.files.deadline import Deadline, OutOfTime
from ctxchat.tools.files.workspace import Workspace

LARGEST = 8_000_000  # bytes; below the size from which a fingerprint stops being a hash
_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


@dataclass(frozen=True, slots=True)
class Original:
    """A file as it was when the call was checked. Text and fingerprint are None where there was none."""

    path: Path
    name: str
    text: str | None = None
    fingerprint: bytes | None = None
    encoding: str = "utf-8"

    def encode(self, text: str) -> bytes:
        try:
            return text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            lacking = f"{self.encoding}, which has no {error.object[error.start]!r}"
            raise ToolError("bad_encoding", f"{self.name} is in {lacking}. Write it another way.") from None


def load(workspace: Workspace, path: Path) -> Original:
    """Refuses a file that may not be replaced."""
    name = workspace.name(path)
    try:
        with workspace.open(path) as file:
            data = file.read(LARGEST + 1)
    except ToolError as error:
        if error.error_type != "not_found":
            raise
        above = next(each for each in path.parents if os.path.lexists(each))
        if os.path.lexists(path) or not above.is_dir():
            raise ToolError("bad_arguments", f"{name} cannot be made: part of its path is no folder.") from None
        return Original(path, name)
    if len(data) > LARGEST:
        raise ToolError("failed", f"{name} is over {LARGEST // 1_000_000} MB, too large to change with this tool.")
    try:
        encoding = find_encoding(data)
        text = data.decode(encoding, "surrogateescape")
        lossless = text.encode(encoding, "surrogateescape") == data
    except ValueError:
        raise ToolError("bad_encoding", f"{name} is binary, not text.") from None
    if not lossless:
        raise ToolError("bad_encoding", f"{name} is in a form of {encoding} that cannot be written back as it is.")
    if not os.access(path, os.W_OK) or not path.stat().st_mode & 0o222:
        raise ToolError("no_permission", f"{name} is read-only.")
    if not workspace.was_read(path):
        raise ToolError("changed", f"{name} exists, and you have not read it. Use read_file first.")
    if workspace.changed_since_read(path):
        raise _changed(name)
    return Original(path, name, text, hashlib.sha256(data).digest(), encoding)


def save(workspace: Workspace, original: Original, data: bytes, deadline: Deadline) -> None:
    path = original.path
    draft = path.with_name(f".ctxchat-{os.urandom(6).hex()}.tmp")
    try:
        _require_unchanged(workspace, original)
        path.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(draft, _FLAGS, 0o666 if original.text is None else 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if original.text is not None:
            _copy_rights(path.stat(), draft)
        _require_unchanged(workspace, original)
        deadline.check()
        draft.replace(path)
    except OutOfTime:
        raise ToolError("timed_out", f"The disk is too slow. {original.name} is as it was.") from None
    except OSError as error:
        text = f"Cannot write {original.name}: {error.strerror}. It is as it was."
        raise ToolError("no_permission" if isinstance(error, PermissionError) else "failed", text) from error
    finally:
        with suppress(OSError):
            draft.unlink()
    workspace.note_read(path, hashlib.sha256(data).digest())


def _copy_rights(status: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):  # most users may set the group at most
                os.chown(draft, owner, group)
    draft.chmod(stat.S_IMODE(status.st_mode))


def _require_unchanged(workspace: Workspace, original: Original) -> None:
    workspace.require_unmoved(original.path)
    now = workspace.fingerprint(original.path) if os.path.lexists(original.path) else None
    if now != original.fingerprint:
        raise _changed(original.name)


def _changed(name: str) -> ToolError:
    return ToolError("changed", f"{name} has changed since you last saw it, so nothing was written. Read it again.")
