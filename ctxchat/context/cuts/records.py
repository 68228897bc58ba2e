"""Keeps the dated records that a summary is made of, and the map of what is hidden."""

from collections import Counter
from collections.abc import Sequence

from ctxchat.context.budget import SHARES, Budget
from ctxchat.context.cuts.stubs import Weigh
from ctxchat.context.request.past import label
from ctxchat.context.view import View
from ctxchat.core.entry import Message, Stretch, User
from ctxchat.core.text import one_line
from ctxchat.core.words import has_cjk, words

_TOPIC_WORDS = 6
_LONGEST_TOPIC = 90  # characters
_LINE = 40  # tokens of the map, about


def stretch_of(messages: Sequence[Message], text: str) -> Stretch:
    times = [message.time for message in messages if message.time]
    return Stretch(messages[0].id, messages[-1].id, min(times, default=0), max(times, default=0), text)


def joined(stretches: Sequence[Stretch], text: str) -> Stretch:
    start = next((each.start for each in stretches if each.start), 0)
    return Stretch(stretches[0].first, stretches[-1].last, start, stretches[-1].end, text)


def records_of(view: View) -> list[Stretch]:
    """A summary that the user, the provider or the first release wrote is one record of all that is hidden."""
    if (cut := view.compaction) is None or not view.summary:
        return []
    whole = (
        joined(cut.outline, view.summary) if cut.outline else Stretch(1, max(cut.boundary - 1, 1), 0, 0, view.summary)
    )
    return list(view.records) or [whole]


def summary_text(records: Sequence[Stretch], goal: str = "") -> str:
    parts = [f"# {label(each)}\n{each.text}" if len(records) > 1 else each.text for each in records]
    return "\n\n".join([*parts, f"# Now\n{goal}"] if goal else parts)


def goal_of(summary: str) -> str:
    return "".join(summary.rsplit("\n\n# Now\n", 1)[1:])


def oldest_to_merge(records: Sequence[Stretch], goal: str, room: int, size: int, weigh: Weigh) -> int:
    """How many of them have to become one record of `size` tokens, for the summary to fit its room."""
    if weigh(summary_text(records, goal)) <= room:
        return 0
    spare = room - size - 40  # for the headings
    return next(
        (count for count in range(1, len(records)) if weigh(summary_text(records[count:], goal)) <= spare), len(records)
    )


def topic(texts: Sequence[str]) -> str:
    """The words that come up most, for a stretch that no model has named."""
    sample = texts[:: len(texts) // 200 + 1]
    counts = Counter(word for text in sample for word in dict.fromkeys(words(text[:600])) if _is_telling(word))
    return ", ".join(word for word, count in counts.most_common(_TOPIC_WORDS) if count > 1 or len(texts) < 4)


def outline_of(messages: Sequence[Message], named: str, lines: int) -> list[Stretch]:
    """One line for a stretch that has a name. A long one without is parted evenly."""
    size = len(messages) if named else max(len(messages) // lines + 1, 200)
    parts = [messages[start : start + size] for start in range(0, len(messages), size or 1)]
    topics = (named or topic([each.text for each in part if isinstance(each, User)]) for part in parts)
    return [stretch_of(part, one_line(text, _LONGEST_TOPIC)) for part, text in zip(parts, topics, strict=True)]


def outline_lines(budget: Budget) -> int:
    return min(max(int(budget.tokens * SHARES.outline) // _LINE, 1), 40)


def bounded(outline: Sequence[Stretch], lines: int) -> tuple[Stretch, ...]:
    """The two neighbours that cover the least are joined, until it has so many lines."""
    found = list(outline)
    while len(found) > lines:
        at = min(range(len(found) - 1), key=lambda at: found[at + 1].last - found[at].first)
        topics = dict.fromkeys(one_line(each.text, _LONGEST_TOPIC // 2) for each in found[at : at + 2] if each.text)
        found[at : at + 2] = [joined(found[at : at + 2], "; ".join(topics))]
    return tuple(found)


def _is_telling(word: str) -> bool:
    return (len(word) > 3 or has_cjk(word)) and not word.isdigit()
