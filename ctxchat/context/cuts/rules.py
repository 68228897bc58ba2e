"""Finds standing instructions in what the user typed, and notices when one is taken back.

Two ways, so that a weak summariser loses none: by wording, in English and Chinese, and by the summariser's quotes,
in any language, which count only if the user really typed them.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from ctxchat.core.entry import User
from ctxchat.core.words import key_words

_LONGEST = 400
_PASTE = 2000  # characters; in a longer message only the first and last paragraphs are taken as the user's own
_SEARCHED = 50_000  # characters at the start of a paste in which a summariser's quotes are looked for

_VERBS = (
    "add address answer apologi[sz]e ask assume attach avoid be begin call capitali[sz]e change check cite comment commit "
    "confirm convert create default delete deploy describe display document edit end explain express flag follow format "
    "give guess highlight import include indent install keep label leave let limit link list log make mark mention merge "
    "modify name number offer omit output overwrite point prefer prefix print provide push put quote recommend refer "
    "remind remove rename repeat reply report respond return rewrite round run say send share show sign skip sort speak "
    "spell start state stick stop store suggest summari[sz]e talk tell test touch translate treat update use validate "
    "verify warn wrap write"
).replace(" ", "|")
_LEAD = (
    r"(?:(?:and|also|but|oh|ok|okay|so|now|please|pls|plz|kindly|just|btw|by the way|remember|note|important|one more thing"
    r"|(?:can|could|would|will) you)\b[\s,:]*){0,6}"
)
_IDIOMS = (
    r"mind|worry|know|think|thought|have|had|get|got|give up|forget to have|let (?:it|that|them|anything)|"
    r"hesitate|stop|quit|be (?:afraid|a stranger|sorry|shy|so|too)|been|seen|heard|tried|here|there|good|great|nice|glad|"
    r"happy|a|an|the|so|too|feel|understand|see|care|remember|want|like|wanna|lose|underestimate|miss|\w{3,}(?<!e)ed|\w{3,}ing|"
    r"you|we|they|i|fun|up|on|in|forget|\w+(?<![su])s"
)
_ANSWERS = r"(?:answers?|repl(?:y|ies)|responses?|messages?|code|outputs?|commits?|examples?|dates?|prices?|amounts?|explanations?|summar(?:y|ies))"
_STYLES = r"(?:concise|brief|terse|succinct|short|blunt|direct|formal|informal|casual|polite|thorough|verbose|wordy|chatty|precise|critical)"
_ALWAYS = (
    r"(?:going forward|at all times|(?:every|each|any) ?time|whenever|everywhere|throughout|by default|in (?:the )?future|at a time"
    rf"|(?:until|unless) (?:i|told|asked)|(?:in|for|with|after|before|of) (?:all|every|each|any) (?:of )?(?:your |my )?(?:{_ANSWERS}|\w+ you))\b"
)
_PLEASE = r"(?:请你?|請你?|麻烦你?|你|您|另外|还有|還有|记住|記住|注意|但是?|[，,：:\s]){0,8}"
_WORK = (
    "(?:回答|回复|回覆|答复|答案|代码|代碼|输出|輸出|注释|变量|函数|命名|格式|语气|措辞|说话|解释|引用|提交|翻译|总结)"
)
_DUTY = "(?:不要|不得(?!不)|不能|不准|不许|不超过|别|必须|必須|一律|务必|務必|一定要|都要|都用|都得|请用|请先|控制在|尽量|盡量|统一|統一|保持)"
_WORDINGS = [
    # A prohibition, or a duty without an end
    rf"^{_LEAD}(?:always|never|do not|don't|dont)(?: ever)? (?!(?:{_IDIOMS})\b)[a-z]",
    rf"[,:;] (?:and |but |so )?(?:please )?(?:always|never|do not|don't)(?: ever)? (?:{_VERBS})\b",
    rf"\bplease (?:always|never) (?:{_VERBS})\b|^{_LEAD}(?:{_VERBS})\b.*\b(?:and|but) (?:always|never) (?:{_VERBS})\b",
    rf"^{_LEAD}(?:only use|use only|(?:stop|quit) (?!by\b)\w{{2,}}ing|avoid|refrain from|try not to|call me|address me|refer to .+ as|stick (?:to|with))\b",
    rf"^{_LEAD}no (?:more )?(?:emojis?|markdown|bullet|comments|apologies|tabs|jargon|preamble|code|tables|lists|headings|disclaimers)\b",
    # An order with a reach beyond this turn
    r"\b(?:from now on|from here on|from this point|henceforth|for the rest of (?:this|the|our) (?:chat|conversation|session))\b",
    rf"^{_LEAD}(?:going forward|in (?:the )?future|at all times|under no circumstances|no matter what),? (?!i\b|we\b|it\b)",
    rf"^{_LEAD}(?:by default|as a rule|in general|(?:until|unless) (?:i|told|further)[^,]*),? (?:please )?(?:{_VERBS})\b",
    rf"^{_LEAD}(?:{_VERBS})\b(?! (?:me|us) know| in touch| up\b| it up).*\b{_ALWAYS}",
    rf"^{_LEAD}(?:whenever|(?:every|each|any) ?time|when|before|after) (?:you|i ask|i say|i paste|i send|\w+ing)\b.*, (?:please )?(?:{_VERBS})\b(?! (?:me|us) know)",
    rf"^{_LEAD}(?:if|when) (?:you(?:'re| are) (?:not sure|unsure|uncertain)|you (?:don't|do not) know|in doubt|unsure)\b.*\b(?:{_VERBS})\b",
    rf"^{_LEAD}(?:make sure|be sure|ensure|remember) (?:(?:to|you|that you) (?:always|never|only)|(?:that )?(?:all|every|each))\b",
    rf"^{_LEAD}make (?:it|a) (?:a )?(?:habit|rule|point)\b",
    # A duty put as a statement or a wish
    rf"\byou (?:must|should|shall|are to|may|will) (?:always|never|not|only) (?:{_VERBS})\b",
    rf"\byou(?: must| mustn't|(?: are|'re) not allowed to| aren't allowed to) (?!be\b)(?:{_VERBS})\b",
    r"^(?!i\b|we\b)(?:\S+ ){1,5}(?:must (?:never|always|not)|should (?:never|always)) (?!forget|give up)",
    rf"^{_LEAD}(?:all|every|each) (?:your )?(?:\w+ )?\w+ (?:must|has to|have to|should|needs? to)\b",
    r"\bi(?: want| need| would like|'d like| expect) you (?:to (?:always|never|only|stop|avoid)|not to|never to)\b",
    rf"\bi(?: want| need| would like|'d like| expect) (?:you to .*\b{_ALWAYS}|(?:all|every) (?:your )?{_ANSWERS})",
    rf"\bi (?:don't|do not|never) want you (?:to (?:ever )?(?:{_VERBS})\b|\w+ing\b)|\bi(?:'d| would) (?:rather|prefer(?: it)?(?: that| if)?) you\b",
    rf"^{_LEAD}i (?:prefer|like)\b.*(?:, so (?:please )?(?:{_VERBS})\b|\b{_ANSWERS} (?:to|in|that|with)\b|\b{_STYLES} {_ANSWERS})",
    rf"^{_LEAD}(?:remember|keep in mind|bear in mind|don't forget)(?: that|:|,)? (?:i|i'm|my|we|we're|our) ",
    r"^(?:a |one |new |house |ground |standing |important ){0,4}(?:rule|constraint|requirement|convention)s?(?: \d+)?:\s*\S",
    # The manner of the replies
    rf"^{_LEAD}(?:only )?(?:answer|reply|respond|speak|talk|write)(?: to me| back)?(?: only)? (?:in|with|using|like|as if) ",
    rf"^{_LEAD}(?:keep|make|limit|end|start|begin|format|sign|prefix) (?:all |every |each )?(?:of )?(?:your |the )?{_ANSWERS}\b",
    rf"^{_LEAD}(?:(?:be|stay|keep (?:it|things)) (?:more |less |very )?{_STYLES}|limit yourself)\b",
    rf"^{_LEAD}(?:use|prefer)\b.*(?:\binstead of\b|\brather than\b|, not |\bonly\b|\bover\b|\bfor all\b)",
    # Chinese, in the same order
    rf"^{_PLEASE}(?:不要(?!紧|客气|太|担心)|不许|不准(?!确|备)|不得(?!不|了)|禁止|严禁|切勿|请勿|請勿|务必|務必|必须(?!的|啊|呀|得)|必須|一律|始终|避免"
    r"|永远(?:不|别|都?[用要])|总是[用使先]|千万[别不]|绝对?不[要能可]|别再|别用|只能?用|只使用|叫我|称呼我|稱呼我|默认|默認|统一[用使])",
    r"[，,](?:请|也|并且)?(?:永远不要|千万不要|一律|务必|禁止|切勿)",
    r"从现在(?:起|开始)|從現在(?:起|開始)|从今(?:以后|往后|天起)|(?:接下来|后面|之后|剩下|整个|本次|这次)的?(?:对话|聊天|会话)",
    rf"^{_PLEASE}(?:以后|以後|今后|今後|往后|接下来|之后|每次|每当|每[条个]|所有|凡是|无论|不管)(?!我|有|再|就|还|会|的话).*(?:请|請|都(?:[要用写加按先]|得(?!到))|不要|别(?!的|人)|必须|一律|务必|只用|先|要用)",
    rf"^{_PLEASE}(?:如果|要是|若|遇到|当).*(?:(?:不确定|不知道|不清楚|拿不准)[，,]?(?:就|请|要)(?:直接|先)?[说问告]|(?:时|时候)[，,]请)",
    r"(?:之前|以前|之后|前|后)[，,]?(?:都)?(?:必须|务必|一定要先|要先|请先)",
    r"我(?:希望|要求|需要|想让)你.{0,4}(?:始终|一直|总是|永远|每次|以后|不要|别)",
    r"^我(?:不喜欢|讨厌|不习惯|更喜欢|习惯).{1,20}[，,](?:所以)?请(?!问)",
    r"^(?:请你?|你要)?(?:记住|記住|牢记)(?!了)[，,：:]?.{3}",
    rf"{_WORK}.{{0,12}}{_DUTY}(?!的|人)",
    r"^(?:请你?|你)?(?:始终|一直|只|都)?(?:用|使用).{1,8}(?:回答|回复|交流|作答)",
]
_REVOKING = re.compile(
    r"(?<!n't )(?<!not )(?<!never )\b(?:forget|ignore|disregard|scrap|drop|cancel|lift|remove|undo)\b.*\b(?:rule|instruction|restriction|what i said|i told you)"
    r"|(?<!n't )(?<!not )(?<!never )\b(?:forget|never mind) (?:about|the|that)\b|\bi take (?:that |it )?back\b|\bchanged my mind\b"
    r"|\bno longer (?:need|have|appl|hold|want|necessary|required)|\b(?:don't|do not|no) (?:need|have) to\b.*\b(?:any ?more|any longer|now)\b"
    r"|\b(?:doesn't|does not) (?:apply|hold|matter)\b|\byou (?:can|may) (?:now|stop|go back)\b"
    r"|\byou (?:can|may)\b.*\b(?:again|now|after all|from now on)\b|\b(?:is|are|'s) (?:fine|ok|okay|allowed)\b.*\b(?:now|again|after all)\b"
    r"|取消|作废|作廢|撤销|撤銷|收回|(?<![别要])忘[掉了]|不再需要|(?:不用|不必|无需|不需要|(?<!不)可以).{0,40}了"
)
_NEGATION = re.compile(r"\b(?:never|not|no|don't|dont|stop|avoid)\b|不|别|禁止|勿")
_ABOUT_RULES = key_words(
    "always never use using please rule instruction answer reply respond stop forget now again anymore longer need fine "
    "okay allowed said actually future forward make sure keep write 不要 永远 以后 使用 可以 现在 开始 回答 回复 规则 一律 必须 始终"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=[。！？；])(?![。！？；])|\n")
_FENCE = re.compile(r"```|~~~")
_OPENING_TAG = re.compile(r"<(\w[\w-]{0,40})[^<>]{0,200}>$")
_CLOSING_TAG = re.compile(r"</(\w[\w-]{0,40})>")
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
            revoking = own and bool(found) and (bool(_REVOKING.search(plain)) or _quoted(plain, taken_back))
            if revoking and not _is_question(plain) and (gone := _revoked(found, sentence)):
                found = {rule: subject for rule, subject in found.items() if rule not in gone}
            elif (own and is_rule(sentence)) or _quoted(plain, given):
                subject = _subject(sentence)
                found = {rule: its for rule, its in found.items() if not _replaces(plain, subject, _plain(rule), its)}
                if message.id in leaving and removed.get(sentence, 0) < message.id:
                    found[sentence] = subject
    return tuple(found)


@cache
def wordings() -> re.Pattern[str]:
    """Compiling them takes a tenth of a start-up, so it waits until the screen is up."""
    return re.compile("|".join(f"(?:{wording})" for wording in _WORDINGS))


def is_rule(sentence: str) -> bool:
    # Some wordings take more than linear time in a sentence, so no long one may reach them.
    plain = _plain(sentence) if len(sentence) <= _LONGEST else ""
    return not _is_question(plain) and bool(wordings().search(plain))


def _sentences(text: str, everything: bool) -> list[tuple[str, bool]]:
    """Each with whether it is surely the user's own, and not from the middle of a paste."""
    typed = _typed(text)
    paragraphs = re.split(r"\n{2,}", typed[:_SEARCHED] + typed[_SEARCHED:][-_PASTE:])
    sentences = []
    for place, paragraph in enumerate(paragraphs):
        edge = place in (0, len(paragraphs) - 1)
        parts = _SENTENCE_END.split(paragraph) if edge or everything or len(typed) <= _PASTE else []
        found = [sentence for part in parts if (sentence := _BULLET.sub("", part.strip()))]
        for number, sentence in enumerate(found):
            outermost = (place == 0 and number < 3) or (place == len(paragraphs) - 1 and number >= len(found) - 3)
            own = len(typed) <= _PASTE or outermost or (edge and len(paragraph) <= _PASTE)
            if 3 < len(sentence) <= _LONGEST:
                sentences.append((sentence, own))
    return sentences


