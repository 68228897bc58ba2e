"""Ranks the passages that a search found."""

import heapq
from collections.abc import Callable, Mapping, Sequence

from ctxchat.core.passage import Posting

REACH = 3  # passages on either side


def matched(postings: Sequence[Posting]) -> dict[int, float]:
    scores: dict[int, float] = {}
    for posting in postings:
        weight = posting.weight
        for place in posting.places:
            scores[place] = scores.get(place, 0) + weight
    return scores


def best(scores: Mapping[int, float], most: int, allowed: Callable[[int], bool] = lambda _: True) -> list[int]:
    """Of two that are as good, the later comes first."""
    heap = [(-score, -place) for place, score in scores.items()]
    heapq.heapify(heap)
    found: list[int] = []
    while heap and len(found) < most:
        if allowed(place := -heapq.heappop(heap)[1]):
            found.append(place)
    return found


def spread(scores: Mapping[int, float], rows: Mapping[int, Sequence[int]]) -> dict[int, float]:
    """An answer seldom repeats the words of its question, so a passage shares its score with the row around it."""
    found: dict[int, float] = {}
    for seed, row in rows.items():
        at = row.index(seed)
        for index, place in enumerate(row):
            found[place] = found.get(place, 0) + scores[seed] * 0.5 ** abs(index - at)
    return found
