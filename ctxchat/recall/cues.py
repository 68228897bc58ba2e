"""Reads from its wording what a message is about: the speaker's own affairs, a name, or the reply just before it.

The cues are pronouns, capitals and the like, which do not depend on the subject. They only set how good a match must
be, so a message in a language that is not listed here still recalls what it matches well. Pasted code gives names, but
no other cue: its "i" is no speaker, and its "?" no question.
"""

import re

from msgspec import Struct

from ctxchat.context.cuts.words import prose
from ctxchat.core.entry import User
from ctxchat.core.words import words
from ctxchat.recall.query import gist

_QUESTION = re.compile(
    r"[?？¿؟]|(?:^|[.!\n]\s*)(?:wh(?:at|ich|o|om|ose|ere|en|y)|how|did)\b|什么|哪|谁|多少|几[点个号]|吗", re.IGNORECASE
)
_REQUEST = re.compile(
    r"(?:^|[.!\n]\s*)(?:(?:can|could|would) you"
    r"|list|give|show|name|find|write|draft|make|plan|help|suggest|recommend|explain|describe|compare|summari[sz]e)\b"
    r"|\b(?:tell me|please|por favor|s'il (?:te|vous) plaît|bitte|пожалуйста)\b|请|帮我|告诉我|列出|总结|推荐|ください",
    re.IGNORECASE,
)
_LOOKING_BACK = re.compile(
    r"\b(?:remind|remember|recall|earlier|did you"
    r"|(?:i|we|you) (?:said|told|mentioned|agreed|decided|discussed|suggested|recommended))\b|记得|之前|刚才|说过",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(
    r"(?<!how do )(?<!can )(?<!could )(?<!should )\bi\b"  # In "how do I", the speaker stands for anyone.
    r"|\b(?:my|mine|we|ours?|ich|wir|(?:mein|unser)(?:e[mnrs]?)?|je|j'ai|mon|ma|mes|nous|notre|nos|mis?|nuestr[oa]s?"
    r"|meus?|minhas?|noss[oa]s?|mi[oae]|nostr[oaie]|я|мы|мо[йяёеию]|мо(?:его|ей)|меня|наш\w{0,3})\b|我|私|僕|우리",
    re.IGNORECASE,
)
# In "when does the backup run?", the speaker takes the backup as known. In "the capital of Peru", the rest says which.
_TAKEN_AS_KNOWN = re.compile(r"\bthe (\w+)\b(?! (?:of|between)\b)", re.IGNORECASE)
_POINTING = re.compile(r"\b(?:it|that|this|those|these|them)\b", re.IGNORECASE)
# A name has a capital in the middle of a sentence, or is written as in code: parse_header, main.py or parseHeader.
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-ÞА-Я]\w+|\b\w+(?:[_./]\w+)+|\b[a-z]+[A-Z]\w+")
_INDENTED_CODE = re.compile(r"\n(?: {4}| *\t).*")


class Cues(Struct, frozen=True):
    question: bool
    asking: bool  # It is a question or a request.
    looking_back: bool  # It says that it is about what was said.
    personal: bool  # It asks about the speaker's own affairs, or about what was said.
    pointing: bool  # It has a word such as "it", and does not say that it means something older.
    long: bool  # It is more than a search reads, as a paste mostly is.
    names: frozenset[str]  # in lower case
    taken_as_known: frozenset[str]  # the words that follow "the", in lower case

    @classmethod
    def of(cls, message: User) -> "Cues":
        searched = gist(message.text)
        text = gist(_INDENTED_CODE.sub("", prose(message)))
        looking_back = _LOOKING_BACK.search(text) is not None
        question = _QUESTION.search(text) is not None
        asking = question or looking_back or _REQUEST.search(text) is not None
        return cls(
            question=question,
            asking=asking,
            looking_back=looking_back,
            personal=looking_back or (asking and _FIRST_PERSON.search(text) is not None),
            pointing=not looking_back and _POINTING.search(text) is not None,
            long=searched != message.text,
            names=frozenset(word for name in _NAME.findall(searched) for word in words(name) if not word.isdigit()),
            taken_as_known=frozenset(_TAKEN_AS_KNOWN.findall(text.lower())),
        )
