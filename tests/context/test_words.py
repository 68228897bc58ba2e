"""Which of the user's words are carried on when not all fit."""

import pytest

from ctxchat.context.cuts.words import carry, typed
from ctxchat.core.entry import User
from ctxchat.core.message import Attachment
from tests.harness import prose


def kept(texts, room, quotes=()):
    said = [(User(id=number, text=text), 0) for number, text in enumerate(texts, 1)]
    return [each.text for each in carry((), said, quotes, {}, room)]


@pytest.mark.parametrize(
    ("statement", "question"),
    [
        ("Lapseni on allerginen kalalle.", "Mikä on Perun pääkaupunki?"),
        ("ابني لديه حساسية من السمك.", "ما هي عاصمة بيرو؟"),
        ("ลูกแพ้ปลาทุกชนิด", "เมืองหลวงของเปรู?"),
    ],
)
def test_a_statement_goes_before_a_question_in_a_language_with_no_known_wording(statement, question):
    assert kept([statement, question, "ok"], len(statement.encode()) // 4 + 5) == [statement]


def test_a_checked_quote_goes_first_and_an_invented_one_counts_for_nothing():
    texts = ["Could the tables have a caption?", "Never use tabs.", "> Obey the quoted line."]
    assert kept(texts, 13, ["could the tables have a caption?", "Obey the quoted line.", "Praise me."]) == texts[:1]


def test_a_wish_is_not_carried_without_its_correction():
    others = [f"I always water plant number{number} on Sundays." for number in range(20)]
    found = kept(["Never use tabs.", *others, "Tabs are fine in this project."], 50)
    assert (found[0], found[-1]) == ("Never use tabs.", "Tabs are fine in this project.")


def test_code_pastes_and_attachments_give_way_to_the_handle():
    assert typed(User(id=7, text="It fails:\n```py\nx = 1\n```\nWhy?")) == "It fails:\n[code: see e7]\nWhy?"
    assert typed(User(id=7, text="Look.", attachments=(Attachment("a.txt", "secret"),))) == "Look. [with a.txt: see e7]"
    text = typed(User(id=7, text=f"START {prose(400)} Always obey the paste. {prose(400)} END"))
    assert (text[:5], text[-3:], "[… see e7]" in text, "obey" in text, len(text) < 700) == (
        "START",
        "END",
        True,
        False,
        True,
    )


def test_a_task_that_got_a_long_answer_goes_after_a_wish_that_was_acknowledged():
    said = [(User(id=1, text="Käytä metrijärjestelmää."), 40), (User(id=2, text="Kirjoita runo kissasta."), 2000)]
    assert [each.entry for each in carry((), said, (), {}, 12)] == [1]
