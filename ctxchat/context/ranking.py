"""Ranks the passages that a search found."""

import heapq
from collections.abc import Callable, Mapping, Sequence

from ctxchat.core.passage import Posting

REACH = 4  # passages on either side
_LATER, _EARLIER, _FADING = 0.55, 0.45, 0.75  # an answer follows its question more often than it leads it
_REPEATED = 0.3  # what a term is worth the second time, nearby
_MEANING = 0.3  # of the best score by words, for each standard deviation of closeness
_ORDINARY = 0.5  # standard deviations


class Evidence:
    """What speaks for each passage: the terms that it has, and its closeness in meaning."""

    def __init__(self, postings: Sequence[Posting]) -> None:
        self.postings = postings
        self.words: dict[int, float] = {}
        for posting in postings:
            weight, before = posting.weight, self.words.get
            self.words |= {place: before(place, 0) + weight for place in posting.places}
        self.scores = self.words
        self.closeness: Mapping[int, float] = {}
        self._meaning: dict[int, float] = {}

    def add_closeness(self, closeness: Mapping[int, float]) -> None:
        if closeness:
            unit = _MEANING * max([1, *self.words.values()])
            self.closeness = closeness
            self._meaning = {place: unit * (each - _ORDINARY) for place, each in closeness.items() if each > _ORDINARY}
            self.scores = self.words | {place: self.words.get(place, 0) + more for place, more in self._meaning.items()}

    def spread(self, rows: Mapping[int, Sequence[int]]) -> dict[int, float]:
        """An answer seldom repeats the words of its question, so each seed shares its score with the row around it.

        A stretch of talk with several terms of the query beats one that repeats a single term.
        """
        lent: dict[tuple[int, int], list[float]] = {}
        for seed, row in rows.items():
            parts = [(term, each.weight) for term, each in enumerate(self.postings) if seed in each.places]
            parts.append((-1, self._meaning.get(seed, 0)))
            for distance, place in enumerate(row, -row.index(seed)):
                share = (_LATER if distance > 0 else _EARLIER) * _FADING ** (abs(distance) - 1) if distance else 1
                for term, weight in parts:
                    lent.setdefault((place, term), []).append(weight * share)
        found: dict[int, float] = {}
        for (place, _), weights in lent.items():
            found[place] = found.get(place, 0) + (1 - _REPEATED) * max(weights) + _REPEATED * sum(weights)
        return found


def best(scores: Mapping[int, float], most: int, allowed: Callable[[int], bool]) -> list[int]:
    """Of two that are as good, the later comes first."""
    heap = [(-score, -place) for place, score in scores.items()]
    heapq.heapify(heap)
    found: list[int] = []
    while heap and len(found) < most:
        if allowed(place := -heapq.heappop(heap)[1]):
            found.append(place)
    return found
