"""Ranks the passages that a search found."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

from ctxchat.core.words import words
from ctxchat.recall.passages import Posting

REACH = 4  # passages on either side
_LATER, _EARLIER, _FADING = 0.55, 0.45, 0.75  # an answer follows its question more often than it leads it
_REPEATED = 0.3  # what a term is worth the second time, nearby
_MEANING = 0.2  # of the best score by words, for each standard deviation of closeness
_ASSOCIATED = 0.2  # of the best score by words
_ASSOCIATES = 40  # words
_ORDINARY = 0.5  # standard deviations


class Scores:
    """What speaks for each passage: the terms that it has, and its closeness in meaning."""

    def __init__(self, postings: Sequence[Posting]) -> None:
        self.postings = postings
        self.total = self.words = _summed(postings)
        self.closeness: Mapping[int, float] = {}
        self._hints: list[dict[int, float]] = []  # each counts like one more term, with a weight for each place

    def add_closeness(self, closeness: Mapping[int, float]) -> None:
        if closeness:
            unit = _MEANING * max([1, *self.words.values()])
            self.closeness = closeness
            self._add({place: unit * (each - _ORDINARY) for place, each in closeness.items() if each > _ORDINARY})

    def add_associates(self, postings: Sequence[Posting]) -> None:
        """Words that the best passages share lead to others on their subject that lack the query's words."""
        if found := _summed(postings):
            unit = _ASSOCIATED * max(self.words.values()) / max(found.values())
            self._add({place: unit * score for place, score in found.items()})

    def spread(self, rows: Mapping[int, Sequence[int]]) -> dict[int, float]:
        """An answer seldom repeats the words of its question, so each seed shares its score with the row around it.

        A stretch of talk with several terms of the query beats one that repeats a single term.
        """
        lent: dict[int, dict[int, float]] = {}  # the most that each term lends to each place
        found: dict[int, float] = {}
        for seed, row in rows.items():
            parts = [(term, each.weight) for term, each in enumerate(self.postings) if seed in each.places]
            parts += [(~number, hint[seed]) for number, hint in enumerate(self._hints) if seed in hint]
            for distance, place in enumerate(row, -row.index(seed)):
                share = (_LATER if distance > 0 else _EARLIER) * _FADING ** (abs(distance) - 1) if distance else 1
                found[place] = found.get(place, 0) + _REPEATED * share * self.total[seed]
                most = lent.setdefault(place, {})
                for term, weight in parts:
                    most[term] = max(most.get(term, 0), weight * share)
        return {place: score + (1 - _REPEATED) * sum(lent[place].values()) for place, score in found.items()}

    def _add(self, hint: dict[int, float]) -> None:
        self._hints.append(hint)
        self.total = self.total | {place: self.total.get(place, 0) + more for place, more in hint.items()}


def associates(texts: Iterable[str], query: str) -> dict[str, float]:
    """The words that several of the texts have and the query lacks, each with the number of those texts."""
    counts = Counter(word for text in texts for word in dict.fromkeys(words(text)))
    asked = set(words(query))
    shared = [(word, count) for word, count in counts.most_common() if count > 1 and word not in asked]
    return dict(shared[:_ASSOCIATES])


def best(scores: Mapping[int, float], most: int, allowed: Callable[[int], bool]) -> list[int]:
    """Of two that are as good, the later comes first."""
    ranked = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
    return list(islice(filter(allowed, ranked), most))


def _summed(postings: Sequence[Posting]) -> dict[int, float]:
    scores: dict[int, float] = {}
    for posting in postings:
        weight, before = posting.weight, scores.get
        scores |= {place: before(place, 0) + weight for place in posting.places}
    return scores
