"""Words the surroundings for the model."""

from collections.abc import Callable, Sequence

from ctxchat.context.notes import note, quote
from ctxchat.core.message import Attachment
from ctxchat.core.surroundings import SKILL_HANDLE, SkillLine, Surroundings
from ctxchat.core.text import one_line

_SKILLS = "skills. When one suits the task, first read its handle with read_stored, and follow it."
_DESCRIPTION_LENGTHS = (1024, 250, 80)


def place_text(surroundings: Surroundings) -> str:
    """A line to follow the date, if there is anything to tell."""
    branch = f", git branch {surroundings.branch}" * bool(surroundings.branch)
    text = f"\n{surroundings.system}, {surroundings.shell}, folder {surroundings.folder}{branch}"
    return quote(text) if surroundings.folder else ""


def instructions_text(file: Attachment) -> str:
    return note("follow these instructions.", f"From {file.name}:\n{file.text}")


def skills_text(skills: Sequence[SkillLine], room: int, count: Callable[[str], int]) -> str:
    """Where room is short, the descriptions shrink, then go, and then the last names do."""
    for length in _DESCRIPTION_LENGTHS:
        lines = [f"{SKILL_HANDLE}{each.name} - {one_line(each.description, length)}" for each in skills]
        if lines and count(text := note(_SKILLS, "\n".join(lines))) <= room:
            return text
    names = [f"{SKILL_HANDLE}{each.name}" for each in skills]
    while names and count(note(_SKILLS, " ".join(names))) > room:
        names = names[: len(names) * 9 // 10]
    return note(_SKILLS, " ".join(names)) if names else ""
