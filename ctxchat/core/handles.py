"""Writes and reads handles, such as e12, by which the model and the user name the entries of a session."""

import re


def handle(entry_id: int) -> str:
    """Return the name by which model and user ask for a message in full, or for a cut's transcript."""
    return f"e{entry_id}"


def image_handle(entry_id: int, index: int) -> str:
    """Return the name of one image of a message, such as e12.1 for its first."""
    return f"{handle(entry_id)}.{index + 1}"


def parse_image_handle(text: str) -> tuple[int, int] | None:
    """Return the id of the message, and the index of the image."""
    message, _, number = text.strip().strip("\"'").partition(".")
    entry_id = parse_handle(message)
    return (entry_id, int(number) - 1) if entry_id and re.fullmatch("[1-9][0-9]{0,5}", number) else None


def parse_range(text: str) -> range | None:
    """Read two handles, as in e10..e30, as a range that includes both."""
    first, _, last = text.partition("..")
    start = parse_handle(first)
    end = parse_handle(last)
    return range(start, end + 1) if start is not None and end is not None and start <= end else None


def parse_handle(text: str) -> int | None:
    found = re.fullmatch(r"[e#]?([0-9]{1,12})", text.strip().strip("\"'").lower())
    return int(found[1]) if found else None
