from datetime import datetime

import pytest

from ctxchat.core.entry import User
from ctxchat.recall.index import IndexedLog, index
from ctxchat.recall.passages import Posting, entry_of
from ctxchat.recall.period import period
from ctxchat.recall.postings import match, said_between
from ctxchat.recall.ranking import Scores
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.database import Database


@pytest.fixture
def database(tmp_path):
    opened = Database(tmp_path)
    yield opened
    opened.close()


def store(database, *texts, session=1):
    with database.transaction():
        for number, text in enumerate(texts, 1):
            index(database, session, User(id=number, text=text))


def best(database, query):
    scores = match(database, 1, query)
    return max(scores, key=scores.get)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("She was painting fences.", "who painted the fence"),
        ("An alias is another name.", "What are aliases?"),
        ("There are three statuses.", "which status"),
        ("Meet at the café in Malmö.", "cafe malmo"),
        ("Send your resume.", "résumé"),
        ("Send your résumé.", "re\u0301sume\u0301"),
        ("def parse_header(line):", "parseHeader"),
        ("const userName = getUserName()", "user_name"),
        ("class HttpClient:", "httpclient"),
        ("see src/net/upload.py:41", "upload.py"),
        ("测试服务器的端口是8443", "用哪个端口？"),
        ("我养了一只猫，叫年糕", "我的猫叫什么"),
        ("東京タワーに行きました", "タワー"),
        ("서울에서 만나요", "서울은 어때"),
        ("Встреча в Москве", "МОСКВЕ"),
    ],
)
def test_a_word_is_found_in_another_form(database, text, query):
    store(database, "The weather is mild.", text, "今天天气不错")
    assert list(match(database, 1, query)) == [2]


@pytest.mark.parametrize("query", ["ok", "go on", "Yes, please continue.", "thanks!", "好的，继续", "", "what is it?"])
def test_small_talk_matches_nothing(database, query):
    store(database, "ok, go on", "Yes, please continue, thanks.", "好的，继续", "what is it?")
    assert match(database, 1, query) == {}


@pytest.mark.parametrize(
    "query",
    ['"', 'port" OR "', "NEAR(port, 2)", "port AND NOT", "words:port*", "^port -x", "port\0", "port \ud83d", "_", "²½"],
)
def test_any_query_is_safe(database, query):
    store(database, "the port is 8443")
    assert list(match(database, 1, query)) == [1] * ("port" in query)


def test_a_huge_query_is_searched_by_its_ends(database):
    store(database, "the certificate expired")
    assert match(database, 1, " ".join(f"w{number}" for number in range(100_000)) + " which certificate?")


def test_a_whole_path_beats_its_scattered_parts(database):
    store(database, "open net/upload.py", "upload the py file to the net")
    assert best(database, "net/upload.py") == 1


def test_a_match_lends_more_to_near_passages_and_most_to_the_next():
    lent = Scores([Posting(1, 5, 1, frozenset([3]))]).spread({3: [1, 2, 3, 4, 5]})
    assert lent[3] > lent[4] > lent[2] > lent[1] > 0


def test_two_words_near_each_other_beat_one_word_twice():
    scores = Scores([Posting(1, 5, 3, frozenset([1, 11, 12])), Posting(1, 5, 1, frozenset([2]))])
    lent = scores.spread({1: [1, 2], 2: [1, 2], 11: [11, 12], 12: [11, 12]})
    assert lent[1] > lent[11]


def test_sessions_neither_find_nor_weigh_each_other(database):
    store(database, "a walrus", "a kettle")
    alone = match(database, 1, "walrus")
    store(database, *["walrus"] * 50, session=2)
    store(database, "a kettle", "a walrus", session=0)
    assert match(database, 1, "walrus") == alone
    assert list(match(database, 0, "walrus")) == [2]


def test_an_old_passage_is_found_by_words_that_are_all_common(database):
    store(database, "deploy the server", *["deploy it", "a server"] * 1600)
    assert best(database, "deploy server") == 1


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("what did I say on 3 March 2023?", [1]),
        ("and on March 3rd?", [2]),
        ("2024-03-20", [3]),
        ("in March", [2, 3]),
        ("3月20日我说了什么", [3]),
        ("yesterday", [4]),
        ("in January 1999", []),
        ("may I march on?", None),
        ("on 31 February, or 0000-00-00", None),
    ],
)
def test_a_date_finds_what_was_said_then(database, query, found):
    days = [(2023, 3, 3), (2024, 3, 3), (2024, 3, 20), (2024, 6, 9), (2024, 6, 10)]
    said = [User(id=at, time=datetime(*day, 12).timestamp(), text="hello") for at, day in enumerate(days, 1)]
    key = Catalog(database).add(Record("a", "")).key
    IndexedLog(database, key).append(said)
    span = period(query, said[-1].time)
    assert (span and sorted(map(entry_of, said_between(database, key, len(said), *span).places))) == found
