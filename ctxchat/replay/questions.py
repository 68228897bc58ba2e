"""Questions to put to a model once a conversation has been played, and how an answer is scored."""

import json
from dataclasses import dataclass
from pathlib import Path

from ctxchat.core.decode import decode
from ctxchat.core.error import ChatError
from ctxchat.core.text import storable
from ctxchat.core.words import key_words

_FORM = 'Each is an object such as {"question": "Which port?", "answer": "8443"}, in a JSON list or one a line.'


@dataclass(frozen=True, slots=True)
class Question:
    question: str
    answers: tuple[str, ...]  # any one is right

    def is_answered_by(self, reply: str) -> bool:
        """The reply has every key word of an answer. No model judges, so a paraphrase counts as wrong."""
        said = key_words(reply)
        return any(
            wanted <= said
            if (wanted := key_words(answer))
            else answer.casefold() in reply.casefold().replace(".", " ").split()
            for answer in self.answers
        )


def read_questions(path: Path) -> list[Question]:
    try:
        text = decode(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ChatError("usage", f"Cannot read {path}: {getattr(error, 'strerror', 'it is not text')}.") from None
    items, rest, decoder = list[object](), text.strip(), json.JSONDecoder()
    try:
        while rest:
            value, end = decoder.raw_decode(rest)
            items, rest = [*items, *(value if isinstance(value, list) else [value])], rest[end:].lstrip()
    except (ValueError, RecursionError):
        raise ChatError("usage", f"{path} is not JSON after question {len(items)}. {_FORM}") from None
    if not items:
        raise ChatError("usage", f"{path} holds no questions. {_FORM}")
    return [_question(item, f"{path}, question {number}") for number, item in enumerate(items, 1)]


def _question(item: object, place: str) -> Question:
    fields = {key.strip().lower(): value for key, value in item.items()} if isinstance(item, dict) else {}
    question, answer = fields.get("question"), fields.get("answer")
    answers = [str(each).strip() for each in (answer if isinstance(answer, list) else [answer]) if each is not None]
    if not isinstance(question, str) or not question.strip() or not any(answers):
        raise ChatError("usage", f"{place} lacks its question or its answer. {_FORM}")
    return Question(storable(question), tuple(filter(None, answers)))
