"""Keeps the dated records that a summary is made of, and the outline of what is hidden."""

from collections import Counter
from collections.abc import Sequence

from ctxchat.context.budget import SHARES, Budget
from ctxchat.context.cuts.stubs import Weigh
from ctxchat.core.copies import Stretch, Summary
from ctxchat.core.entry import Message, User
from ctxchat.core.text import one_line
from ctxchat.core.words import has_cjk, words

_TOPIC_WORDS = 6
_LONGEST_TOPIC = 90  # characters
_LINE = 40  # A line of the outline takes about so many tokens.
_MOST_LINES = 40
_FEWEST_IN_A_LINE = 200  # A stretch without a name gets a line for no fewer than so many messages.
_HEADINGS = 40  # So many tokens are allowed for the headings of a summary's records.

# A topic is taken from the start of some messages, so that a huge import gets its topics quickly.
_SAMPLED = 200  # messages
_READ = 600  # characters of each


def stretch_of(messages: Sequence[Message], text: str, since: int = 0) -> Stretch:
    """Return the stretch of these messages. Those before `since` lie in an earlier stretch, and are only named."""
    own = [message for message in messages if message.id >= since] or messages
    earlier = tuple(message.id for message in messages if message.id < own[0].id)
    times = [message.time for message in own if message.time]
    return Stretch(own[0].id, own[-1].id, min(times, default=0), max(times, default=0), text, earlier=earlier)


def joined(stretches: Sequence[Stretch], text: str) -> Stretch:
    """Return one stretch with this text that covers all of these. It has the latest topic among them."""
    start = next((each.start for each in stretches if each.start), 0)
    topic = next((each.topic for each in reversed(stretches) if each.topic), "")
    first = min(each.first for each in stretches)
    last = max(each.last for each in stretches)
    earlier = {entry for each in stretches for entry in each.earlier if entry < first}
    return Stretch(first, last, start, stretches[-1].end, text, topic, earlier=tuple(sorted(earlier)))


def oldest_to_merge(summary: Summary, room: int, size: int, weigh: Weigh) -> int:
    """Return how many of the oldest records must become one of `size` tokens, for the summary to fit its room."""
    if weigh(summary.text) <= room:
        return 0
    for count in range(1, len(summary.records)):
        if weigh(Summary(summary.records[count:], summary.goal).text) + size + _HEADINGS <= room:
            return count
    return len(summary.records)


def topic(texts: Sequence[str]) -> str:
    """Return the words that come up most, for a stretch that no model has named."""
    sample = texts[:: len(texts) // _SAMPLED + 1]
    counts = Counter(word for text in sample for word in dict.fromkeys(words(text[:_READ])) if _is_telling(word))
    return ", ".join(word for word, count in counts.most_common(_TOPIC_WORDS) if count > 1 or len(texts) < 4)


def outline_of(messages: Sequence[Message], named: str, lines: int, since: int = 0) -> list[Stretch]:
    """Return one line of the outline for a stretch that has a name. A long one without a name is parted evenly."""
    size = len(messages) if named else max(len(messages) // lines + 1, _FEWEST_IN_A_LINE)
    parts = [messages[start : start + size] for start in range(0, len(messages), size or 1)]
    topics = (named or topic([each.text for each in part if isinstance(each, User)]) for part in parts)
    return [stretch_of(part, one_line(text, _LONGEST_TOPIC), since) for part, text in zip(parts, topics, strict=True)]


def outline_lines(budget: Budget) -> int:
    return min(max(int(budget.tokens * SHARES.outline) // _LINE, 1), _MOST_LINES)


def bounded(outline: Sequence[Stretch], lines: int) -> tuple[Stretch, ...]:
    """Join the two neighbours that cover the least, again and again, until the outline has so many lines."""
    found = list(outline)
    while len(found) > lines:
        at = min(range(len(found) - 1), key=lambda at: found[at + 1].last - found[at].first)
        topics = dict.fromkeys(one_line(each.text, _LONGEST_TOPIC // 2) for each in found[at : at + 2] if each.text)
        found[at : at + 2] = [joined(found[at : at + 2], "; ".join(topics))]
    return tuple(found)


def _is_telling(word: str) -> bool:
    return (len(word) > 3 or has_cjk(word)) and not word.isdigit()
