"""Chooses which of the user's hidden messages are carried on word for word.

What a user types is a small part of a chat, and holds most of what must not be forgotten. The opening request always
goes on. The rest compete for the room, by what the conversation did with each sentence, which is the same in any
language. A task is taken up by its answer, which uses its words again and again, and recall can
later find it by them. An instruction is left aside, and nobody will ask for it by name, so it has to be carried.

A rank is the weight of a text over the square root of its size, so that one long message does not crowd out many short
ones. Wording can raise a rank a little. A rank only decides what is carried, and the model gets all of that as history.
"""

import heapq
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ctxchat.context.cuts.corrections import FOREMOST, corrections
from ctxchat.context.request.past import fitting
from ctxchat.core.copies import Said
from ctxchat.core.entry import Assistant, Message, User
from ctxchat.core.handles import handle
from ctxchat.core.words import sentences, words

_WHOLE = 1600  # So many characters of prose are carried whole. More is taken for a paste.
_ENDS = 300  # So many characters stay at either end of a paste, where the user's own words usually are.
_SCANNED = 50_000  # So many characters are read at either end of a message, which bounds the time.
_ANSWER_READ = 4000  # So many characters of an answer are read. In more, any word would come up twice.
_MOST_CANDIDATES = 1500  # More would not fit any room, and only slow down a huge import.
_GREETING = 12  # A message of fewer bytes, such as "hi", is no opening request.

_OPENING = 1000.0  # This rank is above any that a weight can give.
_OPENING_SHARE = 1 / 6  # The opening request may take this much of the room, which the other messages then lack.

# A sentence weighs 1. The room is fixed, so what favours one kind of sentence keeps fewer of the others.
_QUOTED = 12.0  # This is the weight of what a summariser has quoted as a standing instruction.
_TAKEN_UP = 0.5  # A sentence loses so much if all of it is taken up. More loses facts that the answer discussed.
_LASTING = 1.5  # This multiplies a sentence with a word such as "always". More loses instructions that have none.
_FULL_SENTENCE = 4  # A sentence with fewer key words, such as "go on", weighs less. So does a terse instruction.
_TELLING = 100  # So many characters show whether a sentence is full, and reading more slows down a huge import.
_SHORT_ANSWER = 500  # An answer of so many bytes only acknowledges. More takes small tasks for instructions.
_LEFT_ASIDE = 0.25  # With no more of it taken up, a sentence can go on alone. More carries fewer messages whole.

