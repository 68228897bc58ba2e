"""Finds standing instructions in what the user typed, and notices when one is taken back.

Two ways, so that a weak summariser loses none: by wording, in English and Chinese, and by the summariser's quotes,
in any language, which count only if the user really typed them.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ctxchat.core.entry import User
from ctxchat.core.words import key_words

_LONGEST = 400
_PASTE = 2000  # characters; in a longer message only the first and last paragraphs are taken as the user's own

_VERBS = (
    "add address answer apologi[sz]e ask assume be begin call change check cite commit confirm convert create delete "
    "deploy edit end explain follow format give guess import include indent install keep label leave list log make mark "
    "mention merge modify name number output overwrite prefer prefix print push put quote recommend refer remove "
    "rename repeat reply respond return rewrite round run say send share show sign sort speak spell start state store "
    "suggest summari[sz]e talk tell test touch translate treat update use validate verify wrap write"
).replace(" ", "|")
_LEAD = r"(?:(?:and|also|but|oh|ok|okay|so|now|please|just|btw|by the way|remember|note|important|one more thing)\b[\s,:]*)*"
_IDIOMS = (
    r"mind|worry|know|think|thought|have|had|get|got|give up|forget to have|let (?:it|that|them|anything)|"
    r"hesitate|stop|quit|be (?:afraid|a stranger|sorry|shy|so|too)|been|seen|heard|tried|here|there|good|great|nice|glad|"
    r"happy|a|an|the|so|too|feel|understand|see|care|remember|want|like|wanna|lose|underestimate|miss|\w{3,}(?<!e)ed|\w{3,}ing"
)
_ANSWERS = r"(?:answers?|repl(?:y|ies)|responses?|messages?|code|outputs?|commits?|examples?|dates?|prices?|amounts?)"
_WORDINGS = [
    rf"^{_LEAD}(?:always|never)(?: ever)? (?!(?:{_IDIOMS})\b)[a-z]",
    rf"^{_LEAD}(?:do not|don't|dont)(?: ever)? (?!(?:{_IDIOMS})\b)[a-z]",
    rf"[,:;] (?:and |but |so )?(?:please )?(?:always|never|do not|don't)(?: ever)? (?:{_VERBS})\b",
    rf"\b(?:and|but|please) (?:always|never) (?:{_VERBS})\b",
    r"\b(?:from now on|from here on|henceforth|for the rest of (?:this|the|our) (?:chat|conversation|session))\b",
    rf"^{_LEAD}(?:going forward|in (?:the )?future|at all times|under no circumstances|no matter what),? (?!i\b|we\b|it\b)",
    rf"^{_LEAD}(?:{_VERBS})\b.*\b(?:going forward|at all times|every time|whenever|in (?:all|every) (?:of )?(?:your )?{_ANSWERS})",
    rf"^{_LEAD}(?:whenever|every time|each time|when|before|after) (?:you|i ask|i say|writing|answering)\b.*, (?:please )?(?:{_VERBS})\b",
    rf"\byou (?:must|should|shall|are to|may|will) (?:always|never|not|only) (?:{_VERBS})\b",
    rf"\byou (?:must|mustn't|are not allowed to|aren't allowed to) (?!be\b)(?:{_VERBS})\b",
    r"\bi (?:want|need|would like|'d like|expect) you (?:to (?:always|never|only|stop)|not to|never to)\b",
    rf"^{_LEAD}(?:make sure|be sure|remember) (?:to|you|that you) (?:always|never|only)\b",
    rf"^{_LEAD}(?:only )?(?:answer|reply|respond|speak|talk|write)(?: to me| back)?(?: only)? (?:in|with|using) ",
    rf"^{_LEAD}(?:keep|make|limit|end|start|begin|format|sign|prefix) (?:all |every |each )?(?:of )?(?:your |the )?{_ANSWERS}\b",
    rf"^{_LEAD}(?:only use|use only|stop (?:using|saying|adding|apologi)|avoid|call me|address me|refer to me|stick (?:to|with))",
    rf"^{_LEAD}(?:use|prefer)\b.*(?:\binstead of\b|\brather than\b|, not |\bonly\b|\beverywhere\b|\bthroughout\b|\bfor all\b)",
    rf"^{_LEAD}no (?:more )?(?:emojis?|markdown|bullet|comments|apologies|tabs|jargon|preamble|code|tables|lists)\b",
    rf"^{_LEAD}(?:all|every|each) (?:your )?(?:\w+ )?\w+ (?:must|has to|have to|should always)\b",
    r"^(?:a |one |new |house |ground |standing |important )*(?:rule|constraint|requirement|convention)s?(?: \d+)?:\s*\S",
    r"^(?:请你?|你|您|另外|还有|记住|注意|但是?|[，,：:\s])*"
    r"(?:不要|不许|不准|不得(?!不)|禁止|切勿|请勿|务必|必须|一律|始终|永远(?:不|别|都?[用要])|总是[用使先]|千万[别不]|绝对?不[要能可]|别再|别用|只能?用|叫我|称呼我)",
    r"从现在(?:起|开始)|从今(?:以后|往后|天起)|今后",
    r"^(?:请|你|另外|还有|记住|[，,：:\s])*(?:以后|接下来|之后|每次|所有)(?!我|有|再|就|还|会).*(?:请|都|不要|别|必须|一律|务必|只用|先|要用)",
    r"(?:回答|回复|代码|输出|注释).{0,12}(?:不要|不得|不能|必须|一律|务必|都要|都用|请用|控制在)",
    r"^(?:请你?|你)?(?:始终|一直|只|都)?(?:用|使用).{1,8}(?:回答|回复|交流|作答)",
    r"[，,](?:请|也|并且)?(?:永远不要|千万不要|一律|务必|禁止|切勿)",
]
_RULE = re.compile("|".join(f"(?:{wording})" for wording in _WORDINGS))
_REVOKING = re.compile(
    r"\b(?:forget|ignore|disregard|scrap|drop|cancel|lift|remove|undo)\b.*\b(?:rule|instruction|restriction|what i said|i told you)"
    r"|\b(?:forget|never mind) (?:about|the|that)\b|\bi take (?:that |it )?back\b|\bchanged my mind\b"
    r"|\bno longer (?:need|have|appl|hold|want|necessary|required)|\b(?:don't|do not|no) (?:need|have) to\b.*\b(?:any ?more|any longer|now)\b"
    r"|\b(?:doesn't|does not) (?:apply|hold|matter)\b|\byou (?:can|may) (?:now|stop|go back)\b"
    r"|\byou (?:can|may)\b.*\b(?:again|now|after all|from now on)\b|\b(?:is|are|'s) (?:fine|ok|okay|allowed)\b.*\b(?:now|again|after all)\b"
    r"|取消|作废|撤销|收回|忘[掉了]|不用再?.*了|不必再?.*了|不再需要|不需要.*了|可以.*了"
)
_NEGATION = re.compile(r"\b(?:never|not|no|don't|dont|stop|avoid)\b|不|别|禁止|勿")
_ABOUT_RULES = key_words(
    "always never use using please rule instruction answer reply respond stop forget now again anymore longer need fine "
    "okay allowed said actually future forward make sure keep write 不要 永远 以后 使用 可以 现在 开始 回答 回复 规则 一律 必须 始终"
)
_SENTENCE = re.compile(r".+?(?:[.!?]+(?=\s|$)|[。！？；]+|$)", re.MULTILINE)
_NOT_TYPED = re.compile(
    r"^ *(```|~~~).*?(?:^ *\1|\Z)|^ *>[^\n]*|<(\w[\w-]*)[^<>\n]*>\n.*?</\2>", re.DOTALL | re.MULTILINE
)
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)、])\s*")


@dataclass(frozen=True, slots=True)
class Quotes:
    """What a summariser says the user said."""

    rules: tuple[str, ...] = ()
    revocations: tuple[str, ...] = ()

    def __add__(self, other: "Quotes") -> "Quotes":
        return Quotes(self.rules + other.rules, self.revocations + other.revocations)


def update_rules(
    rules: Sequence[str], said: Sequence[User], leaving: Collection[int], quotes: Quotes, removed: Mapping[str, int]
) -> tuple[str, ...]:
    """Add the instructions of the messages that leave the view. Any message may take an earlier one back."""
    found = {rule: _subject(rule) for rule in rules}
    given, taken_back = list(map(_plain, quotes.rules)), list(map(_plain, quotes.revocations))
    for message in said:
        for sentence, own in _sentences(message.text, everything=bool(given)):
            plain = _plain(sentence)
            revoking = bool(_REVOKING.search(plain)) or _quoted(plain, taken_back)
            if own and revoking and not _is_question(plain) and (gone := _revoked(found, sentence)):
                found = {rule: subject for rule, subject in found.items() if rule not in gone}
            elif (own and is_rule(sentence)) or _quoted(plain, given):
                subject = _subject(sentence)
                found = {rule: its for rule, its in found.items() if not _replaces(plain, subject, _plain(rule), its)}
                if message.id in leaving and removed.get(sentence, 0) < message.id:
                    found[sentence] = subject
    return tuple(found)


def is_rule(sentence: str) -> bool:
    plain = _plain(sentence)
    return not _is_question(plain) and bool(_RULE.search(plain))


def _sentences(text: str, everything: bool) -> list[tuple[str, bool]]:
    """Each with whether it is surely the user's own, and not from the middle of a paste."""
    paragraphs = re.split(r"\n\s*\n", _NOT_TYPED.sub("", text[:50_000] + text[50_000:][-_PASTE:]).strip())
    sentences = []
    for place, paragraph in enumerate(paragraphs):
        edge = place in (0, len(paragraphs) - 1)
        found = _SENTENCE.findall(paragraph) if edge or everything or len(text) <= _PASTE else []
        for number, sentence in enumerate(found):
            outermost = (place == 0 and number < 3) or (place == len(paragraphs) - 1 and number >= len(found) - 3)
            own = len(text) <= _PASTE or outermost or (edge and len(paragraph) <= _PASTE)
            if 3 < len(sentence := _BULLET.sub("", sentence.strip())) <= _LONGEST:
                sentences.append((sentence, own))
    return sentences


