import random
import unicodedata

import pytest

from ctxchat.core.text import dollars, one_line, plural, printable, short_count, storable


def odd_texts():
    rng = random.Random(1)
    pieces = [*"a é你😀\0\r\n\t\x07\x1b\x7f\x9b\u202e[]2Jm;\\", "\ud83d", "\ude00", "\x1b[", "\x1b]"]
    return ["".join(rng.choices(pieces, k=rng.randrange(20))) for _ in range(3000)]


def test_storable_replaces_only_what_cannot_be_stored():
    assert storable("a\0b\ud83d <|endoftext|>\x1b") == "a\ufffdb\ufffd <|endoftext|>\x1b"
    assert storable("\ud83d" + "\ude00") == "😀"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2J\x1b[31mred\x1b[0m", "red"),
        ("\x1b]0;title\x07text", "text"),
        ("\x1b]8;;http://example.com\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("a\r\nb\rc\td", "a\nb\nc\td"),
        ("\x1b]never closed\nnext", "]never closed\nnext"),
        ("[/x] 👩‍💻", "[/x] 👩‍💻"),
    ],
)
def test_printable(text, shown):
    assert printable(text) == shown


def test_any_text_can_be_stored_and_shown():
    for text in odd_texts():
        assert b"\0" not in storable(text).encode()
        assert storable(storable(text)) == storable(text)
        assert all(each in "\n\t" or unicodedata.category(each) not in ("Cc", "Cs") for each in printable(text))
        assert len(line := one_line(text, 6)) <= 6 and line.isprintable()


def test_one_line_marks_a_cut():
    assert one_line("  one\n\ntwo  ", 7) == "one two"
    assert one_line("one two three", 9) == "one two…"


def test_figures():
    counts = [short_count(each) for each in (950, 1000, 9400, 200_000, 999_999, 1_200_000, -1500)]
    assert counts == ["950", "1k", "9.4k", "200k", "1M", "1.2M", "-1.5k"]
    assert [dollars(each) for each in (0, 0.0012, 1234.5)] == ["$0.00", "$0.0012", "$1,234.50"]
    assert [plural(each, "turn") for each in (0, 1, 1200)] == ["0 turns", "1 turn", "1,200 turns"]
