"""Learns how one model's token counts follow from ours.

A count is taken to be a weighted sum of features of the text. The weights are a Gaussian belief, updated by
each count that the provider reports (a Kalman filter), so the belief also says how far it may be off.
"""

import math
import string
from collections.abc import Callable, Iterable
from operator import mul
from typing import NamedTuple

from msgspec import Struct


class Features(NamedTuple):
    tokens: float = 0  # by our tokenizer
    letters: float = 0
    capitals: float = 0
    digits: float = 0
    symbols: float = 0
    spaces: float = 0
    indents: float = 0
    newlines: float = 0
    cjk: float = 0
    other: float = 0  # bytes of any other script, and of emoji
    # Tokenizers differ most in where they split between two kinds of character.
    words: float = 0
    numbers: float = 0
    spaced_numbers: float = 0
    symbol_runs: float = 0
    symbols_before_words: float = 0
    symbols_before_newlines: float = 0
    indented_lines: float = 0
    wide_marks: float = 0  # the punctuation of CJK text
    wide_tokens: float = 0  # about how many of our tokens lie outside ASCII: rare characters cost more everywhere
    messages: float = 0
    calls: float = 0
    results: float = 0
    definitions: float = 0  # tokens of tool definitions, which providers reword
    tools: float = 0  # 1 where there are any: providers add instructions
    request: float = 0
    told: float = 0  # tokens of a reply, as the provider counted them when it wrote it
    thinking: float = 0
    old_thinking: float = 0  # of finished turns, which some providers do not count
    image: float = 0


# The weights that an unknown model starts with, and then how far each may be off, as a standard deviation.
_PRIOR = Features(
    tokens=1, messages=4, calls=8, results=4, request=3, told=1, thinking=1, old_thinking=1, image=1
)  # fmt: skip
_SPREAD = Features(
    tokens=0.1, letters=0.015, capitals=0.1, digits=0.35, symbols=0.15, spaces=0.05, indents=0.3, newlines=0.4,
    cjk=0.5, other=0.2, words=0.05, numbers=0.4, spaced_numbers=0.5, symbol_runs=0.15, symbols_before_words=0.4,
    symbols_before_newlines=0.4, indented_lines=0.5, wide_marks=0.5, wide_tokens=0.3,
    messages=3, calls=15, results=10, definitions=0.2, tools=120, request=15, told=0.02,
    thinking=0.3, old_thinking=0.6, image=0.4,
)  # fmt: skip
_DRIFT = 1e-4  # of the prior's variance, added at each update, so that a model that changes is learned again
_SLICE = 1000  # A long text is sampled in slices of so many characters.


def _byte_classes() -> bytes:
    """Return a table that turns each byte of UTF-8 into a letter for its kind, so that `bytes.count` can count it."""
    table = bytearray(b"s" * 256)  # a symbol, unless it is one of these:
    kinds: dict[str, Iterable[int]] = {
        "l": string.ascii_lowercase.encode(),
        "C": string.ascii_uppercase.encode(),
        "d": string.digits.encode(),
        " ": b" \t",
        "n": b"\n",
        ".": range(0x80, 0xC0),  # a later byte of any character outside ASCII
        "o": [*range(0xC0, 0xE3), *range(0xEE, 0x100)],  # the first byte of one in another script
        "c": range(0xE3, 0xEE),  # the first byte of one in CJK
    }
    for kind, members in kinds.items():
        for byte in members:
            table[byte] = ord(kind)
    return bytes(table)


_CLASSES = _byte_classes()
_LETTERS = bytes.maketrans(b"C", b"l")
_ALONE = {kind: (b"-" * ord(kind) + kind).ljust(256, b"-") for kind in (b"l", b"d", b"s")}


