"""The strips around the transcript and the input."""

from collections.abc import Sequence

from ctxchat.core.gauge import Alert, Limit
from ctxchat.core.text import one_line, plural
from ctxchat.tui.draw.line import Line, Span, cells, clip, spread, wrap

SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_QUEUE_SHOWN = 3


def header(title: str, folder: str, model: str, width: int, label: str = "") -> list[Line]:
    name = clip([Span(model or "no model yet", "muted", "model")], width // 2)
    if label:
        name = (Span(f" ● {label} ", "background on-warning bold"), *(() if model == label else (Span(" "), *name)))
    if folder:
        name = (*clip([Span(f"{folder}/", "accent")], width // 5), Span(" · ", "muted"), *name)
    left = clip([Span(title or "New session", "bold", "sessions")], width - cells(name) - 4)
    return [Line((*left, Span(f" {'─' * (width - cells([*left, *name]) - 2)} ", "border"), *name))]


def hints(keys: Sequence[tuple[str, ...]], width: int, note: str = "") -> list[Line]:
    """As many of the keys as fit, each with what it does and perhaps an action. A note goes at the right."""
    right = [Span(note, "warning")] if note else []
    spans: list[Span] = []
    for key, label, *action in keys:
        pair = [Span(key, "primary", *action), Span(f" {label}", "muted", *action)]
        if cells([*spans, *pair, *right]) + bool(right) <= width:
            spans += [*pair, Span("  ")]
    return [spread(spans[:-1], right, width)]


def activity(text: str, end: str, frame: int, scrolled: bool, width: int) -> list[Line]:
    """`end` stays whole."""
    right = [Span("↓ more below", "primary", "end")] if scrolled else []
    mark, whole = Span(SPINNER[frame % len(SPINNER)] + " ", "accent"), Span(end, "muted")
    left = [mark, *clip([Span(text, "muted")], width - cells([mark, whole, *right]) - 1), whole] if text else []
    return [spread(left, right, width)]


def queue(inputs: Sequence[str], width: int) -> list[Line]:
    texts = [one_line(text, width) for text in inputs[:_QUEUE_SHOWN]]
    if len(inputs) > _QUEUE_SHOWN:
        texts[-1] = f"and {len(inputs) - _QUEUE_SHOWN + 1} more"
    return [Line(clip([Span("queued › ", "muted"), Span(text)], width)) for text in texts]


def attachments(items: Sequence[tuple[str, int | None]], width: int) -> list[Line]:
    """Each file's name and tokens. One without tokens is a fault."""
    faults, items = [each for each in items if each[1] is None], [each for each in items if each[1] is not None]
    if len(items) > _QUEUE_SHOWN:
        rest = items[_QUEUE_SHOWN - 1 :]
        items = [*items[: _QUEUE_SHOWN - 1], (f"{len(rest)} more files", sum(tokens or 0 for _, tokens in rest))]
    lines: list[Line] = []
    for name, tokens in (*items, *faults[:_QUEUE_SHOWN]):
        if tokens is None:
            first, *more = wrap([Span(name, "error")], width, (Span("  "),))[:2]
            lines += [Line(first.spans, (Span("✗ ", "error bold"),)), *more]
        else:
            cost = Span(f" · ~{plural(tokens, 'token')}" if tokens else "", "muted")
            lines.append(Line((*clip([Span("+ ", "accent"), Span(name)], width - cells([cost])), cost)))
    return lines


class Banners:
    """Each level of an alert is shown until the user has gone on, or has dismissed it."""

    def __init__(self) -> None:
        self.shown: list[Alert] = []
        self._seen: dict[tuple[Limit, str], bool] = {}  # whether it was urgent then

    def update(self, alerts: Sequence[Alert]) -> None:
        in_force = set(map(_kind, alerts))
        self._mark([alert for alert in self.shown if _kind(alert) not in in_force])
        self._seen = {kind: urgent for kind, urgent in self._seen.items() if kind in in_force or kind[1] == "once"}
        self.shown = [alert for alert in alerts if alert.urgent > self._seen.get(_kind(alert), -1)]

    def go_on(self) -> None:
        self._mark([alert for alert in self.shown if alert.banner != "stays"])

    def dismiss(self) -> None:
        self._mark(self.shown)

    def reset(self) -> None:
        self.shown, self._seen = [], {}

    def _mark(self, alerts: Sequence[Alert]) -> None:
        self._seen |= {_kind(alert): alert.urgent for alert in alerts}
        self.shown = [alert for alert in self.shown if alert not in alerts]

    def draw(self, width: int) -> list[Line]:
        lines = []
        for alert in self.shown[:2]:
            grave = alert.urgent and (alert.limit != "context_tokens" or alert.banner == "stays")
            fill, mark = "background on-error bold" if grave else "warning on-surface", "▲▲" if alert.urgent else "▲"
            for number, line in enumerate(wrap([Span(alert.text)], width - len(mark) - 6)[:3]):
                lead = Span(f" {' ' * len(mark) if number else mark} ")
                lines.append(spread([lead, *line.spans], [] if number else [Span(" × ", "", "dismiss")], width, fill))
        return lines


def _kind(alert: Alert) -> tuple[Limit, str]:
    return alert.limit, alert.banner
