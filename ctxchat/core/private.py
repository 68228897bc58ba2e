"""Replaces a file that only the user can read, for the packages that may not import one another."""

import os
from pathlib import Path


def replace_private(path: Path, data: bytes, *, synced: bool = False) -> None:
    """Write the file whole or not at all, in a folder that exists. A failure raises OSError.

    With `synced`, which is slower, not even a power cut can leave an empty file in the old one's place.
    """
    import tempfile

    descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            if synced:
                file.flush()
                os.fsync(file.fileno())
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
