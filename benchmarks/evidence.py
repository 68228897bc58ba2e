"""Whether a message is in a request: four fifths of its five-word runs are, code fences left out."""

import re


def runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[at : at + 5]) for at in range(max(len(words) - 4, 1))}


def is_shown(message: str, request_runs: set[tuple[str, ...]]) -> bool:
    wanted = runs(re.sub(r"```.*?```", " ", message, flags=re.DOTALL))
    return len(wanted & request_runs) >= 0.8 * len(wanted)