def measure(text: str, count: Callable[[str], int], exact_up_to: int = 100_000) -> Features:
    """Return the features of a text. A long one is sampled evenly, so that no paste can hold up the screen."""
    scale = 1.0
    if len(text) > exact_up_to:
        stride = len(text) // max(exact_up_to // _SLICE, 1)
        starts = range(max(stride - _SLICE, 0) // 2, len(text), stride)
        sample = "".join(text[start : start + _SLICE] for start in starts)
        scale = len(text) / len(sample)
        text = sample
    data = text.encode("utf-8", "replace")
    tokens = count(text)
    kinds = data.translate(_CLASSES)
    caseless = kinds.translate(_LETTERS)
    cjk_marks = data.count(b"\xe3\x80")
    wide_marks = cjk_marks + data.count(b"\xef\xbc")
    cjk = kinds.count(b"c") - cjk_marks
    wide_bytes = kinds.count(b"c") + kinds.count(b"o") + kinds.count(b".")
    found = Features(
        tokens=tokens,
        letters=kinds.count(b"l"),
        capitals=kinds.count(b"C"),
        digits=kinds.count(b"d"),
        symbols=kinds.count(b"s"),
        spaces=kinds.count(b" "),
        indents=kinds.count(b"  "),
        newlines=kinds.count(b"n"),
        cjk=cjk,
        other=wide_bytes - 3 * (cjk + wide_marks),
        words=_runs(caseless, b"l"),
        numbers=_runs(caseless, b"d"),
        spaced_numbers=caseless.count(b" d"),
        symbol_runs=_runs(caseless, b"s"),
        symbols_before_words=caseless.count(b"sl"),
        symbols_before_newlines=caseless.count(b"sn"),
        indented_lines=caseless.count(b"n "),
        wide_marks=wide_marks,
        wide_tokens=tokens * wide_bytes / max(len(data), 1),
    )
    return Features(*(scale * each for each in found))


def _runs(kinds: bytes, kind: bytes) -> int:
    """Count the runs of one kind of byte. With every other kind made a dash, each run begins after a dash."""
    return (b"-" + kinds.translate(_ALONE[kind])).count(b"-" + kind)


def total(features: Iterable[Features]) -> Features:
    return Features(*map(sum, zip(*features, strict=True)))


def noise(features: Features) -> float:
    """Return the variance that no weights can explain, since two tokenizers split the same words differently."""
    size = features.tokens + features.thinking + features.old_thinking + features.image
    return (0.02 * size) ** 2 + 0.25 * size + 0.25 * features.messages


class Calibration(Struct):
    weights: list[float]
    covariance: list[list[float]]

    @classmethod
    def untaught(cls) -> "Calibration":
        places = range(len(_SPREAD))
        return cls(list(_PRIOR), [[_SPREAD[i] ** 2 if i == j else 0.0 for j in places] for i in places])

    def predict(self, features: Features) -> float:
        fitted: float = sum(map(mul, self.weights, features))
        return max(fitted, 0.4 * features.tokens)

    def variance(self, features: Features) -> float:
        uncertain: float = sum(map(mul, self._gain(features), features))
        return max(uncertain, 0) + noise(features)

    def learn(self, features: Features, counted: float, blur: float = 0) -> None:
        """Move the weights towards a count that the provider gave. `blur` is the variance of that count itself."""
        gain = self._gain(features)
        surprise = counted - self.predict(features)
        variance = self.variance(features) + blur + 1
        variance *= max(abs(surprise) / (3 * math.sqrt(variance)), 1) ** 2  # one odd text must not teach much
        self.weights = [weight + each * surprise / variance for weight, each in zip(self.weights, gain, strict=True)]
        for i, row in enumerate(self.covariance):
            row[:] = [cell - gain[i] * each / variance for cell, each in zip(row, gain, strict=True)]
            if features[i]:
                row[i] += _DRIFT * _SPREAD[i] ** 2

    def _gain(self, features: Features) -> list[float]:
        return [sum(map(mul, row, features)) for row in self.covariance]
