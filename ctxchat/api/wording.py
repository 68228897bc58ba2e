"""The words for each report, which a front end uses where it has no picture of its own."""

from collections.abc import Sequence

from ctxchat.core.describe import cache_line, takes_line
from ctxchat.core.gauge import PART_NAMES, WINDOW_SOURCES, Gauge, RequestItem, fullness
from ctxchat.core.handles import handle
from ctxchat.core.recall import Hit, Memory
from ctxchat.core.report import (
    Arrived,
    CommandsListed,
    ContextWanted,
    Copy,
    Diffed,
    Inspected,
    MemoriesListed,
    ModelWanted,
    Report,
    Searched,
    SessionsListed,
    SetupWanted,
    ShellRan,
    Stored,
    TextFound,
    ThemeWanted,
    ToolsListed,
)
from ctxchat.core.server import ServerState
from ctxchat.core.session import session_lines
from ctxchat.core.text import dollars, one_line, plural


def worded(report: Report) -> str:
    """Return a report as text, which is empty for one that has nothing to say."""
    match report:
        case Diffed():
            return f"{report.text}\n{report.summary}"
        case ShellRan(_, result, attached):
            return f"{result.text}\nThis goes with your next message." if attached else result.text
        case Searched(hits=hits):
            return "\n".join(map(_hit_line, hits)) or "Nothing found."
        case MemoriesListed(memories):
            return "\n".join(map(_memory_line, memories)) or "Nothing is remembered yet. /memory add TEXT adds a fact."
        case Inspected(gauge, items):
            return _context(gauge, items)
        case Stored(text=text) | Arrived(text=text) | Copy(text) | SetupWanted(text) | ContextWanted(text=text):
            return text
        case TextFound(entries=entries):
            return f"Found in: {', '.join(map(handle, entries)) or 'no message'}."
        case ModelWanted(current, own):
            text = f"The model is {current or 'not chosen'}."
            return f"{text} Your [models] are: {', '.join(own)}." if own else text
        case ThemeWanted():
            return "Themes colour the screen, which this run does not have."
        case SessionsListed(sessions):
            return session_lines(sessions)
        case ToolsListed(tools, servers):
            rows = [f"{each.state:<8}{each.tokens:>5}  {each.name}: {one_line(each.description, 60)}" for each in tools]
            return "\n".join([tools_summary(report), *rows, *map(server_line, servers), *rule_lines(report)])
        case CommandsListed(helps):
            return "\n".join(f"{usage}\n    {text}" for usage, text in helps.items())
    return ""


def tools_summary(listed: ToolsListed) -> str:
    if not listed.taken:
        return "This model takes no tools."
    sent = [line.tokens for line in listed.tools if line.state == "on"]
    return f"{plural(len(sent), 'definition')} in each request, {sum(sent):,} tokens."


def rule_lines(listed: ToolsListed) -> list[str]:
    kept = [f"Always allowed in this workspace: {rule}" for rule in listed.kept]
    configured = [f"Allowed by tools.allow: {rule}" for rule in listed.configured]
    return kept + configured


def server_line(server: ServerState) -> str:
    text = f"MCP server {server.name}: {server.state}"
    if server.state == "needs sign-in":
        return f"{text}. {server.reason}"
    detail = plural(len(server.tools), "tool") if server.state == "ready" else server.reason
    return f"{text}, {detail}" if detail else text


def _hit_line(hit: Hit) -> str:
    marks = []
    if hit.source:
        marks.append(f"“{one_line(hit.source.title, 40)}”")
    if hit.standing:
        marks.append(hit.standing)
    heading = f"{hit.handle} {hit.label or hit.who}"
    if marks:
        heading += f" ({', '.join(marks)})"
    return f"{heading}: {one_line(hit.shown or hit.text, 200)}"


def _memory_line(memory: Memory) -> str:
    mark = "(proposed) " if memory.proposed else ""
    return f"{memory.id}. {mark}{memory.text}  [{memory.origin}]"


def _context(gauge: Gauge, items: Sequence[RequestItem]) -> str:
    about = "~" if gauge.estimated else ""
    source = WINDOW_SOURCES[gauge.window_source]
    share = fullness(gauge.tokens, gauge.window)
    rows = [f"{about}{gauge.tokens:,} of {gauge.window:,} tokens ({share}); window from {source}"]
    rows += [f"  {PART_NAMES[part]:<20}{tokens:>9,}" for part, tokens in gauge.parts.items() if tokens]
    rows.append(f"  {'kept for the reply':<20}{gauge.reserve:>9,}")
    if gauge.cuts_first:
        rows.append(f"  first, {takes_line(gauge.cuts_first)} ({gauge.uncut:,} tokens without that)")
    if gauge.next_cut:
        rows.append(f"  at {gauge.next_cut.tokens:,}, {takes_line(gauge.next_cut.takes)}")
    if gauge.cache:
        rows.append(f"  {cache_line(gauge.cache)}")
    if gauge.next_cost:
        rows.append(f"  the next message costs about {dollars(gauge.next_cost)}")
    rows += [alert.text for alert in gauge.alerts]
    rows += ["", "The next request:"]
    for item in items:
        name = handle(item.entry) if item.entry else ""
        rows.append(f"{name:>7} {item.tokens:>7,}  {one_line(item.label, 16):<17}{one_line(item.text, 46)}")
    return "\n".join(rows)
