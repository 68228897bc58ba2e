"""Writes files that only the user can read."""

import os
from pathlib import Path

from ctxchat.core.error import ChatError


def write_private(path: Path, text: str) -> None:
    """Whole or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        for folder in reversed([parent for parent in path.parents if not parent.exists()]):
            folder.mkdir(mode=0o700, exist_ok=True)
        with os.fdopen(os.open(partial, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "wb") as file:
            file.write(text.encode("utf-8", "replace"))
        partial.replace(path)
    except OSError as error:
        if partial.exists():
            partial.unlink()
        raise ChatError(
            "storage", f"Cannot write {path}: {error.strerror}. Check the folder and the disk's space."
        ) from error
