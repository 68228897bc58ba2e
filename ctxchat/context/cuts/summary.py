"""Prepares what a summariser is given, and judges whether its answer can be used.

A summary is asked for in one of two ways: at the end of the chat's own request, which the provider has cached, or with
the messages quoted, in as many requests as they need. A bad summary would stand in for the messages from then on, so
an answer that is a refusal, a tool call, an echo or an invention is turned down.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ctxchat.context.cuts import stubs
from ctxchat.context.cuts.images import within_limits
from ctxchat.context.cuts.split import Split
from ctxchat.context.cuts.stubs import Weigh
from ctxchat.context.notes import note, quote, quote_model
from ctxchat.context.request.builder import Request, RequestBuilder
from ctxchat.context.request.messages import sent_arguments
from ctxchat.context.view import Unit, View, whole_text
from ctxchat.core.entry import Assistant, Insert, Message, Result, User, full_text
from ctxchat.core.error import ChatError
from ctxchat.core.handles import handle
from ctxchat.core.model import Completion
from ctxchat.core.text import one_line
from ctxchat.core.words import key_words

_CONTINUED = "[continued]\n"  # opens the rest of a block that did not fit one request

_MARKED = r"^[ \t#*>-]*{}\**[ \t]*[:：][ \t*]*"
_QUOTE = re.compile(_MARKED.format("RULE") + r"[\"“「]?(.*?)[\"”」]?[ \t]*$\n?", re.MULTILINE)
_TOPIC = re.compile(_MARKED.format("TOPIC") + r"(.*)$\n?", re.MULTILINE)
_NOW = re.compile(_MARKED.format("NOW") + r"((?s:.*?))(?=^#|^\*\*[^*\n]+\*\*:?$|\Z)", re.MULTILINE)  # up to a heading
_HANDLES = re.compile(r"(?<![\w./-])`?e(\d+)(?:\.\.e(\d+))?`?(?![\w/-]|\.\w)")
_REMOVED = "\0"
_AROUND_REMOVED = re.compile(
    r"""
    ^[ \t]* (?:[-*•][ ]*)? (?:\0[ ,;.]*)+ $\n?  # a line that holds nothing else
    | (?<=^[-*•]) [ ]\0[:,]  # the label of a list's item
    | [ ]*[(\[] (?:see[ ])? (?:\0[ ,;]*)+ [)\]]  # brackets that hold nothing else
    | [,;]?[ ]* (?:\bsee[ ])? \0
    """,
    re.MULTILINE | re.VERBOSE,
)
_JUDGED = 20  # A summary with fewer distinct words is not judged, since all may be headings and small words.
# These are shares of a summary's words that the conversation must have too. More also turns down free paraphrases.
_SHARED = 0.1
_RETOLD = 0.3  # This holds for an answer that has none of a summary's marks.
_HEADING = re.compile(r"^[#* ]+(?:Done|Known|Decisions|Artifacts)\b", re.MULTILINE)
_STRUCTURE = re.compile(r"^\s*(?:#|[-*•] |\*\*|\d+[.)] |[^\n.:：]{1,40}[:：])", re.MULTILINE)
_TOOL_MARKUP = re.compile(
    r"\s*(?:```\w*\s*)?(?:<[|｜]?(?:\w+:)?(?:tool[_▁]calls?|function(?:_calls?)?|invoke|python_tag)\b|\[TOOL_CALLS\]"
    r"|\[?\s*\{\s*\"(?:name|tool|tool_calls|function|type)\"\s*:)",
    re.IGNORECASE,
)
# In a refusal the model speaks of itself. A word such as "error" or "unfortunately" may as well open an account.
_REFUSAL = re.compile(
    r"[\s*_]*(?:(?:sorry|unfortunately|as an ai[\w ]*)[,.!]? (?:but )?(?=i\b))?"
    r"(?:(?:i'm|i am) (?:really |very )?(?:sorry|unable|not able|afraid)|i apologi[sz]e"
    r"|i (?:can't|cannot|can not|won't|will not|must decline|do not have|don't have)"
    r"|(?:(?:很|非常)?抱歉|对不起)[，,。！]|我(?:无法|不能)|申し訳(?:あり|ござい)ません|죄송(?:합니다|하지만)"
    r"|(?:lo siento|desculp[ea]|(?:je suis )?désolée?|es tut mir leid|mi dispiace|извините)[,.!]"
    r"|no puedo|não posso|je ne peux|ich kann [^.]{0,60}nicht)"
)
# Some proxies send their fault as the model's answer.
_SERVER_FAULT = re.compile(r"\W*error(?: \d+)?[:：]", re.IGNORECASE)


def summary_request(
    builder: RequestBuilder, view: View, split: Split, task: str, form: str, size: int
) -> Request | None:
    """Return the chat's own request with the instruction at its end, or None if that leaves no room for `size`."""
    last = view.last
    if last and isinstance(last.head, User):  # not sent yet, and the model would be tempted to answer it
        view = view.before(last.id)
    if kept := next((unit.head for unit in view.units.values() if unit.id >= split.boundary), None):
        opening = one_line(full_text(kept), 80)
        form = f"Stop before the message that begins “{opening}”. It stays in view, with all after it.\n{form}"
    request = builder.request(within_limits(builder, view), [Insert(topic="notice", text=note(task, form))], turn=True)
    needed = max(size * 3 // 2, request.call.max_tokens)
    return request if view.units and builder.reply_room(request) >= needed else None


def quote_units(units: Sequence[Unit], allowance: int, weigh: Weigh) -> list[str]:
    """Return one quoted block a message. What had shrunk to a stub comes back, as far as `allowance` tokens go."""
    shrunk = [stub.tokens for unit in units for stub, _ in unit.stubs.values() if stub.call is None]
    most_each = _fair_share(shrunk, allowance)
    return [_block(unit, message, most_each, weigh) for unit in units for message in unit.messages]


def _fair_share(sizes: Sequence[int], allowance: int) -> int:
    """Return the most that one item may take, where the small ones leave their spare room to the large."""
    share = allowance
    for served, size in enumerate(sorted(sizes)):
        share = allowance // (len(sizes) - served)
        if size > share:
            break
        allowance -= size
    return share


def _block(unit: Unit, message: Message, most_restored: int, weigh: Weigh) -> str:
    text = whole_text(message)
    stub = unit.stub(message)
    if stub and stub.tokens > most_restored:
        text = stubs.head_and_tail(text, max(most_restored, 30), weigh)
        if len(stub.text) > len(text) and unit.status(message.id) != "cleared":
            text = stub.text
    if isinstance(message, Assistant):
        for index, call in enumerate(message.calls):
            short = unit.stub(message, index)
            text += f"\n(calls {call.name} with {short.text if short else sent_arguments(call)})"
    if unit.left_by:
        who = "summary of earlier messages"
    elif isinstance(message, Result):
        who = f"result of {message.name}"
    else:
        who = type(message).__name__.lower()
    by_the_model = isinstance(message, Assistant) and not unit.left_by
    quoted = quote_model(text.strip()) if by_the_model else quote(text.strip())
    return f"[{handle(message.id)} {who}]\n{quoted}"


class Portion(NamedTuple):
    """Holds the blocks that go into one request, and those that are left for the next."""

    text: str
    rest: list[str]
    splits_a_block: bool = False  # `text` ends with its start, and `rest` begins with its end


def take(blocks: list[str], tokens: int, weigh: Weigh) -> Portion:
    """Return as many blocks as fit, joined, and the rest. A block that is too long is split."""
    taken = []
    room = tokens
    for place, block in enumerate(blocks):
        size = weigh(block) + 1
        if size <= room:
            taken.append(block)
            room -= size
        elif size > tokens // 2 and (room > tokens // 4 or not taken):
            start = stubs.head(block, room, weigh) or block[:1]
            end = _CONTINUED + block[len(start) :]
            return Portion("\n\n".join([*taken, start]), [end, *blocks[place + 1 :]], splits_a_block=True)
        else:
            return Portion("\n\n".join(taken), blocks[place:])
    return Portion("\n\n".join(taken), [])


def fill(template: str, **values: str) -> str:
    """Fill the template in one pass, so that braces in a value, or others in the template, stay text."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)


class Written(NamedTuple):
    text: str
    goal: str  # with the next steps
    topic: str
    quotes: tuple[str, ...]


def read_summary(
    completion: Completion, weigh: Weigh, source: str = "", *, shaped: bool = True, instruction: str = ""
) -> Written:
    """Read a summary, or raise ChatError if it is unusable. Headings vary by model and language, so none is needed."""
    text = re.sub(r"^\s*<summary>|</summary>\s*$", "", _TOPIC.sub("", _QUOTE.sub("", completion.text)).strip()).strip()
    marks = len(_STRUCTURE.findall(text))
    tokens = weigh(text)
    if completion.calls or _TOOL_MARKUP.match(text):
        fault = "it was a tool call"
    elif completion.finish == "filtered" or (marks < 2 and _REFUSAL.match(text.lower().replace("’", "'"))):
        fault = "the model refused"
    elif marks < 2 and _SERVER_FAULT.match(text) and not _retells(text, source):
        fault = "it was an error message"
    elif completion.finish != "done":
        fault = "it was cut off"
    elif not text:
        fault = "it was empty"
    elif _echoes(text, instruction):
        fault = "it repeated the instructions"
    elif tokens < (4 if marks or not shaped else 16):
        fault = "it was an answer, not a summary"
    elif source and _is_invented(text, source, instruction):
        fault = "it shared next to nothing with the conversation"
    else:
        record = _NOW.sub("", text, count=1).strip()
        goal = "".join(_NOW.findall(text)[:1]).strip()
        topic = "".join(_TOPIC.findall(completion.text)[:1]).strip("* ")
        quotes = tuple(_QUOTE.findall(completion.text))
        goal, topic = ("" if _is_copied(each, instruction) else each for each in (goal, topic))
        if not record:
            return Written(text, "", topic, quotes)
        return Written(record, goal, topic, quotes)
    raise ChatError("summary", f"The summary was unusable: {fault}.")


def without_invented_handles(written: Written, shown: str) -> Written:
    """Remove each handle that was nowhere in what the summariser was `shown`, since it would lead to something else."""
    known = set(re.findall(r"e(\d+)", shown))

    def checked(handles: re.Match[str]) -> str:
        return handles[0] if known.issuperset(filter(None, handles.groups())) else _REMOVED

    def cleaned(text: str) -> str:
        return _AROUND_REMOVED.sub("", _HANDLES.sub(checked, text)).strip()

    return written._replace(text=cleaned(written.text), goal=cleaned(written.goal), topic=cleaned(written.topic))


def check_on_topic(text: str, source: str, *, mid_turn: bool) -> None:
    """Raise ChatError for what may be a reply and no summary. Asked at the end of a chat, a model may just go on."""
    if _TOPIC.search(text) or _NOW.search(text) or _HEADING.search(text):
        return
    if mid_turn or not _retells(text, source):
        raise ChatError("summary", "The summary was unusable: it was an answer, not a summary.")


def _retells(text: str, source: str) -> bool:
    words = key_words(text)
    return len(words & key_words(" ".join(set(source.split())))) >= len(words) * _RETOLD


def _is_copied(field: str, instruction: str) -> bool:
    """Return whether a line of the form has come back as it was, and not filled in."""
    return f": {field}\n" in instruction


def _echoes(text: str, instruction: str) -> bool:
    """Return whether much of the text is lifted from the instruction, in runs of four words."""

    def runs(source: str) -> set[tuple[str, ...]]:
        words = re.findall(r"\w+", source.lower())
        return {tuple(words[at : at + 4]) for at in range(len(words) - 3)}

    written = runs(text)
    return len(written & runs(instruction)) > max(len(written) // 3, 3)


def _is_invented(text: str, source: str, instruction: str) -> bool:
    written = key_words(text) - key_words(instruction)
    return len(written) >= _JUDGED and len(written & key_words(" ".join(set(source.split())))) < len(written) * _SHARED
