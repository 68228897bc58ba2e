"""Completes a command's name, a path, or whatever a command declares that it takes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.agent.session.history import History
from ctxchat.agent.surroundings.command_files import CommandFile
from ctxchat.agent.surroundings.skills import Skill
from ctxchat.api.paths import FileIndex, paths_like
from ctxchat.commands.command import Command, Handles
from ctxchat.commands.table import BY_NAME, COMMANDS
from ctxchat.config.keys import setting_keys
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Cut, Message, Result
from ctxchat.core.handles import handle
from ctxchat.core.labels import message_label
from ctxchat.core.text import one_line

_ENTRIES_LOOKED_AT = 300
_MOST_HANDLES = 30
_SHORTEST_WORD = 3  # letters, by which an entry is found
_LONGEST_PATH = 500  # characters
_LONGEST_COMMAND = 200  # characters
_MENTION = re.compile(r"(?<!\S)@((?:\\ |\S)*)\Z")


class Suggestion(Struct, frozen=True):
    text: str  # for the input box
    label: str
    help: str
    needed: bool = False  # what is typed names nothing yet
    arguments: str = ""  # that a command takes, such as "[stop ID]"


def complete(
    text: str,
    folder: Path | None = None,
    history: History | None = None,
    files: FileIndex | None = None,
    skills: Iterable[Skill] = (),
    command_files: Mapping[str, CommandFile] | None = None,
) -> list[Suggestion]:
    """Return what the end of the text may become. Paths are relative to `folder`."""
    is_command = text.startswith("/") and "\n" not in text
    name, space, arguments = text[1:].partition(" ")
    command = BY_NAME.get(name.lower()) if is_command and space else None
    if folder and command and command.completes.paths and len(text) <= _LONGEST_PATH:
        return _paths(text, arguments, folder, files, space=" ")
    if folder and (mention := _MENTION.search(text[-_LONGEST_PATH:])):
        return _ready_for_the_next_word(_paths(text, mention[1], folder, files, space="\\ "))
    if not is_command or len(text) > _LONGEST_COMMAND:
        return []
    if not space:
        return _names(name.lower(), skills, command_files or {})
    return _arguments(text, command, arguments, history) if command else []


def _paths(text: str, begun: str, folder: Path, files: FileIndex | None, *, space: str) -> list[Suggestion]:
    """Suggest paths in place of `begun`, which ends the text. `space` is how a space in a name is written there."""
    names = [name.replace(" ", space) for name in paths_like(begun.replace("\\ ", " "), folder, files)]
    names_something = not begun or begun.endswith("/") or begun in names or f"{begun}/" in names
    before = text.removesuffix(begun)
    return [Suggestion(before + name, name, "", needed=not names_something) for name in names if name != begun]


def _ready_for_the_next_word(paths: list[Suggestion]) -> list[Suggestion]:
    """End each file's name with a space, as a shell does, unless it is also the start of another name."""
    finished = []
    for path in paths:
        may_go_on = path.label.endswith("/") or any(each.label.startswith(path.label) for each in paths if each != path)
        finished.append(path if may_go_on else replace(path, text=f"{path.text} "))
    return finished


def _names(begun: str, skills: Iterable[Skill], command_files: Mapping[str, CommandFile]) -> list[Suggestion]:
    """Suggest commands, skills and command files, except that one whose name is typed in full comes first."""
    commands = [command for command in COMMANDS if any(name.startswith(begun) for name in command.names)]
    commands.sort(key=lambda command: begun not in command.names)
    suggestions = []
    for command in commands:
        typed = f"/{command.name} " if command.arguments else f"/{command.name}"
        suggestions.append(Suggestion(typed, f"/{command.name}", command.help, arguments=command.arguments))
    prompts = [(skill.name, "", skill.description) for skill in skills]
    prompts += [(name, each.hint, each.description) for name, each in command_files.items()]
    for name, hint, description in prompts:
        if name.startswith(begun) and name not in BY_NAME:
            suggestion = Suggestion(f"/{name} ", f"/{name}", one_line(description, 80), arguments=hint)
            suggestions.insert(0 if name == begun else len(suggestions), suggestion)
    return suggestions


def _arguments(text: str, command: Command, arguments: str, history: History | None) -> list[Suggestion]:
    completes = command.completes
    if completes.setting_keys:
        keys = [key for key in setting_keys() if arguments and arguments in key]
        return [Suggestion(f"/{command.name} {key}=", key, "") for key in keys]
    last_word = arguments.rpartition(" ")[2]
    words = [word for word in completes.words if last_word and word.startswith(last_word) and word != last_word]
    suggestions = [Suggestion(text.removesuffix(last_word) + word, word, "") for word in words]
    handles = completes.handles
    if history and handles and not (handles.first_word_only and " " in arguments):
        begun = last_word.rpartition("..")[2]
        for name, label in islice(_entries(history, handles, begun.lower()), _MOST_HANDLES):
            suggestions.append(Suggestion(text.removesuffix(begun) + name, name, label))
    return suggestions


def _entries(history: History, handles: Handles, begun: str) -> Iterator[tuple[str, str]]:
    """Yield the handle and the label of each entry that `begun` may mean, the latest first."""
    if not begun and not handles.required:  # Enter must still run the bare command
        return
    entries = {entry.id: entry for entry in history.shown(None, _ENTRIES_LOOKED_AT)}
    for entry in reversed(entries.values()):
        if not (isinstance(entry, Cut | Message) and isinstance(entry, handles.kinds)):
            continue
        if isinstance(entry, Cut):
            label = cut_line(entry)
        else:
            label = message_label(entry, entries.get(entry.reply) if isinstance(entry, Result) else None)
        by_handle = handle(entry.id).startswith(begun)
        by_word = handles.required and len(begun) >= _SHORTEST_WORD and begun in label.lower()
        if (by_handle or by_word) and history.status(entry.id) in handles.statuses:
            yield handle(entry.id), label
