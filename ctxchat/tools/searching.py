"""Finds the lines that match a regular expression."""

import math
import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ctxchat.core.text import plural, storable
from ctxchat.core.tool import ToolError
from ctxchat.tools.effort import Effort, Spent
from ctxchat.tools.listing import Item, walk
from ctxchat.tools.patterns import Glob
from ctxchat.tools.reading import lines
from ctxchat.tools.secrets import holds_secrets
from ctxchat.tools.workspace import Workspace

if TYPE_CHECKING:
    import regex  # type: ignore[import-untyped]

MOST_MATCHES = 200
LINE_SECONDS = 1.0
_SHOWN = 300
_LONGEST_PATTERN = 2000
_MOST_REPEATS = 200_000


def compile_pattern(text: str) -> "regex.Pattern[str]":
    """`re` cannot time out, and would hold up the screen for as long as a bad expression runs."""
    import regex

    if not text or len(text) > _LONGEST_PATTERN:
        raise ToolError("bad_arguments", f"pattern must have 1 to {_LONGEST_PATTERN} characters.")
    # Compiling unrolls the least count of each repeat, with no time limit, and nested ones multiply.
    counts = [max(int(count), 1) for count in re.findall(r"\{([0-9]+)[,}]", text)]
    if (math.prod(counts) if re.search(r"\)\s*\{", text) else sum(counts)) > _MOST_REPEATS:
        raise ToolError("bad_arguments", "The pattern's repeat counts are too large. Use + or *.")
    try:
        return regex.compile(text)
    except (regex.error, RecursionError, ValueError, KeyError, OverflowError) as error:
        advice = "Put a backslash before ( [ { * + ? to match them as text."
        raise ToolError("bad_arguments", f"pattern is not a valid regular expression: {error}. {advice}") from None


@dataclass(frozen=True, slots=True)
class Search:
    workspace: Workspace
    pattern: "regex.Pattern[str]"
    start: Path
    glob: Glob | None
    with_secrets: bool

    def run(self, effort: Effort) -> str:
        found: list[str] = []
        secret: list[str] = []
        notes: list[str] = []
        try:
            for match in self._matches(secret, effort):
                if len(found) == MOST_MATCHES:
                    notes.append(f"[Only the first {MOST_MATCHES} matches. Narrow pattern, path or glob for the rest.]")
                    break
                found.append(match)
        except TimeoutError:
            raise ToolError("timed_out", "The pattern is too slow. Avoid repeats within repeats.") from None
        except Spent:
            if not found:
                raise ToolError("timed_out", "The search ran out of time. Narrow path or glob.") from None
            notes.append("[Time ran out, so there may be more. Narrow path or glob.]")
        if secret:
            names = ", ".join(secret[:5]) + ", …" * (len(secret) > 5)
            notes.append(f"[Skipped {plural(len(secret), 'file')} that may hold secrets: {names}. Give one as path.]")
        nothing = (
            "[No matches. Letter case counts unless pattern starts with (?i). Files that git ignores are skipped.]"
        )
        return storable("\n".join([*(found or [nothing]), *notes]))

    def _matches(self, secret: list[str], effort: Effort) -> Iterator[str]:
        for item in walk(self.workspace, self.start, self.glob, effort):
            if item.is_folder:
                continue
            if not self.with_secrets and (holds_secrets(item.path) or holds_secrets(Path(item.name))):
                secret.append(item.name)
                continue
            try:
                yield from self._in_file(item, effort)
            except ToolError:  # binary, unreadable or gone
                if item.path == self.start:
                    raise

    def _in_file(self, item: Item, effort: Effort) -> Iterator[str]:
        with closing(lines(self.workspace, item.path, effort)) as source:
            for number, ended in enumerate(source, 1):
                line = ended.rstrip("\r\n")
                if match := self.pattern.search(line, concurrent=True, timeout=LINE_SECONDS):
                    start = max(min(match.start() - _SHOWN // 3, len(line) - _SHOWN), 0)
                    shown = "…" * (start > 0) + line[start : start + _SHOWN] + "…" * (start + _SHOWN < len(line))
                    yield f"{item.name}:{number}: {shown}"
