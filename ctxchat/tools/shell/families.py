"""The commands for which one yes may cover more than the command that was shown.

A family is one command with its options fixed and its operands left open, such as `pytest -q <tests>`. An operand
can be an option's value, a subcommand or a file to overwrite, so leaving it open is safe only where every other word
is understood. The table therefore lists what is known to be harmless, and a command with any other option
has no family.
"""

import re
from collections.abc import Sequence

from msgspec import Struct


class Operands(Struct, frozen=True):
    """Says what may vary within a family."""

    placeholder: str  # as a rule writes it
    description: str  # as the dialog says it


TESTS = Operands("<tests>", "any test files or test names in the workspace")
FILES = Operands("<files>", "any files in the workspace, but no folders or secrets")
SEARCH = Operands("<pattern> <files>", "any pattern and workspace files, but no folders or secrets")
PATHS = Operands("<paths>", "any paths in the workspace, but no secrets")
TEXT = Operands("<text>", "any text")


class Program(Struct, frozen=True):
    """This is a row of the table. Each string is a regular expression for whole words."""

    command: str
    operands: Operands
    flags: str = ""  # options that take no further word
    counts: str = ""  # options whose next word is a number
    selectors: str = ""  # options whose next word picks tests, so that both may vary
    operand: str = r"[^-+@].*"  # pytest and others read more options from @FILE
    needs_a_file: bool = False  # without one it reads the whole workspace


_FOLDER = r"(?:[\w./-]*/)?"
_PYTEST = rf"(?:(?:uv|poetry) run )?{_FOLDER}(?:python[\d.]* -m )?pytest"
_PYTEST_FLAGS = r"-[qvxs]+|-r[a-zA-Z]+|--(?:quiet|verbose|exitfirst|no-header|lf|ff|tb=\w+|maxfail=\d+)"
_JEST = rf"(?:npx |{_FOLDER})(?:jest|vitest run)"
_CONTEXT = r"-[ABCm]"

_PROGRAMS = (
    Program(_PYTEST, TESTS, _PYTEST_FLAGS, counts="-n", selectors="-k"),
    Program(_JEST, TESTS, r"--(?:verbose|silent|runInBand)", selectors="-t"),
    Program(r"(?:npm|pnpm|yarn) (?:run )?test", TESTS, "--"),
    Program(r"(?:bundle exec )?rspec", TESTS, "--fail-fast", selectors="-e"),
    Program(r"cargo test", TESTS, r"-q|--(?:quiet|lib|release|workspace|nocapture|exact)?"),
    Program(r"go test", TESTS, r"-(?:v|race|short|count=\d+)", selectors="-run", operand=r"\.(?:/.*)?"),
    Program(rf"{_FOLDER}(?:mypy|pyright|flake8)", PATHS, "--strict"),
    Program(r"ls", PATHS, r"-[1aAdFhlrRSt]+"),
    Program(r"stat|du", PATHS, r"-[hs]+"),
    Program(r"git status", PATHS, r"-[sb]+|--(?:short|branch|porcelain)"),
    Program(r"git diff", FILES, r"--(?:cached|staged|stat)", operand=r"[\w.][\w./ -]*", needs_a_file=True),
    Program(r"cat", FILES, r"-[An]+"),
    Program(r"head|tail", FILES, r"-[nc]?\d+", counts="-[nc]"),
    Program(r"wc", FILES, r"-[clmw]+"),
    Program(r"sort", FILES, r"-[hnru]+"),
    Program(r"diff", FILES, r"-[quw]+"),
    Program(r"grep", SEARCH, rf"-[cEFhHilnoqvw]+|{_CONTEXT}\d+", counts=_CONTEXT),
    Program(r"rg", SEARCH, rf"-[cFilnoSvw]+|{_CONTEXT}\d+", counts=_CONTEXT, needs_a_file=True),
    Program(r"echo", TEXT, r"-n"),
)
_MOST_WORDS = 5  # that name a program, as in `uv run python -m pytest`
_LONGEST = 100  # characters of the fixed part, which the dialog must show whole


class Family(Struct, frozen=True):
    """Describes the family that one command belongs to."""

    program: Program
    fixed: str  # the program and its options
    operands: tuple[str, ...]

    @property
    def pattern(self) -> str:
        return f"{self.fixed} {self.program.operands.placeholder}"

    @property
    def description(self) -> str:
        return f"`{self.fixed}` with no other options, on {self.program.operands.description}"

    @property
    def files(self) -> tuple[str, ...]:
        """Return the operands whose content the command prints."""
        if self.program.operands is SEARCH:
            return self.operands[1:]
        return self.operands if self.program.operands is FILES else ()


def family_of(words: Sequence[str]) -> Family | None:
    """Return the command's family, judging by its words alone."""
    for length, word in enumerate(words[:_MOST_WORDS], 1):
        if " " in word:
            return None
        command = " ".join(words[:length])
        for program in _PROGRAMS:
            if re.fullmatch(program.command, command):
                return _sort_arguments(program, command, words[length:])
    return None


def is_family_pattern(pattern: str) -> bool:
    family = family_of(re.sub(r"<\w+>", ".", pattern).split())
    return family is not None and family.pattern == pattern


def _sort_arguments(program: Program, command: str, arguments: Sequence[str]) -> Family | None:
    if not all(arguments):
        return None
    fixed = [command]
    operands = []
    remaining = iter(arguments)
    for word in remaining:
        if re.fullmatch(program.flags, word):
            fixed.append(word)
        elif re.fullmatch(program.counts, word):
            number = next(remaining, "")
            if not re.fullmatch(r"[0-9]+", number):
                return None
            fixed += [word, number]
        elif re.fullmatch(program.selectors, word):
            if not re.match(r"[^-@]", next(remaining, "")):
                return None
        elif re.fullmatch(program.operand, word):
            operands.append(word)
        else:
            return None
    family = Family(program, " ".join(fixed), tuple(operands))
    return family if len(family.fixed) <= _LONGEST else None
