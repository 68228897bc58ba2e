"""Every use of a part of Textual that is not public. Each has a test that fails when Textual moves it."""

import sys
from collections.abc import Iterable

from textual import events
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.message import Message

_START, _END = "\x1b[200~", "\x1b[201~"


class TracelessApp(App[None]):
    """After a crash Textual would print a trace with every local variable, a pasted key among them."""

    def report_crash(self, error: Exception) -> None:
        """Called in place of that, once the terminal is restored."""

    def _print_error_renderables(self) -> None:
        self._exit_renderables.clear()
        if self._exception:
            self.report_crash(self._exception)


class WholePasteParser(XTermParser):
    """Textual's own parser turns what follows an escape sequence in a paste into key presses, Enter included."""

    _pasted: list[str] | None = None
    _held = ""  # may be the beginning of a mark that the next read completes

    def feed(self, data: str) -> Iterable[Message]:
        if not data:
            yield from super().feed(data)
        data, self._held = self._held + data, ""
        while data:
            mark = _START if self._pasted is None else _END
            text, found, data = data.partition(mark)
            if not found:
                # Outside a paste, less than this could be a key, which must not wait.
                shortest = 4 if self._pasted is None else 1
                size = next((size for size in range(shortest, len(mark)) if text.endswith(mark[:size])), 0)
                text, self._held = text[: len(text) - size], mark[:size]
            if self._pasted is not None:
                self._pasted.append(text)
            elif text:
                yield from super().feed(text)
            if found and self._pasted is not None:
                yield events.Paste("".join(self._pasted))
            if found:
                self._pasted = [] if self._pasted is None else None


def keep_pastes_whole() -> None:
    """The driver makes its parser in a thread of its own, and offers no other way to choose the class."""
    if sys.platform != "win32":
        from textual.drivers import linux_driver

        vars(linux_driver)["XTermParser"] = WholePasteParser
