"""The files that go with the next message: those from /attach, and those that it names with @."""

import os
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ctxchat.context.counting.images import dimensions, image_tokens
from ctxchat.context.counting.meter import Meter
from ctxchat.core.decode import attachment_of, find_encoding, image_of
from ctxchat.core.entry import User
from ctxchat.core.error import ChatError
from ctxchat.core.message import Attachment, Image
from ctxchat.core.model import Model
from ctxchat.core.text import one_line
from ctxchat.tools.files.guard import Guard
from ctxchat.tools.files.secrets import holds_secrets

LARGEST_TEXT = 50_000_000
LARGEST_IMAGE = 5_000_000  # Anthropic's limit, which is the lowest
_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]{1,500})"|((?:\\ |\S){1,500}))""")
_MENTIONS = 20
_START = 8192  # bytes, which are enough to refuse a film without reading it
_TYPED = 5000  # characters; a longer message is a paste, whose @ signs are someone else's


@dataclass(frozen=True, slots=True)
class Attached:
    name: str
    content: Attachment | Image
    secret: bool = False


class PendingAttachments:
    def __init__(self) -> None:
        self.items: list[Attached] = []
        self.mentions = True  # off for text that nobody typed
        self._sizes: dict[tuple[int, int], tuple[Attached, int]] = {}

    def pending(self, draft: str, workspace: Path) -> list[Attached]:
        """Raises ChatError for a named file that cannot be attached."""
        found = list(self.items)
        if self.mentions and "@" in draft and len(draft) <= _TYPED:
            for quoted, bare in _MENTION.findall(re.sub(r"```.*?```|`[^`\n]*`", "", draft, flags=re.DOTALL))[
                :_MENTIONS
            ]:
                names = [quoted] if quoted else [bare, bare.rstrip(".,;:!?)。，？！")]
                if name := next((each for each in names if os.path.isfile(locate(each, workspace))), None):  # noqa: PTH113
                    found.append(attach(name, workspace, mentioned=True))
        return list({each.name: each for each in found}.values())

    def message(self, text: str, workspace: Path) -> User:
        contents = [each.content for each in self.pending(text, workspace)]
        files = tuple(each for each in contents if isinstance(each, Attachment))
        return User(text=text, attachments=files, images=tuple(each for each in contents if isinstance(each, Image)))

    def tokens(self, item: Attached, meter: Meter, model: Model) -> int:
        key = id(item), id(meter)
        if key not in self._sizes:
            if isinstance(item.content, Attachment):
                size = meter.text(item.content.text) + 15
            else:
                size = image_tokens(*dimensions(item.content) or (1, 1), model.claude)
            self._sizes = dict(list(self._sizes.items())[-30:]) | {key: (item, size)}  # holding it keeps its id its own
        return self._sizes[key][1]


def locate(name: str, workspace: Path) -> Path:
    """A path as it is typed, or as a terminal writes a dropped file."""
    name = name.strip().strip("\"'").removeprefix("file://")
    return workspace / os.path.expanduser(name.replace("\\ ", " "))  # noqa: PTH111 - Path.expanduser can raise


def attach(name: str, workspace: Path, *, mentioned: bool = False) -> Attached:
    """A file that may hold secrets goes only by /attach, and only under the name that shows it."""
    path = locate(name, workspace)
    shown = _shown(path, workspace)
    try:
        status = path.stat()
        if not path.is_file():
            raise ChatError("usage", f"{shown} is not a file. Attach files one by one.")
        secret = Guard(workspace, holds_secrets).find(path, path.resolve())
        if secret and (mentioned or secret != path):
            own = _shown(secret, workspace)
            what = shown if secret == path else f"{shown} is the same file as {own}, which"
            raise ChatError("usage", f"{what} may hold secrets. If you mean to send it, use /attach {own}")
        found = _outcome(path, shown.replace('"', "'"), status.st_size, status.st_mtime_ns)
    except (OSError, ValueError) as error:
        raise ChatError("usage", f"Cannot attach {shown}: {getattr(error, 'strerror', error)}.") from None
    if isinstance(found, str):
        raise ChatError("usage", found)
    return replace(found, secret=True) if secret else found


def paths_like(begun: str, workspace: Path) -> list[str]:
    """For completion. A folder's name ends with a slash."""
    folder, slash, start = begun.rpartition("/")
    try:
        with os.scandir(locate(folder + slash, workspace)) as entries:
            names = [
                each.name + "/" * each.is_dir()
                for each in islice(entries, 5000)
                if each.name.lower().startswith(start.lower()) and each.name.isprintable()
                if start or not each.name.startswith(".")
            ]
    except (OSError, ValueError):
        return []
    return [folder + slash + name for name in sorted(names, key=str.lower)[:50]]


def _shown(path: Path, workspace: Path) -> str:
    return one_line(path.relative_to(workspace).as_posix() if path.is_relative_to(workspace) else str(path), 200)


@lru_cache(maxsize=_MENTIONS)
def _outcome(path: Path, name: str, size: int, _changed: int) -> Attached | str:
    """The file, or why it is refused. The screen asks for every frame, so a refusal is remembered too."""
    try:
        return _read(path, name, size)
    except ChatError as error:
        return error.text


def _read(path: Path, name: str, size: int) -> Attached:
    if size > LARGEST_TEXT:
        raise ChatError("usage", f"{name} has {size / 1e6:,.0f} MB, and the limit is {LARGEST_TEXT // 10**6} MB.")
    with path.open("rb") as stream:
        start = stream.read(_START)
    if not start:
        raise ChatError("usage", f"{name} is empty.")
    if image_of(start):
        if size > LARGEST_IMAGE:
            raise ChatError("usage", f"{name} has {size / 1e6:.1f} MB. Providers take images of up to 5 MB: shrink it.")
        if (image := image_of(path.read_bytes())) and dimensions(image):
            return Attached(name, image)
    try:
        find_encoding(start)
        file = attachment_of(name, path.read_bytes())
    except ValueError:
        file = Attachment(name, "")
    if not file.text:
        raise ChatError("usage", f"{name} is neither text nor a PNG, JPEG, GIF or WebP image. Convert it to one.")
    return Attached(name, Attachment(file.name, re.sub(r"\r\n?", "\n", file.text)))
