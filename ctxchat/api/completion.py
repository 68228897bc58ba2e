"""Completes a command, its words, or a path."""

import re
from dataclasses import dataclass
from pathlib import Path

from ctxchat.agent.session.attachments import paths_like
from ctxchat.commands.table import BY_NAME, COMMANDS
from ctxchat.config.keys import setting_keys

_PATH = re.compile(r"^/attach (?P<attached>.*)\Z|(?<!\S)@(?P<mentioned>(?:\\ |\S)*)\Z")


@dataclass(frozen=True, slots=True)
class Suggestion:
    text: str  # for the input box
    label: str
    help: str


def complete(text: str, folder: Path | None = None) -> list[Suggestion]:
    """What the text's end may become. Paths are relative to `folder`."""
    if folder and (path := _PATH.search(text[-500:])):
        begun = path["attached"] if path["mentioned"] is None else path["mentioned"]
        space = " " if path["mentioned"] is None else "\\ "
        names = [name.replace(" ", space) for name in paths_like(begun.replace("\\ ", " "), folder)]
        return [Suggestion(text.removesuffix(begun) + name, name, "") for name in names if name != begun]
    if not text.startswith("/") or "\n" in text or len(text) > 200:
        return []
    name, space, arguments = text[1:].partition(" ")
    if not space:
        name = name.lower()
        found = [each for each in COMMANDS if any(other.startswith(name) for other in (each.name, *each.aliases))]
        found.sort(key=lambda each: name not in (each.name, *each.aliases))
        return [Suggestion(f"/{each.name}" + " " * bool(each.arguments), each.usage, each.help) for each in found]
    command, begun = BY_NAME.get(name.lower()), arguments.rpartition(" ")[2]
    if command is None:
        return []
    if command.name == "set":
        return [Suggestion(f"/set {key}=", key, "") for key in setting_keys() if arguments and arguments in key]
    words = [word for word in command.words if begun and word.startswith(begun) and word != begun]
    return [Suggestion(text.removesuffix(begun) + word, word, "") for word in words]
