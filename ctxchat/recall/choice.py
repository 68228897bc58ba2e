"""Decides how much recall brings back by itself with an input, and which passages.

Whatever is recalled takes room until the next cut, and in a long session nearly any input matches something. So the
best match out of view has to earn its place, by two measures. Its *coverage* is the share of the input's weight that it
has. Its *surprise* says how unlikely it is that any passage of the session has those words by chance: at 0 one such
passage is to be expected, and each 1 more makes that about three times less likely. One word alone is never a surprise.

How good the match must be depends on the wording of the input (`cues.py`). The answer is much, a little, or nothing.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from ctxchat.context.view import View
from ctxchat.core.entry import Assistant
from ctxchat.core.words import has_cjk
from ctxchat.recall.cues import Cues
from ctxchat.recall.passages import FEWEST, Posting, entry_of
from ctxchat.recall.ranking import Scores

# Lowering any of these bars misses fewer facts, and fills more of the window with passages that nobody needed.
_SURPRISING = 1.5
_RARE = -1.5  # This is the surprise of a word that only four passages have.
_FEW_MESSAGES = 4  # A word is rare too if only so many messages have it, in however many of their passages.
_CLOSE = 4.5  # A passage is close in meaning from so many standard deviations above the usual.
# The next four are coverages.
_WITH_A_CUE = 0.3
_IN_USERS_WORDS = 0.4
_WELL_MATCHED = 0.55
_IN_FULL = 0.9
_MOST_WORDS = 0.65  # This share of the input's words makes a good match too, whatever they weigh.
_POINT = 4  # A question's point is so many of its rarest words. The rest only lead up to it.
_FOLLOW_UP = 3  # A message of up to so many words, which points at something, is about what is in view.


def anything_hidden(view: View) -> bool:
    return view.compaction is not None or any(unit.stubs or unit.left_by for unit in view.units.values())


def in_full_view(view: View) -> set[int]:
    """Return the ids of the messages that the model sees whole."""
    return {message.id for unit, message in view.messages() if not unit.stubs or unit.status(message.id) == "live"}


def shows(view: View, entry_id: int, passage: str) -> bool:
    """Return whether the model can read this passage of an entry, in the entry or in its stub."""
    unit = view.unit_of(entry_id)
    if unit is None:
        return False
    if unit.status(entry_id) == "live":
        return True
    message = next(each for each in unit.messages if each.id == entry_id)
    seen = [unit.text(message)]
    if isinstance(message, Assistant):
        seen += [call.arguments for index, call in enumerate(message.calls) if not unit.stub(message, index)]
    return any(passage.strip() in each for each in seen)


class Demand(Struct, frozen=True):
    """Says how much an input calls for what is out of view."""

    share: float  # of the room
    floor: float  # the least score, as a share of the best
    said_floor: float  # the same, among the user's messages


_MUCH = Demand(share=1.0, floor=0.4, said_floor=0.15)
_LITTLE = Demand(share=0.15, floor=0.7, said_floor=0.5)


def _words(postings: Sequence[Posting]) -> list[Posting]:
    """Return the postings of whole words, without those of letters and joined names.

    Unspaced text is searched in pairs of letters, and a pair that is nowhere to be found mostly spans two words.
    """
    whole = [each for each in postings if each.share == 1]
    return [each for each in whole if each.count or not (each.term and has_cjk(each.term.text))]


def _input_weight(scores: Scores, *, point_only: bool) -> float:
    """Return the score that a passage would have if it matched the input in full, or all of its point."""
    weights = sorted((each.weight for each in _words(scores.postings)), reverse=True)
    if point_only:
        weights = weights[:_POINT]
    return sum(weights) or 1


def well_matched(scores: Scores, *, asking: bool) -> set[int]:
    """Return the places good enough to come from an unrelated session. Among thousands, one always has some word."""
    least = _WELL_MATCHED * _input_weight(scores, point_only=asking)
    words = _words(scores.postings)
    counts = Counter(place for each in words for place in each.places)
    # In a small archive a word that nobody has used outweighs all the others, so their number counts too.
    return {
        place
        for place, count in counts.items()
        if count >= min(len(words), 2) and (scores.words[place] >= least or count >= _MOST_WORDS * len(words))
    }


def demand(
    scores: Scores, cues: Cues, seeds: Sequence[int], live: Collection[int], users: Collection[int]
) -> Demand | None:
    """Return how much to recall, if anything. Only a question that the messages in view do not cover gets much.

    `seeds` are the best places out of view, `live` the places in view that match at all, and `users` the ids of the
    user's messages.
    """
    hidden = _Match.best_of(seeds, scores)
    said = _Match.best_of([seed for seed in seeds if entry_of(seed) in users], scores)
    beats_view = hidden.score > _Match.best_of(live, scores).score
    length = len(_words(scores.postings))
    close_in_meaning = cues.asking and _is_closest_in_meaning(scores, seeds, live)

    if cues.pointing and length <= _FOLLOW_UP and hidden.surprise < _SURPRISING:
        return None  # "Make it shorter."
    if cues.looking_back and cues.question and beats_view:
        return _MUCH  # "Which title did you propose for the speech?" The answer has neither "title" nor "propose".
    if cues.personal and close_in_meaning:
        return _MUCH  # "Who looks after my teeth?"
    if cues.personal and hidden.score >= _WITH_A_CUE * _input_weight(scores, point_only=True):
        return _MUCH if beats_view else _LITTLE  # "What is my dentist called?"

    about_users_subject = (
        hidden.coverage >= _WITH_A_CUE and _has_users_name(scores, cues, users),  # "Who is Ingrid's husband?"
        said.is_beyond_chance,  # "List the staging ports."
        cues.question and said.coverage >= _IN_FULL and length > 1,  # The user has often said these words together.
    )
    if beats_view and any(about_users_subject):
        # A long message brings its own material, and what it matches so well is mostly an earlier paste of the kind.
        return _MUCH if cues.asking and not cues.long else _LITTLE

    is_rare = hidden.surprise >= _RARE or _has_word_of_few_messages(scores)
    worth_a_look = (
        hidden.is_beyond_chance,  # It is in a reply or a tool's result.
        said.surprise >= _RARE and said.coverage >= _IN_USERS_WORDS,  # "Book the dentist."
        cues.question and is_rare and hidden.coverage >= _IN_FULL,  # "What about the certificate?"
        cues.question and _has_known_thing(scores, cues, seeds),  # "At what time does the backup run?"
    )
    if close_in_meaning or (beats_view and any(worth_a_look)):
        return _LITTLE
    return None


class _Match(Struct, frozen=True):
    score: float
    coverage: float
    surprise: float

    @classmethod
    def best_of(cls, places: Collection[int], scores: Scores) -> "_Match":
        score = max((scores.words.get(place, 0) for place in places), default=0)
        coverage = score / _input_weight(scores, point_only=False)
        return cls(score, coverage, surprise=score - math.log(max(scores.passages, FEWEST)))

    @property
    def is_beyond_chance(self) -> bool:
        return self.surprise >= _SURPRISING and self.coverage >= _WELL_MATCHED


def _has_users_name(scores: Scores, cues: Cues, users: Collection[int]) -> bool:
    """Return whether the input names someone or something that the user has spoken of before."""
    names = (each for each in scores.postings if each.term and each.term.text in cues.names)
    return any(entry_of(place) in users for name in names for place in name.places)


def _has_word_of_few_messages(scores: Scores) -> bool:
    """A document that covers a subject well has its name in many passages, which is no sign of chance."""
    listed = (each for each in _words(scores.postings) if 0 < each.count == len(each.places))
    return any(len(set(map(entry_of, each.places))) <= _FEW_MESSAGES for each in listed)


def _has_known_thing(scores: Scores, cues: Cues, seeds: Sequence[int]) -> bool:
    """Return whether a seed has a word that the input takes as known, in a session too short to have it by chance."""
    things = (each for each in scores.postings if each.term and each.term.text in cues.taken_as_known)
    return scores.passages <= FEWEST and any(seed in thing.places for thing in things for seed in seeds)


def _is_closest_in_meaning(scores: Scores, seeds: Sequence[int], live: Collection[int]) -> bool:
    """Return whether a seed is close to the input in meaning, and closer than anything in view."""
    closest = max((scores.closeness.get(seed, 0) for seed in seeds), default=0)
    return closest >= _CLOSE and all(scores.closeness.get(place, 0) < closest for place in live)


def chosen(spread: Mapping[int, float], ranked: Sequence[int], wanted: Demand) -> list[int]:
    """Return those of the `ranked` places whose `spread` score is near enough to the best."""
    return [place for place in ranked if spread[place] >= wanted.floor * spread[ranked[0]]]
