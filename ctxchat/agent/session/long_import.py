"""Slides the far past of an imported chat that no window could hold, without loading or counting it."""

import time
from collections.abc import Iterator

from ctxchat.context.cuts.records import outline_of
from ctxchat.context.cuts.words import carry
from ctxchat.core.entry import Compaction, Message, Rewind, Shrink, Spend, User
from ctxchat.store.log import Log

_LONGEST = 8_000_000  # characters: about two million tokens
_KEPT = 1_000_000  # the first cut for the model in use starts from these
_WORDS = 18_000  # tokens
_LINES = 20


def slide_far_past(log: Log) -> None:
    """Only for a log that nothing has been done with yet. It reads the user's messages, and no others."""
    if next(log.backwards(Spend, Compaction, Shrink, Rewind, page=1), None):
        return
    sizes = log.text_sizes()
    if (whole := sum(size for _, _, size in sizes)) <= _LONGEST:
        return
    kept, count = 0, len(sizes)
    while count and (kept < _KEPT or sizes[count][1] != "user"):
        count -= 1
        kept += sizes[count][2]
    if not count:
        return
    boundary, openings = sizes[count][0], list[Message]()

    def said() -> Iterator[tuple[User, int]]:
        for user in log.backwards(User, before=boundary, page=100):
            assert isinstance(user, User)
            openings.append(User(id=user.id, time=user.time, text=user.text[:200]))
            yield user, 0

    words = carry((), said(), (), {}, _WORDS)
    cut = Compaction(
        id=log.last_id() + 1,
        time=time.time(),
        strategy="window",
        first=0,
        boundary=boundary,
        count=count,
        before=whole // 4,
        after=kept // 4,
        automatic=True,
        outline=tuple(outline_of(openings[::-1], "", _LINES)),
        words=words,
        words_room=_WORDS,
    )
    log.append([cut])
