"""Copies through the system's own command, for terminals that ignore the escape sequence for it."""

import asyncio
import os
import shutil
from contextlib import suppress
from subprocess import DEVNULL, PIPE

_COMMANDS = (
    ("", ("pbcopy",)),
    ("WAYLAND_DISPLAY", ("wl-copy",)),
    ("DISPLAY", ("xclip", "-selection", "clipboard")),
    ("DISPLAY", ("xsel", "--input", "--clipboard")),
)


async def copy_to_system(text: str) -> None:
    for variable, command in _COMMANDS:
        if (not variable or os.environ.get(variable)) and shutil.which(command[0]):
            with suppress(OSError):
                process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
                await process.communicate(text.encode(errors="replace"))
            return
