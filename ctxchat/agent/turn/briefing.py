"""Keeps what the model is told of its surroundings in step with the disk, without changing a request between cuts."""

from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import FrontEnd
from ctxchat.agent.surroundings.reader import SurroundingsReader
from ctxchat.core.entry import SurroundingsChange
from ctxchat.core.surroundings import Surroundings


class Briefing:
    def __init__(self, reader: SurroundingsReader, window: ContextWindow, front: FrontEnd) -> None:
        self.reader, self._window, self._front = reader, window, front
        window.describe_surroundings(reader.found)

    @property
    def current(self) -> Surroundings:
        """Those of the next request."""
        return self._window.builder.surroundings(self._window.view)

    def refresh(self) -> bool:
        """Read again, if the request begins anew anyway. Says whether the request has changed."""
        before = self.current
        self._window.describe_surroundings(self.reader.read() if self._window.view.anew else self.reader.found)
        return self.current != before

    def log(self) -> None:
        """Before a request is sent."""
        self._log(self.current)

    def renew(self) -> None:
        """At the user's word, so without waiting for a cut."""
        self._window.describe_surroundings(self.reader.found)
        if self._window.view.surroundings:
            self._log(self.reader.found)

    def tell_of_gaps(self) -> None:
        if skipped := self.current.skipped:
            way = "/trust" if self._front.on_screen else "--trust"
            self._front.tell_once(f"Skipped {', '.join(skipped)}: this folder is not trusted. {way} allows it.")
        for fault in self.reader.faults:
            self._front.tell_once(fault)

    def _log(self, surroundings: Surroundings) -> None:
        if surroundings != (self._window.view.surroundings or Surroundings()):
            self._window.session.append(SurroundingsChange(surroundings=surroundings))
