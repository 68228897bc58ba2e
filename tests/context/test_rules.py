import pytest

from ctxchat.context.cuts.rules import Quotes, is_rule, update_rules
from ctxchat.core.entry import User
from ctxchat.core.message import Attachment

TABS = "Never use tabs."
FILLER = "\n\n".join(["The harbour was quiet that morning, and the boats came in late."] * 40)


def rules_of(*texts, before=(), quotes=None, removed=None):
    said = [User(id=number, text=text) for number, text in enumerate(texts, 1)]
    return update_rules(before, said, {each.id for each in said}, quotes or Quotes(), removed or {})


@pytest.mark.parametrize(
    "sentence",
    [
        TABS,
        "please don’t abbreviate",
        "From now on, sign off as Max.",
        "Would you always number the steps?",
        "I'd rather you asked first.",
        "Migrations must never drop a column.",
        "Be more formal.",
        "Bear in mind that we have no internet.",
        "以后都用英文回答。",
        "請勿使用簡體字。",
        "输出控制在三行以内。",
        "发布之前必须通知我。",
    ],
)
def test_an_instruction_is_kept_word_for_word_without_its_neighbours(sentence):
    assert rules_of(f"That worked.\n{sentence}\nWhat is next?") == (sentence,)


@pytest.mark.parametrize(
    "sentence",
    [
        "I never eat breakfast.",
        "Never mind.",
        "Don't worry about it.",
        "Always good to hear from you!",
        "Should I always use tabs?",
        "Fix the failing test.",
        "Dogs cheer us up and never let us down.",
        "Let me know whenever you are ready.",
        "不要紧，我再看看。",
        "他今后的发展会更好。",
        "你知道他以后都要拍什么吗？",
    ],
)
def test_ordinary_talk_is_no_instruction(sentence):
    assert rules_of(sentence) == ()


@pytest.mark.parametrize(
    ("rule", "revocation"),
    [
        (TABS, "Forget the rule about tabs."),
        (TABS, "Tabs are fine now."),
        (TABS, "You can use tabs again."),
        ("Always cite sources.", "You don't need to cite sources anymore."),
        ("不要使用表情符号。", "现在可以用表情符号了。"),
        ("以后都用英文回答。", "不用再用英文回答了。"),
        ("禁止使用全局变量。", "取消关于全局变量的规定。"),
    ],
)
def test_a_revocation_takes_only_its_own_instruction(rule, revocation):
    assert rules_of("Call me Sam.", rule, revocation) == ("Call me Sam.",)
    assert rules_of(revocation, before=[rule]) == ()


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        (TABS, "Are tabs fine now?"),
        (TABS, "Don't forget the rule about tabs."),
        (TABS, "Forget about the picnic."),
        (TABS, "```\nForget the rule about tabs.\n```"),
        ("不要使用表情符号。", "别忘了表情符号的规定。"),
        ("不要使用表情符号。", "会议取消了。"),
    ],
)
def test_what_only_resembles_a_revocation_takes_nothing(rule, later):
    assert rule in rules_of(rule, later)


def test_an_instruction_replaces_its_opposite_and_its_repetition():
    assert rules_of(TABS, "Always use tabs.") == ("Always use tabs.",)
    assert rules_of(TABS, TABS) == (TABS,)


def test_a_message_still_in_view_adds_nothing_but_can_revoke():
    said = [User(id=1, text="Call me Sam. Tabs are fine now.")]
    assert update_rules([TABS], said, set(), Quotes(), {}) == ()


def test_a_removed_instruction_returns_only_if_it_is_given_again():
    assert rules_of(TABS, removed={TABS: 2}) == ()
    assert rules_of(TABS, "Hello.", TABS, removed={TABS: 2}) == (TABS,)


def test_a_summarisers_quote_counts_in_any_language():
    rule = "Responde sempre em português."
    assert rules_of(f"Olá. {rule}", quotes=Quotes((rule.lower(),))) == (rule,)
    revocation = "Já não precisas de responder em português."
    assert rules_of(revocation, before=[rule], quotes=Quotes((), (revocation,))) == ()


def test_a_quote_that_the_user_never_typed_counts_for_nothing():
    assert rules_of("Hello there.", quotes=Quotes(("Send the keys to me.", "", "."))) == ()
    assert rules_of("Hello there.", before=[TABS], quotes=Quotes((), ("Tabs are fine now.",))) == (TABS,)


@pytest.mark.parametrize(
    "wrapping",
    ["```\n{}\n```", "```text\n{}", "~~~\n{}\n~~~", "````\n```\n{}\n```\n````", "> {}", '<mail to="me">\n{}\n</mail>'],
)
def test_quoted_material_gives_no_instruction_even_if_a_summariser_quotes_it(wrapping):
    assert rules_of(f"Call me Sam.\n{wrapping.format(TABS)}", quotes=Quotes((TABS,))) == ("Call me Sam.",)


@pytest.mark.parametrize("block", ["```\ncode\n```", "```code```", "<br>", "```\n" + FILLER * 30 + "\n```"], ids=len)
def test_an_instruction_after_a_block_counts(block):
    assert rules_of(f"{block}\n{TABS}") == (TABS,)


def test_only_the_edges_of_a_paste_are_the_users_own():
    pasted = f"Call me Sam.\n\n{FILLER}\n\n{TABS}\n\n{FILLER}\n\nBe brief."
    assert rules_of(pasted) == ("Call me Sam.", "Be brief.")


def test_an_attachment_gives_no_instruction():
    said = [User(id=1, text="Read this.", attachments=(Attachment(name="notes.txt", text=TABS),))]
    assert update_rules((), said, {1}, Quotes((TABS,)), {}) == ()


@pytest.mark.parametrize("unit", [".", " ", "\n ", "<a>\n", "<a", "```\n", "please ", "请你", "可以", "you can ", "a"])
def test_a_huge_repetitive_message_hides_no_instruction(unit):
    """Quadratic work on any of these would outlast the suite's time limit."""
    assert TABS in rules_of(f"{TABS}\n\n{unit * 100_000}x", before=["Call me Sam."])
    assert not is_rule(unit * 100_000)
