"""The texts that models are given."""

from functools import cache
from pathlib import Path


@cache
def prompt(name: str) -> str:
    return Path(__file__).with_name(f"{name}.txt").read_text("utf-8").strip()
