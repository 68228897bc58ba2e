"""Counts a request as the provider will.

We do not have the provider's tokenizer, but it reports the size of each request that it gets. That count is shared
out among the request's pieces, and nearly all of the surprise goes to those that were new in it. A piece keeps its
share, so only the newest pieces are ever estimated, also after a cut. The estimate comes from `calibration.py`, which
each count teaches too.

A count is judged before it is believed, since some servers report nonsense, and some silently read only a part of a
request that is too long for them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from ctxchat.context.counting.calibration import Calibration, Features, measure, noise, total
from ctxchat.context.counting.piece import Piece

Judgement = Literal["believed", "ignored", "short"]
"""A count is "short" where the server seems to have read only a part of the request."""

_SAMPLE = "e12 Please keep the answers short, and tell me when we pass 8443 on the way.\n" * 8
_DOUBT = 2.5  # The margin on an estimate, in standard deviations. More is refused less often, and wastes more room.
_ANCHORED = 0.9  # A size counts as exact once this share of it rests on reported counts.
_JUDGED_EXACTLY = 20_000  # So many characters of a reply check its reported length. More would hold up a key.
_DOUBT_OF_TOOLS = 400  # A variance: providers reword tool definitions, so these take much of any error.


class Readings(Struct):
    """Holds what the provider's counts said about one session's pieces, by key."""

    shares: dict[str, float] = {}
    told: dict[str, int] = {}


class Meter:
    def __init__(
        self, count: Callable[[str], int], calibration: Calibration | None = None, readings: Readings | None = None
    ) -> None:
        self.count = count
        self.calibration = calibration or Calibration.untaught()
        self.readings = readings or Readings()
        self.version = 0
        self._features: dict[str, tuple[str, Features]] = {}  # by key, with the text that was measured

    @property
    def scale(self) -> float:
        """Return how many of the provider's tokens go to one of ours in prose, and at least 1."""
        return max(self.text(_SAMPLE) / max(self.count(_SAMPLE), 1), 1)

    def prepare(self, pieces: Sequence[Piece]) -> None:
        """Do the counting ahead of need."""
        for piece in pieces:
            if piece.key not in self.readings.shares:
                self._measured(piece)

    def tokens(self, piece: Piece) -> int:
        return round(self.share(piece))

    def share(self, piece: Piece) -> float:
        known = self.readings.shares.get(piece.key)
        return self.calibration.predict(self._described(piece)) if known is None else known

    def size(self, pieces: Sequence[Piece]) -> int:
        return round(sum(map(self.share, pieces)))

    def doubt(self, pieces: Sequence[Piece]) -> int:
        """Return how far the provider's count may lie above `size`."""
        unread = total(self._described(piece) for piece in pieces if piece.key not in self.readings.shares)
        return round(_DOUBT * math.sqrt(self.calibration.variance(unread)))

    def anchored(self, pieces: Sequence[Piece]) -> bool:
        """Return whether nearly all of the size rests on reported counts."""
        known = sum(self.readings.shares.get(piece.key, 0) for piece in pieces)
        return known >= _ANCHORED * self.size(pieces) > 0

    def text(self, text: str, exact_up_to: int = 100_000) -> int:
        return round(self.calibration.predict(measure(text, self.count, exact_up_to)))

    def ceiling(self, text: str) -> int:
        """Return a size that the text is very unlikely to exceed."""
        features = measure(text, self.count)
        return round(self.calibration.predict(features) + _DOUBT * math.sqrt(self.calibration.variance(features)))

    def tell(self, piece: Piece, output_tokens: int) -> None:
        """Take a reply's reported length for its size, unless hidden reasoning seems to be in the figure."""
        features = measure(piece.text, self.count, _JUDGED_EXACTLY)
        slack = 2 * math.sqrt(self.calibration.variance(features)) + 12 * piece.shape.calls + 2
        if abs(output_tokens - self.calibration.predict(features)) <= slack:
            self.readings.told[piece.key] = output_tokens
            self.version += 1

    def observe(self, pieces: Sequence[Piece], reported: int | None) -> Judgement:
        """Learn from the provider's count of a request."""
        self._features = {piece.key: (piece.text, self._measured(piece)) for piece in pieces}
        judgement = self._judge(pieces, reported) if reported else "ignored"
        if reported and judgement == "believed":
            self._share_out(pieces, reported)
        return judgement

    def observe_text(self, text: str, reported: int) -> None:
        """Learn from a request of one message that is no part of the conversation."""
        features = measure(text, self.count)._replace(messages=1, request=1)
        if _plausible(features.tokens, reported):
            self.calibration.learn(features, reported)
            self.version += 1

    def _judge(self, pieces: Sequence[Piece], reported: int) -> Judgement:
        features = {piece.key: self._measured(piece) for piece in pieces}
        ours = sum(each.tokens for each in features.values())
        hidden = sum(each.thinking + each.old_thinking + each.image for each in features.values())
        if not _plausible(ours, reported, hidden):
            return "short" if ours > 1000 and 100 < reported < ours else "ignored"
        shares = self.readings.shares
        known = sum(shares.get(piece.key, 0) for piece in pieces)
        gone = sum(shares.values()) - known
        added = sum(features[piece.key].tokens for piece in pieces if piece.key not in shares)
        # The request has grown and its count has hardly moved, even allowing for the pieces that have left.
        stalled = known > 500 and reported < known + 0.3 * added - 0.2 * gone - 30
        return "short" if stalled else "believed"

    def _share_out(self, pieces: Sequence[Piece], reported: int) -> None:
        """Give each piece a share, so that the shares add up to the count. The least certain pieces move the most."""
        shares = self.readings.shares
        old = {piece.key: shares[piece.key] for piece in pieces if piece.key in shares}
        new = {piece.key: self._described(piece) for piece in pieces if piece.key not in shares}
        known = sum(old.values())
        # Shares are right in sum, not one by one, so each piece that has left blurs the sum of the others.
        blur = noise(Features(tokens=min(sum(shares.values()) - known, known))) / 2
        added = total(new.values())
        self.calibration.learn(added, reported - known, blur)
        guesses = {key: self.calibration.predict(features) for key, features in new.items()}
        error = reported - known - sum(guesses.values())
        doubts = {key: noise(features) + 0.1 + _DOUBT_OF_TOOLS * features.tools for key, features in new.items()}
        if known:
            doubts |= {key: (blur + 0.1) * share / known for key, share in old.items()}
        all_doubt = sum(doubts.values())
        corrected = {}
        for key, share in (old | guesses).items():
            corrected[key] = max(share + error * doubts.get(key, 0) / all_doubt, 0)
        scale = reported / sum(corrected.values())
        self.readings = Readings({key: round(share * scale, 2) for key, share in corrected.items()})
        self.version += 1

    def _described(self, piece: Piece) -> Features:
        told = self.readings.told.get(piece.key)
        return self._measured(piece) if told is None else piece.shape._replace(told=told)

    def _measured(self, piece: Piece) -> Features:
        known = self._features.get(piece.key)
        if known and known[0] == piece.text:  # two drafts of a message can have the same key
            return known[1]
        text = measure(piece.text, self.count)
        if piece.shape.thinking or piece.shape.old_thinking:
            found = Features(*(each * text.tokens for each in piece.shape))
        else:
            found = total((text, piece.shape))._replace(definitions=text.tokens * piece.shape.tools)
        self._features[piece.key] = piece.text, found
        return found


def _plausible(ours: float, reported: int, hidden: float = 0) -> bool:
    """Return whether any tokenizer could give this count. `hidden` is reasoning and images, which we cannot count."""
    return 0.55 * ours <= reported <= 4 * (ours + hidden) + 1000
