"""When automatic recall speaks, and what it chooses. Each rule of ctxchat/recall has a case that fails without it."""

import pytest

from ctxchat.agent.session.importing import store_conversation
from ctxchat.cli.stored import open_catalog
from ctxchat.core.entry import Assistant, Compaction, Insert, User
from ctxchat.core.event import Recalled
from ctxchat.core.session import Conversation
from tests.harness import filler, prose, reads


def talk(turns):
    """Return the texts of so many turns about nothing."""
    return [text for note in filler(turns, words=12) for text in (note, f"Noted, {note}")]


async def resume(chat, *texts, **settings):
    """Open a session in which the user and the model said these in turn, and all of it is out of view."""
    said = [(Assistant, User)[number % 2](id=number, text=text) for number, text in enumerate(texts, 1)]
    end = len(said) + 1
    cut = Compaction(id=end, strategy="window", first=1, boundary=end, count=len(said))
    catalog = open_catalog(chat.home)
    record, _ = store_conversation(catalog, Conversation("", (*said, cut)))
    catalog.database.close()
    await chat.open("-r", record.id, **{"window": 32_000} | settings)


async def brought_by(chat, message):
    """Send a message, and return what was recalled for it."""
    await chat.send(message)
    return chat.last.messages[-1]["content"].partition("[ctxchat: recalled")[2].partition("</recalled>")[0]


@pytest.mark.parametrize(
    ("said", "replied", "message"),
    [
        ("Is the station far?", "No.", "How far is the moon from Jupiter?"),
        ("Hello.", "The shorter road is closed.", "Make it shorter"),
        ("The shorter road is closed.", "Noted.", "Shorter than that, please."),
        ("Hello.", "The third argument is optional.", "Third pass please"),
        ("Hello.", "Trains leave from Berlin.", "When did the Berlin Wall fall?"),
        ("Hello.", "Steps 17 and 23 are optional.", "What is 17 times 23?"),
        ("Hello.", "The stain is on the carpet.", "How do I stain cotton?"),
        ("Thanks, sounds great.", "Good.", "Thanks, sounds great."),
    ],
)
async def test_a_message_that_needs_nothing_gets_nothing(chat, said, replied, message):
    await resume(chat, said, replied, *talk(100))
    assert not await brought_by(chat, message)


@pytest.mark.parametrize(
    ("said", "replied", "message"),
    [
        ("Hello.", "Okonkwo is the dentist.", "What is my dentist called?"),
        ("Hallo.", "Wie gut: Okonkwo ist Zahnarzt.", "Wie heißt mein Zahnarzt?"),
        ("Hello.", "Okonkwo is a dentist.", "Which dentist did you praise?"),
        ("Ingrid married Okonkwo.", "Noted.", "Who is the husband of Ingrid?"),
        ("Okonkwo wrote parse_header.", "Noted.", "Ask the author of parse_header to review the patch."),
        ("Hello.", "Okonkwo set the retry limit.", "Double the retry limit."),
        ("Hello.", "Okonkwo signed the certificate.", "What about the certificate?"),
        ("Okonkwo is the dentist.", "Noted.", "Book the dentist."),
        ("Okonkwo定了计费的方案。", "好。", "计费用的是哪个数据库？"),
    ],
)
async def test_a_message_that_needs_something_gets_it(chat, said, replied, message):
    await resume(chat, said, replied, *talk(100))
    assert "Okonkwo" in await brought_by(chat, message)


@pytest.mark.parametrize(
    ("message", "much"),
    [
        ("Which walrus did I see?", True),
        ("Walrus sightings, please.", True),
        ("Which walrus sightings were there?", True),
        ("Tusk lengths, please.", False),
        ("Tusk lengths:\n```\ntusk[i] ? length : 0\n```", False),
        ("Tusk lengths:\n    tusk[i] ? length : 0", False),
        pytest.param("Walrus sightings, please.\n" + "-" * 1500, False, id="a long paste"),
        pytest.param("-" * 1500 + "\nWhich walrus did I see?", True, id="a paste and a personal question"),
    ],
)
async def test_a_question_about_what_the_user_said_gets_more_room_than_a_match_in_a_reply(chat, message, much):
    turns = [(f"Walrus sighting {at}: {prose(90, at)}", f"Tusk length {at}: {prose(90, -at)}") for at in range(10)]
    await resume(chat, *(text for turn in turns for text in turn), *talk(300))
    await chat.send(message)
    assert (chat.of(Recalled)[-1].tokens > 1000) == much


async def test_a_subject_that_one_document_covers_at_length_comes_back(chat):
    sections = [f"Aliases are other names for a type. {prose(250, seed=number)}" for number in range(12)]
    await resume(chat, "Hello.", "\n\n".join(sections), *talk(100))
    assert "other names for a type" in await brought_by(chat, "What are aliases?")


