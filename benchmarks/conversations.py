"""The public conversations in the folder that CTXCHAT_DATA names, in one shape."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.figure import Skipped
from tests.server import Reply


@dataclass
class Turn:
    said: str
    replies: list[Reply] = field(default_factory=list)  # all but the last call tools
    results: list[str] = field(default_factory=list)


@dataclass
class Conversation:
    turns: list[Turn]
    system: str | None = None


def load(*names: str) -> dict[str, list[Conversation]]:
    folder = os.environ.get("CTXCHAT_DATA")
    if not folder or not Path(folder).is_dir():
        raise Skipped("CTXCHAT_DATA names no folder of public conversations")
    try:
        return {name: list(_SETS[name](Path(folder))) for name in names or _SETS}
    except FileNotFoundError as error:
        raise Skipped(f"{error.filename} is missing") from None


def data_file(name: str) -> Path:
    if not (path := Path(os.environ.get("CTXCHAT_DATA") or "/nowhere", name)).exists():
        raise Skipped(f"CTXCHAT_DATA names no folder with {name}")
    return path


def _tau_bench(folder: Path) -> Iterator[Conversation]:
    return (_from_openai(run["traj"]) for run in _read(folder / "tau-bench" / "airline-gpt-4o.json"))


def _mini_swe_agent(folder: Path) -> Iterator[Conversation]:
    return (_from_openai(_read(path)["messages"]) for path in sorted((folder / "mini-swe-agent").iterdir()))


def _locomo(folder: Path) -> Iterator[Conversation]:
    for chat in (each["conversation"] for each in _read(folder / "locomo" / "locomo5.json")):
        numbers = sorted(int(found[1]) for key in chat if (found := re.fullmatch(r"session_(\d+)", key)))
        yield _alternating(line["text"] for number in numbers for line in chat[f"session_{number}"])


def _kdconv(folder: Path) -> Iterator[Conversation]:
    for name in ("film.json", "music.json"):
        for chat in _read(folder / "kdconv" / name):
            yield _alternating(line["message"] for line in chat["messages"])


_SETS = {"tau-bench": _tau_bench, "mini-swe-agent": _mini_swe_agent, "LoCoMo": _locomo, "KdConv": _kdconv}


def _read(path: Path):
    return json.loads(path.read_text("utf-8"))


def _alternating(texts: Iterable[str]) -> Conversation:
    return _from_openai([{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)])


def _from_openai(messages: list[dict]) -> Conversation:
    conversation = Conversation([])
    for message in messages:
        text = message["content"] or ""
        match message["role"]:
            case "system":
                conversation.system = text
            case "user":
                conversation.turns.append(Turn(text))
            case "assistant":
                functions = [call["function"] for call in message.get("tool_calls") or ()]
                conversation.turns[-1].replies.append(Reply(text, [(f["name"], f["arguments"]) for f in functions]))
            case "tool":
                conversation.turns[-1].results.append(text)
    return conversation
