"""The session's notes: a task list and findings that outlast every compaction."""

from msgspec import Struct

from ctxchat.agent.model.window import ContextWindow
from ctxchat.core import traits
from ctxchat.core.entry import Notes
from ctxchat.core.error import ChatError
from ctxchat.core.text import storable
from ctxchat.core.tool import ToolError
from ctxchat.tools.tool import PreparedCall, Tool, built_in

_SHARE_OF_LEDGER = 0.6  # The rest is left to the pins and the names of files.


class _Notes(Struct):
    text: str = ""
    append: bool = False
    erase: bool = False


def write_notes(window: ContextWindow, text: str, *, by_user: bool = False) -> None:
    size = window.meter.count(text)
    room = int(window.budget.ledger * _SHARE_OF_LEDGER)
    if size > room:
        raise ChatError(
            "usage", f"The notes would take {size:,} tokens, and have room for {room:,}. Nothing was saved."
        )
    window.session.append(Notes(text=storable(text.strip()), by_user=by_user))


def notes_tool(window: ContextWindow) -> Tool:
    async def prepare(arguments: _Notes) -> PreparedCall:
        async def run() -> str:
            if not (arguments.text.strip() or arguments.erase):  # some providers make a model fill in every argument
                return window.view.notes or "There are no notes yet."
            text = f"{window.view.notes}\n{arguments.text}" if arguments.append else arguments.text
            try:
                write_notes(window, text)
            except ChatError as error:
                raise ToolError("bad_arguments", f"{error.text} Write them again, shorter.") from None
            return "Saved."

        return PreparedCall(run)

    description = "Your tasks ([ ], [x]) and findings, kept through compactions. text replaces them; none reads them."
    return built_in(traits.NOTES, description, _Notes, prepare)
