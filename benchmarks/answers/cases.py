"""Reads the conversations and the jobs, and judges what a model made of them."""

import re
import tomllib
from pathlib import Path

import msgspec
from msgspec import Struct

# These are the marks of a call that was left as text, and of an imitation of ctxchat's notes.
_NO_ANSWER = re.compile(
    r'<tool_call>|"(?:name|function|tool)"\s*:.*"(?:arguments|parameters)"|\[(?:not )?ctxchat', re.S
)


class Question(Struct):
    text: str
    keys: list[str]  # regular expressions, each of which a right answer must match

    def is_answered_by(self, answer: str) -> bool:
        return not is_no_answer(answer) and all(re.search(key, answer, re.IGNORECASE) for key in self.keys)


class Conversation(Struct):
    name: str
    instruction: str  # a few words of the standing instruction that the user gives
    messages: list[str]  # the user's and the assistant's, in turn
    questions: list[Question]
    held_out: bool = False

    @property
    def history(self) -> list[dict[str, str]]:
        roles = ("user", "assistant")
        return [{"role": roles[number % 2], "content": text} for number, text in enumerate(self.messages)]


class Job(Struct):
    name: str
    task: str
    files: dict[str, str]
    wanted: dict[str, str]  # for each file, a regular expression that all of its text must match afterwards
    held_out: bool = False

    def is_done_in(self, folder: Path) -> bool:
        """Every other file must be as it was."""
        patterns = {name: re.escape(text.strip()) for name, text in self.files.items()} | self.wanted
        return all(
            (folder / name).is_file() and re.fullmatch(pattern, (folder / name).read_text("utf-8").strip(), re.S)
            for name, pattern in patterns.items()
        )


def is_no_answer(text: str) -> bool:
    """Return whether a turn failed, or ended on a raw call or an imitated note."""
    return not text or bool(_NO_ANSWER.search(text))


def conversations() -> list[Conversation]:
    return msgspec.convert(_table("conversations.toml")["conversation"], list[Conversation])


def jobs() -> list[Job]:
    return msgspec.convert(_table("jobs.toml")["job"], list[Job])


def _table(name: str) -> dict:
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))
