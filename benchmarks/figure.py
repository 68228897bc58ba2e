"""What a benchmark yields."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    target: str = ""  # none for a figure that only informs
    met: bool = False

    def __str__(self) -> str:
        verdict = f"  [target {self.target}: {'met' if self.met else 'MISSED'}]" if self.target else ""
        return f"{self.name:<48} {self.value}{verdict}"


class Skipped(Exception):
    """The rest of the benchmark cannot run here. The text says why."""
