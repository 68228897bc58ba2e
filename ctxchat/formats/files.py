"""Finds the JSON files behind a path: itself, those in a folder, or those in a zip archive."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ctxchat.core.decode import image_of
from ctxchat.core.message import Image
from ctxchat.formats.records import PIECE, Unreadable

LARGEST_FILE = 20_000_000_000
MOST_EXPANSION = 200  # exports shrink by a factor of 3 to 20
LARGEST_IMAGE = 20_000_000

_ALWAYS_UNPACKED = 10_000_000
_TOO_LARGE = "it is over 20 GB. Split it into smaller files"
_JSON = (".json", ".jsonl", ".ndjson")
_FILE_ID = re.compile(r"file[-_][A-Za-z0-9]+")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OverflowError)


class File(NamedTuple):
    member: str  # its name in the archive, if it is in one
    size: int  # 0 for a pipe
    pieces: Iterator[bytes]
    image: Callable[[str], Image | None] = lambda _: None


def paths_in(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if _is_wanted(path.name, (*_JSON, ".zip")))
    return sorted(path for path in found if path.is_file())


def open_files(path: Path) -> Iterator[File]:
    """Each is open until the next is asked for. Raises Unreadable, and so may its pieces."""
    try:
        with path.open("rb") as file:
            size, start = path.stat().st_size, file.read(PIECE)
            if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                yield from _members(file, size)
            elif start.startswith(b"\x1f\x8b"):
                raise Unreadable("", "it is compressed with gzip. Unpack it, and import the JSON inside")
            elif size > LARGEST_FILE:
                raise Unreadable("", _TOO_LARGE)
            else:
                yield File("", size, _guarded(chain([start], iter(partial(file.read, PIECE), b""))))
    except (OSError, *_DAMAGE) as error:
        raise _explained(error) from None


def _members(file: IO[bytes], size: int) -> Iterator[File]:
    if not file.seekable():
        raise Unreadable("", "a zip archive cannot be read from a pipe. Name its file")
    with zipfile.ZipFile(file) as archive:
        members = sorted(archive.infolist(), key=lambda member: member.filename)
        wanted = [member for member in members if _is_wanted(member.filename, (*_JSON, ".zip"))]
        # zipfile stops at the size that a member declares, so the declared sizes can be trusted.
        unpacked = sum(member.file_size for member in members)
        if unpacked > max(size * MOST_EXPANSION, _ALWAYS_UNPACKED):
            cause = f"it would unpack to over {MOST_EXPANSION} times its size, which no export does"
            raise Unreadable("", f"{cause}. If you trust it, unpack it and import the folder")
        if sum(member.file_size for member in wanted) > LARGEST_FILE:
            raise Unreadable("", _TOO_LARGE)
        ids = ((_FILE_ID.match(PurePosixPath(member.filename).name), member) for member in members)
        image = partial(_image, archive, {found[0]: member for found, member in ids if found})
        for member in wanted:
            yield File(member.filename, member.file_size, _guarded(_unpacked(archive, member)), image)


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.filename.lower().endswith(".zip"):
        raise Unreadable("", "it is an archive inside an archive. Unpack the outer one, and import the folder")
    if member.flag_bits & 1:
        raise Unreadable("", "it has a password. Unpack the archive, and import the folder")
    # zipfile unpacks the other methods without a bound on memory.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable("", "it is compressed in an unusual way. Unpack the archive, and import the folder")
    with archive.open(member) as file:
        yield from iter(partial(file.read, PIECE), b"")


def _image(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo], file_id: str) -> Image | None:
    if file_id not in members or members[file_id].file_size > LARGEST_IMAGE:
        return None
    try:
        return image_of(b"".join(_guarded(_unpacked(archive, members[file_id]))))
    except Unreadable:
        return None


def _guarded(pieces: Iterator[bytes]) -> Iterator[bytes]:
    total = 0
    try:
        for piece in pieces:
            if (total := total + len(piece)) > LARGEST_FILE:
                raise Unreadable("", _TOO_LARGE)
            yield piece
    except (OSError, *_DAMAGE) as error:
        raise _explained(error) from None


def _explained(error: Exception) -> Unreadable:
    if isinstance(error, OSError):
        return Unreadable("", f"it cannot be read ({error.strerror or error})")
    return Unreadable("", "the zip archive is damaged or incomplete. Download it again")


def _is_wanted(name: str, endings: tuple[str, ...]) -> bool:
    """macOS puts a ._ file of its own beside each one."""
    return name.lower().endswith(endings) and not PurePosixPath(name).name.startswith("._")
