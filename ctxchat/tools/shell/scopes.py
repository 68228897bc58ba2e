"""Decides which commands one yes for the session covers. What is not known to be plain covers only itself."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path

_SIMPLE = re.compile(r"""(?:[\w ./:=,+@-]|'[ -&(-~]*'|"[\w ./:=,+@*?|()\[\]'-]*")+""", re.ASCII)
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


def command_family(command: str, is_ordinary: Callable[[str], bool]) -> str | None:
    """The program and subcommand, or None for a command that must be allowed by itself."""
    if not _SIMPLE.fullmatch(command) or not (words := shlex.split(command)):
        return None
    program, *rest = words
    if any(_RUNNING_OPTION.match(word) or not all(map(is_ordinary, _paths(word))) for word in rest):
        return None
    if _PLAIN.fullmatch(Path(program).name):
        return program if "=" not in program else None
    if not _WITH_SUBCOMMANDS.fullmatch(program) or not rest or not re.fullmatch(r"[a-z][\w:-]*", rest[0]):
        return None
    if program in ("npm", "pnpm", "yarn") and rest[0] == "run" and rest[1:] and not rest[1].startswith("-"):
        return " ".join(words[:3])
    if program == "git" and any(re.match(r"-[a-zA-Z]*[xOcu]", word) for word in rest):
        return None
    if _RUNNERS.fullmatch(rest[0]) or (program in ("make", "just") and "=" in command):
        return None
    return f"{program} {rest[0]}"


def _paths(word: str) -> list[str]:
    """The parts of an argument that may be paths."""
    return [part for part in re.split("[=:]", re.sub(r"^-\w", "", word)) if part]
