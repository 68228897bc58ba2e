"""Makes a sound log from another program's messages, however its calls and results are ordered."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from ctxchat.core.entry import Assistant, Entry, Result, Started, System, User


@dataclass(slots=True)
class _Unit:
    message: User | Assistant
    results: dict[int, Result] = field(default_factory=dict)


class LogBuilder:
    def __init__(self) -> None:
        self._prompt: list[str] = []
        self._units: list[_Unit] = []
        self._open: defaultdict[str, list[tuple[_Unit, deque[int]]]] = defaultdict(list)  # by call id, nearest last
        self._latest: _Unit | None = None  # with calls

    def system(self, text: str) -> None:
        """A later system message stays in its place, labelled: as an entry it would replace the whole prompt."""
        if not text.strip() or text in self._prompt:
            return
        if self._units:
            self.aside("System message", text)
        else:
            self._prompt.append(text)

    def aside(self, label: str, text: str) -> None:
        """Keep text for which the log has no role."""
        self.add(User(f"[{label}]\n{text}"))

    def add(self, message: User | Assistant) -> None:
        unit = _Unit(message)
        self._units.append(unit)
        if isinstance(message, Assistant) and message.calls:
            self._latest = unit
            by_id: defaultdict[str, deque[int]] = defaultdict(deque)
            for index, call in enumerate(message.calls):
                by_id[call.id].append(index)
            for call_id, indexes in by_id.items():
                self._open[call_id].append((unit, indexes))

    def result(self, call_id: str, name: str, text: str, success: bool = True) -> None:
        """Answer the nearest open call with this id, or without an id, the latest reply's first with this name."""
        waiting = self._open[call_id or self._open_id(name)]
        if not waiting:
            self.aside(f"Result of {name or 'a tool'}, whose call is not in the conversation", text)
            return
        unit, indexes = waiting[-1]
        index = indexes.popleft()
        if not indexes:
            waiting.pop()
        unit.results[index] = Result(0, index, name, text, success)

    def entries(self) -> tuple[Entry, ...]:
        """Each result directly follows its call's reply."""
        log: list[Entry] = [System("\n\n".join(self._prompt))] if self._prompt else []
        for unit in self._units:
            log.append(unit.message)
            reply = len(log)
            calls = unit.message.calls if isinstance(unit.message, Assistant) else ()
            log += [replace(result, reply=reply, name=calls[index].name) for index, result in unit.results.items()]
            # Such a call may well have run, and the model must not be told that it did not.
            log += [Started(reply, index) for index in range(len(calls)) if index not in unit.results]
        return tuple(replace(entry, id=number) for number, entry in enumerate(log, 1))

    def _open_id(self, name: str) -> str:
        if not self._latest or not isinstance(self._latest.message, Assistant):
            return ""
        calls = enumerate(self._latest.message.calls)
        return next((call.id for n, call in calls if n not in self._latest.results and name in ("", call.name)), "")