async def test_nothing_comes_back_for_a_subject_that_the_messages_in_view_cover(chat):
    await resume(chat, "Hello.", "The retry limit is in the manual.", *talk(100))
    chat.server.script("The retry limit is five.")
    await chat.send("ok")
    assert not await brought_by(chat, "Double the retry limit.")


OLD = ["The hotel budget for Lisbon is 140 a night.", "Noted."]
ECHOES = [text for at in range(30) for text in (f"A hotel in Lisbon for night {at}? {prose(60, at)}", "Perhaps.")]


@pytest.mark.parametrize(
    "later",
    [
        [*ECHOES, "Raise the budget to 160.", "Done."],
        ["Raise the budget to 160.", "Done.", *ECHOES],
        ["Actually, make it 160.", "Done.", *ECHOES],
        [*ECHOES, "Anything?", "All of them are over budget.", "Then make it 160.", "Done."],
        ["Budget: 150.", "Done.", *ECHOES, "Budget: 160.", "Done.", *["Within budget?", "Yes."] * 3],
        ["Raise the budget to 160.", "Done.", *ECHOES, "Is the hotel budget for Lisbon per night?", "Yes."],
    ],
)
@pytest.mark.parametrize("message", ["What is my hotel budget a night for Lisbon?", "Keep to the Lisbon hotel budget."])
async def test_a_superseded_value_never_stands_alone(chat, later, message):
    await resume(chat, *OLD, *later, *talk(100), window=8192)
    found = await brought_by(chat, message)
    assert "160" in found
    assert found.find("140") < found.find("160")


async def test_a_superseded_value_of_another_session_never_stands_alone(chat):
    await resume(chat, *OLD, *talk(20), "Raise the budget to 160.", "Done.", *talk(100))
    await chat.open(recall__scope="all")
    assert "160" in await brought_by(chat, "What is my hotel budget a night for Lisbon?")


async def test_a_superseded_name_never_stands_alone(chat):
    await resume(chat, "My dentist on Harlow Street is Okonkwo.", "Noted.", *talk(20), "New dentist: Brandt.", "Noted.")
    assert "Brandt" in await brought_by(chat, "Book the Harlow Street dentist.")


async def test_a_follow_up_comes_back_with_the_message_that_named_its_subject(chat):
    long_reply = prose(1500)
    await resume(chat, "I cache prices in Redis.", long_reply, "And snapshots?", long_reply, *talk(100))
    assert "And snapshots?" in await brought_by(chat, "Where do I cache prices?")


async def test_a_short_message_comes_before_long_ones_that_have_its_words_by_chance(chat):
    rambles = [text for at in range(12) for text in (f"{prose(40, at)} Ferry. {prose(40, -at)} Ticket.", "Yes.")]
    await resume(chat, "Ferry ticket: Okonkwo.", "Noted.", *talk(20), *rambles, *talk(100), recall__budget=600)
    assert "Okonkwo" in await brought_by(chat, "Who has my ferry ticket?")


async def test_the_reply_that_answers_best_comes_back_whole(chat):
    reply = f"Pack the ferry ticket. {prose(700)} Last of all, ring Okonkwo."
    await resume(chat, "Hello.", reply, *talk(100))
    assert "Okonkwo" in await brought_by(chat, "What did you say about the ferry ticket?")


async def test_replies_keep_a_fifth_of_the_room_however_much_the_user_said(chat):
    asked = [text for at in range(80) for text in (f"Ferry, {prose(25, at)}", "Yes.")]
    answers = [text for at in range(30) for text in ("Go.", f"Ferry ticket: {prose(25, at)}")]
    await resume(chat, *asked, *talk(5), *answers, *talk(300), recall__budget=2000)
    await chat.send("Who has my ferry ticket?")
    hits = chat.of(Recalled)[-1].hits
    replies = [hit for hit in hits if hit.who == "assistant"]
    assert 0.2 < sum(len(hit.text) for hit in replies) / sum(len(hit.text) for hit in hits) < 0.5


async def test_a_weak_match_is_left_out_though_there_is_room(chat):
    await resume(
        chat, "Hello.", "A ticket to Okonkwo.", *talk(50), "Go.", "Blue night ferry ticket to Oslo.", *talk(50)
    )
    found = await brought_by(chat, "Where is my blue night ferry ticket?")
    assert "Oslo" in found and "Okonkwo" not in found


async def test_a_cut_within_a_turn_puts_back_what_the_user_said_but_not_old_replies(chat):
    await resume(chat, "My staging port is 8443.", "The staging port sits behind Okonkwo's proxy.", window=8192)
    for number in range(8):
        (chat.workspace / f"{number}.txt").write_text(prose(700, number))
    chat.server.script(*(reads(f"{number}.txt") for number in range(8)), "Done.")
    await chat.send("Check my staging port.")
    first, *again = (each.text for each in chat.logged(Insert) if each.topic == "recall")
    assert "8443" in first and "Okonkwo" in first
    assert again and all("8443" in text and "Okonkwo" not in text for text in again)
    assert chat.last.mentions("8443") and not chat.last.mentions("Okonkwo")
