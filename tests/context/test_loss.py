import pytest

from ctxchat.context.cuts.loss import WEIGHTY, details, missing


@pytest.mark.parametrize(
    "detail",
    ["https://example.org/a?b=1", "src/app/main.py", "config.toml", "KeyError", "ENOENT", "8443", "2025-03-01",
     "3.11.7", "retry_delay", "parseHeader", "a1b2c3d"],
)  # fmt: skip
@pytest.mark.parametrize("sentence", ["It was {}, I think.", "It was {}.", "问题在{}，请看。"])
def test_a_detail_is_found_whole(detail, sentence):
    assert list(details(sentence.format(detail))) == [detail]


def test_plain_talk_has_no_details():
    assert details("We met at 9 and/or later, e.g. on the 2nd. 今天天气很好。") == {}


def test_only_what_the_summary_lacks_is_missing():
    assert list(missing([("Port 8443 is set in config.toml.", 1)], "See config.toml.")) == ["8443"]


def test_a_part_of_a_longer_number_is_not_that_number():
    assert "8443" in missing([("Port 8443.", 1)], "Port 184430.")


def test_a_detail_in_a_sentence_outweighs_those_of_a_listing():
    listing = "\n".join(f"build/out/file{number}.js" for number in range(300))
    lacking = missing([(listing, 1), ("The fault is in upload.py.", 1)], "", most=5)
    assert len(lacking) == 5
    assert [detail for detail, weight in lacking.items() if weight >= WEIGHTY] == ["upload.py"]
    assert next(iter(lacking)) == "upload.py"


@pytest.mark.parametrize("unit", ["a", "a/", "a_", "1.", "aB", "-", "\ud83d\0"])
def test_huge_and_odd_texts_give_details_of_bounded_size(unit):
    assert all(len(detail) < 1100 for detail in details(unit * 500_000))
