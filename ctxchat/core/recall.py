"""What recall brings back, and what is remembered across sessions."""

import time

from msgspec import Struct


class Hit(Struct, frozen=True):
    """A message, or a part of a long one."""

    entry: int
    who: str  # "user", "assistant", or the tool's name
    time: float  # 0 where an import gave none
    text: str
    note: str = ""  # such as "ci.log has changed since"


class Memory(Struct, frozen=True):
    id: int
    text: str
    workspace: str | None  # None holds everywhere
    source: str
    time: float
    proposed: bool = False  # not sent until the user keeps it

    @property
    def line(self) -> str:
        return f"{self.id}. {self.text}"

    @property
    def origin(self) -> str:
        """Where it holds and where it came from."""
        day = time.strftime("%Y-%m-%d", time.localtime(self.time))
        return f"{'this workspace' if self.workspace else 'everywhere'}, from {self.source}, {day}"