def _plain(text: str) -> str:
    return " ".join(text.lower().replace("’", "'").replace("*", "").split())


def _is_question(plain: str) -> bool:
    asks = plain.endswith(("?", "？", "吗", "吗。", "呢", "呢。"))
    return asks and not re.search(r"\b(?:can|could|would|will) you\b.*\b(?:from now on|always|never)\b", plain)


def _quoted(plain: str, quotes: list[str]) -> bool:
    sentence = plain.strip(".!。！ ")
    bare = (quote.strip(".!。！ ") for quote in quotes)
    return any(
        len(short) >= 6 and short in long for quote in bare for short, long in ((quote, sentence), (sentence, quote))
    )


def _subject(sentence: str) -> set[str]:
    return key_words(sentence) - _ABOUT_RULES


def _revoked(rules: Mapping[str, set[str]], sentence: str) -> list[str]:
    """The rules that the sentence is most about, if it is about much of any."""
    words = _subject(sentence)
    shared = {
        rule: len(subject & words) / min(len(subject), len(words)) for rule, subject in rules.items() if subject & words
    }
    best = max(shared.values(), default=0)
    return [rule for rule, share in shared.items() if share == best >= 0.5]


def _replaces(new: str, new_subject: set[str], old: str, old_subject: set[str]) -> bool:
    """The same instruction again, or its opposite."""
    opposite = bool(_NEGATION.search(new)) != bool(_NEGATION.search(old))
    return new == old or (opposite and bool(new_subject) and new_subject == old_subject)
