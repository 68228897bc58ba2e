"""Decides what must be allowed for a command to run, and which other commands the same yes may cover."""

import glob
import re
import shlex
from collections.abc import Callable
from itertools import islice, takewhile
from pathlib import Path

from ctxchat.core.tool import Need, path_need
from ctxchat.tools.shell.parsing import UNKNOWN, Script, Word

OrdinaryName = Callable[[str], str | None]
"""A path's name in the workspace, or None if the file tools would refuse it or ask about it by itself."""

_MOST_MATCHES = 500  # of one glob
_PLAIN = re.compile(
    r"ls|cat|head|tail|wc|grep|rg|diff|stat|du|pwd|echo|which|mkdir|touch"
    r"|pytest|mypy|pyright|black|flake8|pylint|tsc|eslint|prettier|jest|vitest|rspec"
)
_WITH_SUBCOMMANDS = re.compile(r"git|hg|npm|pnpm|yarn|cargo|go|make|just|ruff|uv|poetry|pip3?|dotnet|mvn|gradle|docker")
# These run or set up whatever their arguments name.
_RUNNERS = re.compile(r"run|exec|x|dlx|tool|env|config|bisect|submodule|\w+tool|filter-branch|compose|container|create")
_RUNNING_OPTION = re.compile(
    r"--?(?:exec|toolexec|eval|pre|config|output|ext-diff|open-files|upload-|receive-|script-)"
)


def needs_of(script: Script, folder: Path, name_of: OrdinaryName) -> tuple[Need, ...]:
    """Empty if no pattern may allow it."""
    moves = [words for words in script.commands if any(word.text in ("cd", "pushd", "popd") for word in words[:2])]
    if moves and not _stays_clear(script, moves):
        return ()
    if any(name_of(word.text) is None for word in script.read):
        return ()
    needs = [_command_need(words, folder, name_of) for words in script.commands]
    for word in script.written:
        if (name := name_of(word.text)) is None or _has_other_names(folder / name):
            return ()
        needs.append(path_need("write_file", name))
    return tuple(needs)


def session_family(script: Script, needs: tuple[Need, ...]) -> str | None:
    """The program and subcommand of a single plain command. Any other must be allowed by itself."""
    if len(needs) != 1 or needs[0].guarded or any(word.is_glob for word in script.commands[0]):
        return None
    return _family(needs[0].words)


def _stays_clear(script: Script, moves: list[list[Word]]) -> bool:
    """After a cd, the folder that a glob or a redirection starts from is not known here."""
    if script.read or script.written or any(word.is_glob for words in script.commands for word in words):
        return False
    return all(
        len(words) == 2 and words[0].text == "cd" and re.fullmatch(r"[\w./][\w./ -]*", words[1].text) for words in moves
    )


def _has_other_names(path: Path) -> bool:
    try:
        return path.stat().st_nlink > 1
    except OSError:
        return False


def _command_need(command: list[Word], folder: Path, name_of: OrdinaryName) -> Need:
    words = tuple(word.text for word in command)
    assignments = list(takewhile(lambda word: "=" in word, words))
    program, *_ = words[len(assignments) :] or ("",)
    guarded = assignments + [
        word.text
        for word in command[len(assignments) + 1 :]
        if _runs_more(program, word.text) or not _names_only_ordinary(word, folder, name_of)
    ]
    if guarded:
        return Need("shell", words, tuple(guarded))
    if family := _family(words):
        return Need("shell", words, rule=f"shell({family} *)")
    spelled = shlex.join(words)
    exact = spelled.isprintable() and len(spelled) <= 200 and not re.search(f"[*{UNKNOWN}]", spelled)
    return Need("shell", words, rule=f"shell({spelled})" if exact else "")


def _runs_more(program: str, word: str) -> bool:
    """Whether the argument may make the program run or overwrite something else."""
    if program == "git" and re.match(r"-[a-zA-Z]*[xOcu]", word):
        return True
    return bool(_RUNNING_OPTION.match(word)) or (program in ("make", "just") and "=" in word)


def _names_only_ordinary(word: Word, folder: Path, name_of: OrdinaryName) -> bool:
    paths = [part for part in re.split("[=:]", re.sub(r"^-\w", "", word.text)) if part]
    if any(name_of(path) is None for path in paths):
        return False
    if not word.is_glob:
        return True
    if "[" in word.text:  # bash has classes of characters that glob lacks
        return False
    found = list(islice(glob.iglob(word.text, root_dir=folder), _MOST_MATCHES + 1))  # noqa: PTH207
    return len(found) <= _MOST_MATCHES and all(name_of(path) is not None and path[0] != "-" for path in found)


def _family(words: tuple[str, ...]) -> str | None:
    program, *rest = words
    if _PLAIN.fullmatch(Path(program).name):
        return program if re.fullmatch(r"[\w./-]+", program) else None
    if not _WITH_SUBCOMMANDS.fullmatch(program) or not rest or not re.fullmatch(r"[a-z][\w:-]*", rest[0]):
        return None
    if program in ("npm", "pnpm", "yarn") and rest[0] == "run" and rest[1:] and re.fullmatch(r"\w[\w:.-]*", rest[1]):
        return " ".join(words[:3])
    return None if _RUNNERS.fullmatch(rest[0]) else f"{program} {rest[0]}"