def _typed(text: str) -> str:
    """Without code fences, quoted lines and tagged blocks."""
    lines = [line.strip() for line in text.split("\n")]
    last_closed = {name: at for at, line in enumerate(lines) if "</" in line for name in _CLOSING_TAG.findall(line)}
    kept, closer = [], ""
    for at, line in enumerate(lines):
        if closer:
            closed = closer in line if closer.startswith("<") else line.startswith(closer)
            line, closer = "", "" if closed else closer
        elif fence := _FENCE.match(line):
            run = line[: len(line) - len(line.lstrip(fence[0]))]
            line, closer = "", "" if fence[0] in line[len(run) :] else run
        elif line.endswith(">") and (tag := _OPENING_TAG.search(line[-250:])) and last_closed.get(tag[1], 0) > at:
            line, closer = line[: -len(tag[0])], f"</{tag[1]}>"
        kept.append("" if line.startswith(">") else line)
    return "\n".join(kept).strip()


def _plain(text: str) -> str:
    return " ".join(text.lower().replace("’", "'").replace("*", "").split())


def _is_question(plain: str) -> bool:
    asks = plain.endswith(("?", "？", "吗", "吗。", "呢", "呢。"))
    return asks and not re.search(r"\b(?:can|could|would|will) you\b.*\b(?:from now on|always|never|stop)\b", plain)


def _quoted(plain: str, quotes: list[str]) -> bool:
    sentence = plain.strip(".!。！ ")
    bare = (quote.strip(".!。！ ") for quote in quotes)
    pairs = (pair for quote in bare for pair in ((quote, sentence), (sentence, quote)))
    return any(len(short.encode("utf-8", "replace")) >= 6 and short in long for short, long in pairs)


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
