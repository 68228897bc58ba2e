"""Ranks whole messages, where the rest of search ranks passages.

The user's messages are short and hold most of what they later ask about, but among all passages the long replies that
echo them would crowd them out. So they are ranked among themselves.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from ctxchat.context.cuts.words import prose
from ctxchat.core.entry import Assistant, User
from ctxchat.core.recall import Hit
from ctxchat.core.text import day
from ctxchat.core.words import key_words
from ctxchat.recall.passages import MOST_PASSAGES, Posting, entry_of, rarity
from ctxchat.recall.query import Term
from ctxchat.recall.ranking import Scores, best

_LONGEST = 8000  # characters: of a longer message, only passages come back
_CANDIDATES = 80  # by each measure
_IN_CODE = 0.4  # of a term's weight
_LENGTH = 0.3  # how far a long message's matches are put down to chance
_MEANING = 0.25  # of the best score by words, for each standard deviation of closeness
_LIKENESS = 0.3  # of the best score
_LEADS = 2
_SAME_SITTING = 0.95
_STRETCHES = 10  # stand in for sittings where an import gave no times


@dataclass(frozen=True)
class Prose:
    """A message without its code."""

    hit: Hit
    complete: bool  # nothing but code is left out

    @classmethod
    def of(cls, message: User | Assistant) -> "Prose":
        text, plain = prose(message), not (message.attachments if isinstance(message, User) else message.calls)
        hit = Hit(message.id, type(message).__name__.lower(), message.time, text if len(text) <= _LONGEST else "")
        return cls(hit, plain and bool(hit.text))

    @cached_property
    def stems(self) -> set[str]:
        return key_words(self.hit.text)

    def has(self, term: Term) -> bool:
        return term.forms[0] in self.hit.text.lower() if term.share < 1 else not self.stems.isdisjoint(term.stems)


def users_messages(
    scores: Scores, users: Collection[int], allowed: Callable[[int], bool], read: Callable[[int], Prose | None]
) -> dict[int, float]:
    """The ids of those that bear on the query, best first, each with its score as a share of the best."""
    holders = [
        {entry for place in each.places if (entry := place // MOST_PASSAGES) in users} for each in scores.postings
    ]
    weights = [
        each.share * rarity(len(found) * max(each.count / (len(each.places) or 1), 1), len(users))
        for each, found in zip(scores.postings, holders, strict=True)
    ]
    rough: dict[int, float] = {}
    for found, weight in zip(holders, weights, strict=True):
        rough |= {entry: rough.get(entry, 0) + weight for entry in found}
    near = {entry_of(place): each for place, each in sorted(scores.closeness.items(), key=lambda item: item[1])}
    near = {entry: each for entry, each in near.items() if entry in users}
    ids = {*best(rough, _CANDIDATES, allowed), *best(near, _CANDIDATES, allowed)}
    if not (said := {entry: message for entry in ids if (message := read(entry)) and message.stems}):
        return {}
    usual = sorted(len(each.stems) for each in said.values())[len(said) // 2] or 1
    terms = list(zip(scores.postings, holders, weights, strict=True))

    def by_words(entry: int) -> float:
        message = said[entry]
        matched = sum(weight * _presence(message, posting, entry in found) for posting, found, weight in terms)
        return matched / (1 - _LENGTH + _LENGTH * min(len(message.stems) / usual, 4))

    total = _shares({entry: by_words(entry) for entry in said})
    if near:
        usual_closeness = min(near[entry] for entry in best(near, _CANDIDATES, allowed) or near)
        total = _shares({e: s + _MEANING * max(near.get(e, 0) - usual_closeness, 0) for e, s in total.items()})
    likeness = _likeness(said, best(total, _LEADS, allowed))
    total = _shares({entry: score + _LIKENESS * likeness[entry] for entry, score in total.items()})
    return _over_sittings(total, said)


def best_reply(
    scores: Scores, seeds: Collection[int], asked: Mapping[int, float], users: Collection[int]
) -> int | None:
    """Of the messages with a good passage, the one that best covers the query, together with what it answered."""
    firsts = {entry_of(seed) for seed in seeds if entry_of(seed) not in users}
    covered = dict.fromkeys(firsts, 0.0)
    for posting in scores.postings:
        for entry, times in Counter(e for place in posting.places if (e := place // MOST_PASSAGES) in firsts).items():
            covered[entry] += posting.weight * times / (times + 1)
    total = {entry: share + asked.get(entry - 1, 0) / 2 for entry, share in _shares(covered).items()}
    return max(total, key=total.__getitem__, default=None)


def _presence(message: Prose, posting: Posting, listed: bool) -> float:
    if posting.term is None:
        return listed
    return 1 if message.has(posting.term) else _IN_CODE * listed


def _likeness(said: Mapping[int, Prose], leads: Collection[int]) -> dict[int, float]:
    """Another version of a fact shares more words with the version that was found than with the question."""
    counts = Counter(stem for each in said.values() for stem in each.stems)
    weights = {stem: rarity(counts[stem], len(said)) for lead in leads for stem in said[lead].stems}

    def overlap(one: set[str], lead: set[str]) -> float:
        whole = sum(map(weights.__getitem__, lead)) * max(len(one) / (len(lead) or 1), 1) ** 0.5
        return sum(map(weights.__getitem__, one & lead)) / (whole or 1)

    return {entry: min(2 * max(overlap(each.stems, said[at].stems) for at in leads), 1) for entry, each in said.items()}


def _over_sittings(scores: Mapping[int, float], said: Mapping[int, Prose]) -> dict[int, float]:
    """Each further message from one sitting counts for less, so that a subject's whole history comes back."""
    taken, last, spread = Counter[tuple[str, int]](), max(said), {}
    dated = len({day(each.hit.time) for each in said.values()}) > 1
    for entry in best(scores, len(scores), bool):
        sitting = (day(said[entry].hit.time), 0) if dated else ("", entry * _STRETCHES // (last + 1))
        spread[entry] = scores[entry] * _SAME_SITTING ** min(taken[sitting], 8)
        taken[sitting] += 1
    return {entry: spread[entry] for entry in best(spread, len(spread), bool)}


def _shares(scores: Mapping[int, float]) -> dict[int, float]:
    most = max(scores.values(), default=0) or 1
    return {entry: score / most for entry, score in scores.items()}
