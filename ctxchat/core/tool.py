"""What a tool's failure looks like to the model, and what a tool asks of the user."""

import json
import re
from typing import Literal

from msgspec import Struct

ToolErrorType = Literal[
    "not_found",
    "no_permission",
    "is_a_folder",
    "bad_encoding",
    "bad_arguments",
    "unknown_tool",
    "denied",
    "timed_out",
    "changed",  # the file is no longer what the model read
    "unavailable",  # a server is down
    "unknown_outcome",
    "not_run",
    "failed",
]

SILENT_SUCCESS = "[Exit status 0, no output.]"
"""This is the whole result of a command that printed nothing."""


class ToolError(Exception):
    """This becomes the call's result. The text is short, and tells the model what to do instead."""

    def __init__(self, error_type: ToolErrorType, text: str, *, retryable: bool = False) -> None:
        super().__init__(text)
        self.error_type: ToolErrorType = error_type
        self.text = text
        self.retryable = retryable

    @property
    def passing(self) -> bool:
        """Return whether the very same call may well work in a moment."""
        return self.retryable and self.error_type == "unavailable"

    @property
    def result(self) -> str:
        fields = {"success": False, "error_type": self.error_type, "error": self.text, "retryable": self.retryable}
        return json.dumps(fields, ensure_ascii=False)


class Need(Struct, frozen=True):
    """One thing that a call does, for a rule to allow: a simple command, or the use of one file or one host."""

    tool: str
    # These are the command's words, the file's name in the workspace, or the host without and with its port.
    words: tuple[str, ...] = ()
    guarded: tuple[str, ...] = ()  # those of the words for which a rule's * does not stand
    rule: str = ""  # that would allow it, to offer to the user
    # Its words do not say it all: a command is given input or runs in another folder, or a name has a private address.
    altered: bool = False


def path_need(tool: str, name: str, *, whole_folder: bool = True) -> Need:
    """Return the need for an ordinary file. At the top of the workspace, the rule on offer covers only that file."""
    folder = name.rpartition("/")[0] if whole_folder else ""
    if not re.fullmatch(r"[\w./@+-]+(?: [\w./@+-]+)*", folder or name):
        return Need(tool, (name,))
    pattern = f"{folder}/**" if folder else name
    return Need(tool, (name,), rule=f"{tool}({pattern})")


class Permission(Struct, frozen=True):
    """The question to the user whether a call may run."""

    tool: str
    title: str  # such as "Read .env, which may hold secrets"
    scope: str  # in words, what a yes for the whole session would cover; equal scopes share that yes
    detail: str = ""  # the diff, command or arguments, whole
    language: str = "text"  # of the detail
    diff_of: str = ""  # the file, where the detail is the hunks of a diff. Its name then decides the language
    beyond_allow_list: bool = False  # it would give the model more than the tool that tools.allow names
    beyond_yes: bool = False  # it is asked even where everything else runs unasked
    needs: tuple[Need, ...] = ()  # rules must allow each. Without any, only a rule that is the tool's name will do
    workspace: str = ""
    rules: tuple[str, ...] = ()  # what "always" would keep; empty if that is not on offer
    subject: str = ""  # what a scope means by "this command"; a yes is shared only where this is equal too
    ordinary_edit: bool = False  # it changes one file that needs no special care, which the mode "edits" allows
    may_change: bool = False  # it is not known to only read or run tests, so no rule covers it in the mode "plan"


class Verdict(Struct, frozen=True):
    allow: Literal["once", "session", "always", "no"]
    reason: str = ""  # of a no, for the model
