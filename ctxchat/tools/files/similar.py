"""Finds the file that a path which does not exist was probably meant to name."""

import difflib
import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

_MOST_SCANNED = 20_000
_MOST_COMPARED = 2_000
_MOST_NAMED = 3
_QUOTES = str.maketrans("\u2018\u2019\u02bc\u201c\u201d", "'''\"\"")
_VARIATION_SELECTORS = re.compile("[\ufe00-\ufe0f]")


def did_you_mean(root: Path, path: Path, may_name: Callable[[Path], bool], *, slightly: bool, for_model: bool) -> str:
    """Return a question that names the likeliest paths under `root`, or nothing."""
    found = [root]
    for part in path.relative_to(root).parts:
        nearest = (folder / name for folder in found for name in _nearest(folder, part, slightly))
        found = list(islice(filter(may_name, nearest), _MOST_NAMED))
    if slightly and not found:
        found = list(islice(filter(may_name, _with_fewer_folders(root, path)), _MOST_NAMED))
    asked = path.relative_to(root).as_posix()
    names = [each.relative_to(root).as_posix() for each in found if each != path]
    if not names:
        return ""
    spelled = [_quoted(name, asked) for name in names]
    question = f"Did you mean {' or '.join(spelled)}?"
    if for_model and any("\\" in each for each in spelled):
        return f"{question} Copy it with its escapes."
    return question


def _with_fewer_folders(root: Path, path: Path) -> Iterator[Path]:
    """Yield what the path names without its first folders. Models invent one, or repeat the workspace's name."""
    parts = path.relative_to(root).parts
    for start in range(1, len(parts)):
        shorter = root.joinpath(*parts[start:])
        if os.path.lexists(shorter):
            yield shorter


def _quoted(name: str, asked: str) -> str:
    """A model can copy an escape into its next call, but not a character that it cannot tell from another."""
    needs_escapes = _looks(name) == _looks(asked) or not name.isprintable()
    return json.dumps(name, ensure_ascii=needs_escapes)


def _nearest(folder: Path, wanted: str, slightly: bool) -> list[str]:
    if os.path.lexists(folder / wanted):
        return [wanted]
    try:
        with os.scandir(folder) as entries:
            looks = {entry.name: _looks(entry.name).casefold() for entry in islice(entries, _MOST_SCANNED)}
    except OSError:
        return []
    wanted = _looks(wanted).casefold()
    same = sorted(name for name in looks if looks[name] == wanted)
    if same or not slightly:
        return same
    close = difflib.get_close_matches(wanted, list(islice(looks.values(), _MOST_COMPARED)), _MOST_NAMED, 0.8)
    other_suffix = sorted(name for name in looks if Path(looks[name]).stem == Path(wanted).stem)
    misspelt = [name for each in close for name in looks if looks[name] == each]
    return list(dict.fromkeys([*misspelt, *other_suffix]))


def _looks(name: str) -> str:
    """Return a name without what the eye misses: the form of accents, kinds of space, dash and quote, hidden signs."""
    if not name.isascii():
        plain = _VARIATION_SELECTORS.sub("", unicodedata.normalize("NFKC", name)).translate(_QUOTES)
        kinds = ((each, unicodedata.category(each)) for each in plain)
        name = "".join("-" if kind == "Pd" else each for each, kind in kinds if kind != "Cf")
    return " ".join(name.split())
