"""Finds the files that a message names with @, and tells them from decorators and people."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from ctxchat.agent.session.attachments.globs import Found, attach_glob, split_glob
from ctxchat.agent.session.attachments.loading import attach_file, locate, locate_lines, not_found, shown_name
from ctxchat.tools.files.deadline import Deadline

MOST_MENTIONS = 20
_TYPED = 5000  # characters; a longer message is a paste, whose @ signs are someone else's
_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]{1,500})"|((?:\\ |\S){1,500}))""")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_DECORATED = re.compile(r"[ \t]*\n(?:[ \t]*@.*\n)*[ \t]*(?:async def|def|class) ")
# Only the ending tells @notes.md from @app.route and @jane.doe.
_FILE_ENDING = re.compile(
    r"\.(?:py[ix]?|ipynb|[cm]?[jt]sx?|vue|svelte|html?|s?css|json[cl]?|ya?ml|toml|ini|cfg|conf|env|lock|xml|[ct]sv|sql"
    r"|mdx?|rst|txt|tex|log|diff|patch|[ch](?:pp)?|cc|cs|go|rs|java|kts?|swift|rb|php|lua|dart|scala|exs?|hs|zig|tf"
    r"|proto|(?:ba|z)?sh|ps1|bat|pdf|doc[xm]?|xls[xmb]?|ods|png|jpe?g|gif|webp|svg)\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Mention:
    name: str
    kind: Literal["file", "glob", "folder", "missing"]


def mentions_in(text: str, workspace: Path) -> Iterator[Mention]:
    if "@" not in text or len(text) > _TYPED:
        return
    text = _CODE.sub("", text)
    for found in islice(_MENTION.finditer(text), MOST_MENTIONS):
        names = [found[1]] if found[1] else [found[2], found[2].rstrip(".,;:!?)。，？！")]
        if name := next((each for each in names if os.path.isfile(locate_lines(each, workspace)[0])), None):  # noqa: PTH113
            yield Mention(name, "file")
        elif not _DECORATED.match(text, found.end()) and _is_path(bare := names[-1], workspace):
            is_folder = os.path.isdir(locate(bare, workspace))  # noqa: PTH112
            yield Mention(bare, "folder" if is_folder else "glob" if split_glob(bare) else "missing")


def _is_path(name: str, workspace: Path) -> bool:
    """Whether a name that is no file was meant as one. A package such as @types/node has a slash too."""
    first, slash, _ = name.partition("/")
    if "@" in name or "(" in first:
        return False
    if _FILE_ENDING.search(locate_lines(name, workspace)[0].name) or re.search(r"\*\.[\w{]", name):
        return True
    return bool(first and slash) and os.path.isdir(locate(first, workspace))  # noqa: PTH112


def resolve(mention: Mention, workspace: Path, deadline: Deadline) -> Found:
    """Blocks. Raises ChatError for what exists but cannot be attached."""
    if mention.kind == "glob" and (glob := split_glob(mention.name)):
        return attach_glob(*glob, workspace, deadline)
    path, lines = locate_lines(mention.name, workspace)
    if mention.kind == "file":
        return Found((attach_file(path, lines, workspace, deadline, mentioned=True),))
    if mention.kind == "folder":
        name = shown_name(path, workspace)
        return Found(notes=(f"Not attached: {name} is a folder. For its files, write @{name}/*",))
    return Found(notes=(f"Not attached: {not_found(path, workspace)}",))