_GAP = "[…]"
_LASTING_WORDS = re.compile(
    r"\b(?:always|never|prefer|siempre|nunca|prefiero|sempre|prefiro|toujours|jamais|préfère|immer|nie|niemals|lieber"
    r"|всегда|никогда|предпочитаю)\b|总是|始终|永远|いつも|常に|항상"
)
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1[`~]*[ \t]*$|\Z)|```[^`\n]+```", re.DOTALL | re.MULTILINE)


class Exchange(NamedTuple):
    user: User
    answer: str = ""


def typed(user: User, most: int = _WHOLE, ends: int = _ENDS) -> str:
    """Return the message without its code, and only its `ends` if it has over `most` characters."""
    name = handle(user.id)
    text = prose(user)
    if len(text) > most:
        text = f"{text[:ends].rstrip()} [… see {name}] {text[-ends:].lstrip()}"
    attached = [each.name for each in user.attachments]
    if user.images:
        attached.append("an image")
    if attached and text:
        text += f" [with {', '.join(attached)[:200]}: see {name}]"
    return text


def prose(message: User | Assistant) -> str:
    """Return the text of a message, with its handle in place of each block of code."""
    text = message.text
    if len(text) > 2 * _SCANNED:
        text = f"{text[:_SCANNED]}\n{text[-_SCANNED:]}"
    if "```" in text or "~~~" in text:
        text = _CODE.sub(f"[code: see {handle(message.id)}]", text)
    return text.strip()


def exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """Return each message of the user's, with the start of what the model answered."""
    found: list[Exchange] = []
    for message in messages:
        if isinstance(message, User):
            found.append(Exchange(message))
        elif found and isinstance(message, Assistant):
            user, answer = found.pop()
            found.append(Exchange(user, f"{answer}\n{message.text[:_ANSWER_READ]}"[:_ANSWER_READ]))
    return found


def carry(
    before: Sequence[Said],
    leaving: Iterable[Exchange],
    quotes: Sequence[str],
    removed: Mapping[str, int],
    room: int,
    *,
    from_the_start: bool = True,
) -> tuple[Said, ...]:
    """Return the best of the words carried `before` and of those `leaving`, in about `room` tokens, oldest first.

    `removed` are the texts that the user took out. `from_the_start` is false for a stretch in the middle of a session,
    which has no opening request.
    """
    quotes = [plain for quote in quotes if len((plain := _plain(quote)).encode()) >= 6]
    ranked = []
    first: User | None = None
    for exchange in leaving:  # A huge import comes as a stream, and latest first.
        user = exchange.user
        if not user.text.strip():
            continue
        ranked.append(_ranked(exchange, quotes))
        if not _is_greeting(user.text) and (first is None or user.id < first.id):
            first = user
    if first and from_the_start and _is_opening(first, before):
        ranked = [_as_opening(said, first, room) if said.entry == first.id else said for said in ranked]
    best = heapq.nlargest(_MOST_CANDIDATES, ranked, key=lambda said: (max(said.rank, said.excerpt_rank), said.entry))
    fresh = [said for said in best if max(removed.get(said.text, 0), removed.get(said.excerpt, 0)) < said.entry]
    return fitting(_with_corrections(_each_once([*before, *fresh])), room, _rough_tokens)


def handed_on(said: Said, session: str) -> Said:
    """Return the words as they leave `session` for another, which will have an opening request of its own."""
    here = f"see {handle(said.entry)}]"  # ends each mark that stands for code, a paste or an attachment
    there = f"see {said.session or session}:{handle(said.entry)}]"
    return replace(
        said,
        text=said.text.replace(here, there),
        excerpt=said.excerpt.replace(here, there),
        rank=min(said.rank, FOREMOST),
        excerpt_rank=min(said.excerpt_rank, FOREMOST),
        session=said.session or session,
    )


def _is_greeting(text: str) -> bool:
    return len(text.encode()) < _GREETING


def _is_opening(user: User, before: Sequence[Said]) -> bool:
    return all(said.session or said.entry > user.id or _is_greeting(said.text) for said in before)


def _as_opening(said: Said, user: User, room: int) -> Said:
    """The opening request goes first, as far as its share of the room holds it. The rest ranks like any message."""
    start = user.text[:_WHOLE]
    characters_a_token = len(start) / _rough_tokens(start)
    most = max(int(room * _OPENING_SHARE * characters_a_token), _ENDS)
    text = typed(user, most, most // 2)
    lacking = [sentence for sentence in _parts(said.excerpt) if sentence not in text]
    if lacking:
        text = f" {_GAP} ".join([text, *lacking])
    ends = typed(user, _ENDS, _ENDS // 2)  # A small window may have room for no more.
    return Said(user.id, user.time, text, _OPENING, excerpt="" if ends == text else ends, excerpt_rank=_OPENING)


def _ranked(exchange: Exchange, quotes: Sequence[str]) -> Said:
    user = exchange.user
    text = typed(user)
    answer = exchange.answer.lower() if len(exchange.answer.encode()) > _SHORT_ANSWER else ""
    shares = {sentence: _share_taken_up(sentence, answer) for sentence in sentences(text)}
    said = Said(user.id, user.time, text, _rank(_mean_weight(shares), text))
    if quoted := _quoted_sentences(user, quotes):
        excerpt = _excerpt(quoted, of=prose(user))[:_WHOLE]
        return replace(said, excerpt=excerpt, excerpt_rank=_rank(_QUOTED, excerpt))
    # No answer takes up the mark that stands for code, and alone it says nothing.
    aside = {each: share for each, share in shares.items() if share <= _LEFT_ASIDE and handle(user.id) not in each}
    if aside and len(aside) < len(shares):
        excerpt = _excerpt(aside, of=text)
        if (rank := _rank(_mean_weight(aside), excerpt)) > said.rank:
            return replace(said, excerpt=excerpt, excerpt_rank=rank)
    return said


def _excerpt(parts: Collection[str], of: str) -> str:
    """Return these parts of a text in their order, with a mark wherever something is left out."""
    excerpt = ""
    end = 0
    for part in sorted(parts, key=of.find):
        start = of.find(part)
        if start < end:
            excerpt += of[end : start + len(part)]
        else:
            between = of[end:start]
            excerpt += (f" {_GAP} " if between.strip() else between) + part
        end = max(end, start + len(part))
    if of[end:].strip():
        excerpt += f" {_GAP}"
    return excerpt.strip()


def _parts(excerpt: str) -> list[str]:
    return [part for each in excerpt.split(_GAP) if (part := each.strip())]


def _share_taken_up(sentence: str, answer: str) -> float:
    """Return the share of the sentence's key words that the answer uses twice. An acknowledgement uses them once."""
    if not answer:
        return 0
    stems = {word[:5] for word in words(sentence)}  # This cuts off the endings of any language.
    taken_up = [stem for stem in stems if answer.count(stem) >= 2]
    return len(taken_up) / max(len(stems), 1)


def _mean_weight(shares: Mapping[str, float]) -> float:
    total = sum(len(sentence) * _weight(sentence, share) for sentence, share in shares.items())
    return total / max(sum(map(len, shares)), 1)


def _weight(sentence: str, share_taken_up: float) -> float:
    fullness = min(len(words(sentence[:_TELLING])) / _FULL_SENTENCE, 1)
    weight = fullness * (1 - share_taken_up * _TAKEN_UP)
    return weight * _LASTING if _LASTING_WORDS.search(sentence.lower()) else weight


def _rank(weight: float, text: str) -> float:
    return round(weight / math.sqrt(_rough_tokens(text) + 10), 4)


def _quoted_sentences(user: User, quotes: Sequence[str]) -> list[str]:
    """A summariser's quote counts only if the user really typed it, and was not quoting someone else."""
    if not quotes:
        return []
    own = "\n".join(line for line in prose(user).splitlines() if not line.lstrip().startswith(">"))
    return [each for each in sentences(own) if _is_quoted(_plain(each), quotes)]


def _is_quoted(sentence: str, quotes: Sequence[str]) -> bool:
    return any(quote in sentence or (len(sentence.encode()) >= 6 and sentence in quote) for quote in quotes)


def _plain(text: str) -> str:
    return " ".join(text.lower().replace("’", "'").replace("*", "").split()).strip(".!。！ ")


def _with_corrections(in_order: Sequence[Said]) -> list[Said]:
    """Give each correction the rank of what it corrects, so that the earlier words never go on alone."""
    found = [replace(said, borrowed_rank=0.0) for said in in_order]
    for place, correction in corrections(in_order).items():
        said = found[place]
        excerpt = said.excerpt
        if all(part in said.text for part in _parts(excerpt)):  # A quote may come from the middle of a paste.
            excerpt = _excerpt([*_parts(excerpt), *correction.clauses], of=said.text)
        found[place] = replace(said, excerpt=excerpt, borrowed_rank=correction.rank)
    return found


def _each_once(carried: Sequence[Said]) -> list[Said]:
    """Keep the latest of the messages that have the same text, with the best rank that any of them had."""
    latest: dict[str, Said] = {}
    for said in sorted(carried, key=lambda said: said.order):
        twin = latest.get(said.text, said)
        latest[said.text] = replace(said, rank=max(said.rank, twin.rank))
    return sorted(latest.values(), key=lambda said: said.order)


def _rough_tokens(text: str) -> int:
    return len(text.encode()) // 4 + 1
