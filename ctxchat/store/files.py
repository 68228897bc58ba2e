"""Writes files that only the user can read."""

from pathlib import Path

from ctxchat.core.error import ChatError
from ctxchat.core.private import replace_private


def write_private(path: Path, text: str) -> None:
    """Whole or not at all."""
    try:
        for folder in reversed([parent for parent in path.parents if not parent.exists()]):
            folder.mkdir(mode=0o700, exist_ok=True)
        replace_private(path, text.encode("utf-8", "replace"))
    except OSError as error:
        raise ChatError(
            "storage", f"Cannot write {path}: {error.strerror}. Check the folder and the disk's space."
        ) from error
