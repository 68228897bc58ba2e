"""What a model is told of the place where it works. These types are part of the stored format."""

from msgspec import Struct

from ctxchat.core.message import Attachment

SKILL_HANDLE = "skill:"  # and a skill's name, for read_stored


class SkillLine(Struct, frozen=True, array_like=True):
    name: str
    description: str


class Surroundings(Struct, frozen=True, omit_defaults=True):
    system: str = ""
    shell: str = ""
    folder: str = ""
    branch: str = ""
    instructions: tuple[Attachment, ...] = ()  # the most general first
    skills: tuple[SkillLine, ...] = ()  # that the model may use
    skipped: tuple[str, ...] = ()  # the folder's files that were not read, for lack of trust

    def replaces(self, older: "Surroundings") -> bool:
        """Whether the change is too large to wait for the next cut."""
        return self.folder != older.folder or (bool(older.skipped) and not self.skipped)
