import random

import pytest

from ctxchat.core.size import Size, parse_size


@pytest.mark.parametrize(
    ("size", "spellings"),
    [
        (Size(0.8, "share"), ["80%", " 80 % ", "80 Percent", "80.0%", "80\xa0%"]),
        (Size(90_000, "tokens"), [90000, 90000.0, "90k", "90 K tokens", "90,000 tokens", "90_000", "90 000", "0.09M"]),
        (Size(1100, "tokens"), ["1.1k"]),
        (Size(40, "messages"), ["40 messages", "40msgs", "40 Message"]),
    ],
)
def test_spellings(size, spellings):
    assert {parse_size(each) for each in spellings} == {size}


@pytest.mark.parametrize("text", ["", "-5", "lots", "101%", "1,23", "1.5 messages", "5k%", "nan", True, None, "9" * 99])
def test_what_is_not_a_size_is_refused(text):
    with pytest.raises(ValueError):
        parse_size(text)


def test_a_fraction_is_pointed_to_a_share():
    with pytest.raises(ValueError, match='"80%"'):
        parse_size(0.8)


def test_tokens_of_a_budget():
    assert [parse_size(each).tokens(1000) for each in ("25%", "2k", "3 messages")] == [250, 2000, None]


def test_a_size_reads_back_from_its_own_words():
    rng = random.Random(1)
    for _ in range(1000):
        number = rng.randrange(10 ** rng.randrange(1, 10))
        size = parse_size(rng.choice([f"{rng.randrange(1001) / 10}%", number, f"{number} messages"]))
        assert parse_size(str(size)) == size


def test_any_text_is_a_size_or_a_value_error():
    rng = random.Random(2)
    pieces = [*"0159.,_ %km-e٣²", "000", "tokens", "messages"]
    for _ in range(5000):
        try:
            size = parse_size("".join(rng.choices(pieces, k=rng.randrange(7))))
        except ValueError:
            continue
        assert 0 <= size.amount <= 1 if size.unit == "share" else size.amount == int(size.amount) >= 0
