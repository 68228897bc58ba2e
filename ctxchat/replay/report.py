"""A replay's results: a table, a plot, and settings to paste."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import tomli_w

from ctxchat.config.load import flatten
from ctxchat.core.message import Json
from ctxchat.core.model import Model
from ctxchat.core.text import dollars, one_line, plural, short_count
from ctxchat.replay.compare import Trial, recommend
from ctxchat.replay.player import READS, USER_PAUSE, WRITES
from ctxchat.replay.tally import Tally
from ctxchat.replay.variants import Variant

_LEVELS = " ▁▂▃▄▅▆▇█"
_PLOT_ROWS, _PLOT_COLUMNS, _PLOTTED = 3, 56, 8


@dataclass(frozen=True, slots=True)
class Report:
    trial: Trial
    model: Model
    tallies: Sequence[Tally]
    real: bool  # a model wrote the summaries

    def text(self) -> str:
        recordings = self.trial.recordings
        requests = sum(len(each.steps) for each in recordings)
        size = f"{plural(len(recordings), 'conversation')}, {plural(requests, 'request')}"
        head = f"{size}, as {self.model.spec.id} with a window of {self.model.window:,}"
        return "\n\n".join([head, self._table(), self._legend(), self._plot(), self._advice()])

    def json(self) -> Json:
        best = recommend(self.tallies, real=self.real)
        return {
            "model": self.model.spec.id,
            "window": self.model.window,
            "conversations": len(self.trial.recordings),
            "summaries": "real" if self.real else "placeholder",
            "settings": [
                msgspec.to_builtins(each)
                | {name: getattr(each, name) for name in ("ratio", "details", "rules", "score")}
                | {"estimated": self._estimated(each)}
                for each in self.tallies
            ],
            "recommended": best and {"name": best.name, "changes": best.changes, "toml": self._toml(best)},
        }

    def _estimated(self, tally: Tally) -> bool:
        return not self.real and tally.summaries > 0

    def _table(self) -> str:
        answers = any(each.asked for each in self.tallies)
        rows = [["", "sent", "peak", "cuts", "ratio", "cost", "wait", "details", "rules", *["answers"] * answers]]
        for each in self.tallies:
            about, at_least = ("~", "≥") if self._estimated(each) else ("", "")
            rows.append(
                [
                    one_line(each.name, 48),
                    about + short_count(each.sent),
                    short_count(each.peak) + "!" * bool(each.too_big),
                    str(each.cuts),
                    f"{about}{each.ratio:.1f}×" if each.ratio else "-",
                    "-" if each.cost is None else about + dollars(each.cost),
                    f"{'~' * bool(each.summaries)}{each.wait:.0f} s",
                    _share(each.details, at_least),
                    _share(each.rules, at_least),
                    *[_share(each.score)] * answers,
                ]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        aligned = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
        return "\n".join("  ".join(row) for row in aligned)

    def _legend(self) -> str:
        lines = [
            "sent, cost: summaries included; the cache expires by the recorded times.",
            "details: of the paths, names and numbers that replies took from the past, the",
            "  share that was in the request. rules: the same for standing instructions.",
        ]
        costs = {each.name: each.cost for each in self.tallies}
        if (usual := costs.get("whole pipeline")) and (paying := costs.get("when it pays")):
            saved = f"about {dollars(usual - paying)}" if usual > paying else "nothing"
            lines.append(f'"pays" in the triggers would have saved {saved}.')
        if over := [f"{each.too_big:,} under {each.name}" for each in self.tallies if each.too_big]:
            lines.append(f"! Requests that would not fit: {', '.join(over)}.")
        if any(map(self._estimated, self.tallies)):
            lines.append("~ ≥ Summaries are empty placeholders of the right size, so these are estimates")
            lines.append("  and lower bounds. --summary-model has real ones written.")
        if any(each.summaries for each in self.tallies):
            reading = "" if self.real else f" and reads {READS:,}"
            lines.append(f"wait: if a model writes {WRITES} tokens a second{reading}, and you pause {USER_PAUSE} s.")
        return "\n".join(lines)

    def _plot(self) -> str:
        shown = self.tallies[:_PLOTTED]
        top = min(max(max(each.sizes, default=1) for each in shown), self.model.window)
        count = len(shown[0].sizes)
        lines = [f"Size of the longest conversation's {plural(count, 'request')}, from 0 to {short_count(top)} tokens"]
        width = max(len(one_line(each.name, 22)) for each in shown)
        columns = count * max(_PLOT_COLUMNS // count, 1) if count < _PLOT_COLUMNS else _PLOT_COLUMNS
        for each in shown:
            starts = [at * count // columns for at in range(columns + 1)]
            sizes = [max(each.sizes[start : max(end, start + 1)]) for start, end in pairwise(starts)]
            for row in reversed(range(_PLOT_ROWS)):
                levels = (max(round(size / top * _PLOT_ROWS * 8), 1) - row * 8 for size in sizes)
                marks = (
                    "▲" if row == _PLOT_ROWS - 1 and level > 8 else _LEVELS[min(max(level, 0), 8)] for level in levels
                )
                name = one_line(each.name, 22) if row == _PLOT_ROWS // 2 else ""
                lines.append(f"{name:<{width}} {'│' if row else '└'}{''.join(marks)}".rstrip())
        return "\n".join(lines)

    def _advice(self) -> str:
        if best := recommend(self.tallies, real=self.real):
            verdict = f"Recommended for what it keeps at its cost: {best.name}."
            return f"{verdict} For config.toml:\n\n{self._toml(best).rstrip()}"
        if any(each.cuts for each in self.tallies):
            return "No setting fits every request. Try a larger --window."
        return "Nothing was cut, so any setting will do. To see them differ, try a smaller --window, or --join."

    def _toml(self, tally: Tally) -> str:
        values = flatten(Variant(tally.name, tally.changes).over(self.trial.settings))
        base = flatten(self.trial.settings)
        usual = ("context.strategy", "context.trigger", "context.keep", "clear.trigger", "recall.auto")
        tables: dict[str, Json] = {}
        for key, value in values.items():
            if value is not None and key.count(".") == 1 and (key in usual or value != base.get(key)):
                tables.setdefault(key.partition(".")[0], {})[key.partition(".")[2]] = value
        return tomli_w.dumps(tables)


def _share(share: float | None, mark: str = "") -> str:
    return "-" if share is None else f"{mark * (share < 1)}{share:.1%}"
