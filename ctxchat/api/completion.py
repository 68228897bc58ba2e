"""Completes a command, its words, a handle or a path."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import UnionType

from ctxchat.agent.session.history import History
from ctxchat.agent.surroundings.skills import Skill
from ctxchat.api.paths import FileIndex, paths_like
from ctxchat.commands.table import BY_NAME, COMMANDS
from ctxchat.config.keys import setting_keys
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Cut, Message, Result, Status, User, handle
from ctxchat.core.labels import message_label
from ctxchat.core.text import one_line

_TAKES: dict[str, type | UnionType] = {
    "undo": Cut,
    "open": Cut | Message,
    "clear-tools": Result,
    "edit": User,
    "revert": User,
}
_TAKES |= dict.fromkeys(("drop", "restore", "compact", "offload", "pin", "fork", "copy"), Message)
_NEEDING = ("drop", "restore")
_LOOKED_AT, _MOST = 300, 30
_PATH = re.compile(r"^/attach (?P<attached>.*)\Z|(?<!\S)@(?P<mentioned>(?:\\ |\S)*)\Z")


@dataclass(frozen=True, slots=True)
class Suggestion:
    text: str  # for the input box
    label: str
    help: str
    needed: bool = False  # what is typed names nothing yet


def complete(
    text: str,
    folder: Path | None = None,
    history: History | None = None,
    files: FileIndex | None = None,
    skills: Iterable[Skill] = (),
) -> list[Suggestion]:
    """What the text's end may become. Paths are relative to `folder`."""
    if folder and (path := _PATH.search(text[-500:])):
        begun = path["attached"] if path["mentioned"] is None else path["mentioned"]
        space = " " if path["mentioned"] is None else "\\ "
        names = [name.replace(" ", space) for name in paths_like(begun.replace("\\ ", " "), folder, files)]
        needed = bool(begun) and not begun.endswith("/") and {begun, f"{begun}/"}.isdisjoint(names)
        return [Suggestion(text.removesuffix(begun) + name, name, "", needed) for name in names if name != begun]
    if not text.startswith("/") or "\n" in text or len(text) > 200:
        return []
    name, space, arguments = text[1:].partition(" ")
    if not space:
        name = name.lower()
        found = [each for each in COMMANDS if any(other.startswith(name) for other in (each.name, *each.aliases))]
        found.sort(key=lambda each: name not in (each.name, *each.aliases))
        own = [Suggestion(f"/{each.name}" + " " * bool(each.arguments), each.usage, each.help) for each in found]
        usable = (each for each in skills if each.name.startswith(name) and each.name not in BY_NAME)
        both = own + [Suggestion(f"/{each.name} ", f"/{each.name}", one_line(each.description, 80)) for each in usable]
        return both if name in BY_NAME else sorted(both, key=lambda each: each.label != f"/{name}")
    command, begun = BY_NAME.get(name.lower()), arguments.rpartition(" ")[2]
    if command is None:
        return []
    if command.name == "set":
        return [Suggestion(f"/set {key}=", key, "") for key in setting_keys() if arguments and arguments in key]
    words = [word for word in command.words if begun and word.startswith(begun) and word != begun]
    suggestions = [Suggestion(text.removesuffix(begun) + word, word, "") for word in words]
    if history and command.name in _TAKES and not (command.name in ("pin", "edit") and " " in arguments):
        begun = begun.rpartition("..")[2]
        named = _entries(history, command.name, begun.lower())
        suggestions += [Suggestion(text.removesuffix(begun) + name, name, label) for name, label in named]
    return suggestions


def _entries(history: History, command: str, begun: str) -> Iterator[tuple[str, str]]:
    """The latest that the command can take, by the start of their handles or by a word of theirs."""
    if not begun and command not in _NEEDING:  # Enter must still run the bare command
        return
    entries = {each.id: each for each in history.shown(None, _LOOKED_AT)}
    found = 0
    for entry in reversed(entries.values()):
        if isinstance(entry, Cut | Message) and isinstance(entry, _TAKES[command]):
            label = (
                cut_line(entry)
                if isinstance(entry, Cut)
                else message_label(entry, entries.get(getattr(entry, "reply", 0)))
            )
            by_word = command in _NEEDING and len(begun) > 2 and begun in label.lower()
            if (handle(entry.id).startswith(begun) or by_word) and _suits(command, history.status(entry.id)):
                yield handle(entry.id), label
                if (found := found + 1) == _MOST:
                    return


def _suits(command: str, status: Status) -> bool:
    if command == "restore":
        return status != "live"
    return (
        status == "live"
        if command in ("offload", "clear-tools", "undo", "compact")
        else command != "drop" or status != "dropped"
    )
