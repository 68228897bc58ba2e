"""Our notes to the model begin with "[ctxchat:". Nobody else's text may, so in theirs it becomes "[not ctxchat:"."""

import re

NOTE_ARGUMENT = "ctxchat_note"  # the last argument of a shortened call, which says what was left out

# A model would also take the mark for ours with invisible characters in it, or with letters of another script.
_UNSEEN = "[\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]*"
_LOOKALIKES = {"c": "cсϲｃ", "t": "tтτｔ", "x": "xхχ×ｘ", "h": "hһнηｈ", "a": "aаαａ"}
_NAME = _UNSEEN.join(f"[{_LOOKALIKES[letter]}]" for letter in "ctxchat")
_GAP = rf"(?:\s|[*_]|{_UNSEEN[:-1]}){{0,20}}"
_BRACKET = r"([\[［【⟦〔〚])"
_REST = rf"(?=(?:not )*{_GAP}{_NAME}{_GAP}[:：꞉∶])"
_MARK = re.compile(_BRACKET + _REST, re.IGNORECASE)
_QUOTED_MARK = re.compile(f"{_BRACKET}not {_REST}", re.IGNORECASE)


def note(ours: str, theirs: str = "") -> str:
    """Return a note to the model. Only our own words stand inside the brackets, and theirs are quoted below."""
    return f"[ctxchat: {ours}]\n{quote(theirs)}" if theirs else f"[ctxchat: {ours}]"


def recollection(ours: str, theirs: str) -> str:
    """Return a note on what has come back for the user's message. The tags show where that message begins."""
    return f"{note(ours)}\n<recalled>\n{fence(quote(theirs))}\n</recalled>"


def quote(text: str) -> str:
    """Return outside text as it is sent, so that nothing in it passes for a note of ours."""
    return _MARK.sub(r"\1not ", text)


def unquote(text: str) -> str:
    """Undo `quote` in what a model copies from a file into a call, since the file must get its own text back."""
    return _QUOTED_MARK.sub(r"\1", text)


def quote_model(text: str) -> str:
    """A model writes what it was shown, which is quoted already, and that must not be quoted twice."""
    return quote(unquote(text))


def quote_after_note(text: str) -> str:
    """Quote a stub, which is a note of ours followed by a preview. Only its opening mark is left as it is."""
    return text[:1] + quote(text[1:])


def quote_before_note(arguments: str) -> str:
    """Quote the arguments of a shortened call. All are the model's but the last, which is a note of ours."""
    theirs, name, ours = arguments.rpartition(f'"{NOTE_ARGUMENT}": ')
    return quote_model(theirs) + name + ours


def fence(text: str) -> str:
    """Keep quoted material from closing the tag that it is quoted in."""
    return re.sub(r"</(?=transcript|summary|quoted|recalled)", r"<\\/", text, flags=re.IGNORECASE)
