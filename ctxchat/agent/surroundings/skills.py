"""Skills in the Agent Skills format: a folder with a SKILL.md, which has YAML front matter and then instructions."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ctxchat.agent.surroundings.files import is_file, read_text
from ctxchat.core.error import ChatError
from ctxchat.core.message import Attachment
from ctxchat.core.surroundings import SKILL_HANDLE
from ctxchat.core.text import one_line, storable

FOLDERS = (".agents/skills", ".claude/skills")
_NAME = re.compile(r"[^\W_][\w-]{0,63}")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_LONGEST_FRONT_MATTER = 20_000
_LONGEST_DESCRIPTION = 1024


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path
    for_model: bool

    def attachment(self, arguments: str) -> Attachment:
        """What goes with the user's /NAME."""
        text = self._about + self.body.replace("$ARGUMENTS", arguments)
        return Attachment(f"skill {self.name}", f"Follow this skill. {text}")

    def read(self, file: str) -> str:
        """For the model: the instructions, or another file of the skill's folder."""
        if not file:
            return self._about + self.body
        try:
            if not (path := self.folder / file).resolve().is_relative_to(self.folder.resolve()):
                raise ValueError("it lies outside the skill's folder")
            return read_text(path)
        except (ValueError, OSError, RuntimeError) as error:
            raise ChatError("usage", f"Cannot read {one_line(file, 200)} of the skill {self.name}: {error}.") from None

    @property
    def _about(self) -> str:
        folder = storable(str(self.folder))
        return f"Its files are in {folder}; read_stored takes {SKILL_HANDLE}{self.name}/PATH.\n\n"


def skill_files(folder: Path) -> list[Path]:
    try:
        return [file for each in sorted(folder.iterdir()) if is_file(file := each / "SKILL.md")]
    except OSError:
        return []


def load_skill(file: Path) -> Skill:
    """Raises ValueError with the reason why not."""
    return _parsed(read_text(file), file.parent)


@lru_cache(maxsize=256)
def _parsed(text: str, folder: Path) -> Skill:
    import yaml

    if not (found := _FRONT_MATTER.fullmatch(text)):
        raise ValueError("it must begin with a name and a description between two lines of ---")
    if len(found[1]) > _LONGEST_FRONT_MATTER:
        raise ValueError(f"its front matter is over {_LONGEST_FRONT_MATTER:,} characters")
    # YAML forbids "description: Use when: …", but other programs take it, so people write it.
    matter = re.sub(r"(?m)^(description:) +(?=[^\s\"'|>].*: )", r"\1 >-\n  ", found[1].replace("\xa0", " "))
    try:
        fields = yaml.load(matter, yaml.BaseLoader)  # every value stays a string, and nothing is constructed
    except (yaml.YAMLError, RecursionError) as error:
        problem = getattr(error, "problem", None) or "it cannot be parsed"
        raise ValueError(f"its front matter is not valid YAML ({one_line(problem, 100)})") from None
    fields = fields if isinstance(fields, dict) else {}
    name, description = fields.get("name") or folder.name, fields.get("description")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError("its name must be at most 64 letters, digits and hyphens")
    if not isinstance(description, str) or not description.strip():
        raise ValueError("its front matter has no description")
    by_user_only = fields.get("disable-model-invocation") in ("true", "True", "TRUE", "yes")
    return Skill(name.lower(), one_line(description, _LONGEST_DESCRIPTION), found[2].strip(), folder, not by_user_only)
