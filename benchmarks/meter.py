"""The meter's estimate of each request against the count of a server whose tokenizer is not ours."""

import json
import os
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from statistics import median, quantiles
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.conversations import Conversation, load
from benchmarks.figure import Figure
from benchmarks.rig import Rig, rig
from ctxchat.core.entry import Cut, System
from ctxchat.core.event import Logged, Requested
from ctxchat.tools.tool import PreparedCall, Tool
from tests.harness import Driver, is_summary, summarise
from tests.server import counting, wire

WINDOW = 32_000
SETTLING = 3  # requests at the start of each conversation that are not scored
MEDIAN, P95 = 0.003, 0.01
# One conversation in so many. CTXCHAT_BENCH_ALL=1 takes them all, which makes about eight times the requests.
EVERY = {"tau-bench": 10, "mini-swe-agent": 3, "LoCoMo": 5, "KdConv": 15}

Sample = list[tuple[str, Conversation]]


class Error(NamedTuple):
    source: str
    share: float
    after_cut: bool


async def run() -> AsyncIterator[Figure]:
    sample = _mixed(load())
    # Chunks have no bearing on a count, and litellm's work on them would be most of the run.
    with rig() as bench, patch.object(wire, "pieces", lambda text: [text] if text else []):
        errors = await _replay(bench, sample, carried=True)
        shares = [each.share for each in errors]
        middle, high = median(shares), _p95(shares)
        yield Figure("calibration carried over: median", f"{middle:.2%}", f"≤ {MEDIAN:.1%}", middle <= MEDIAN)
        yield Figure("calibration carried over: 95th percentile", f"{high:.2%}", f"≤ {P95:.0%}", high <= P95)
        for figure in _breakdown("calibration carried over", errors):
            yield figure
        for figure in _breakdown("cold in each conversation", await _replay(bench, sample, carried=False)):
            yield figure
        with _server_tokenizer("deepseek_tokenizer.json"):
            errors = await _replay(bench, sample, carried=True)
        for figure in _breakdown("DeepSeek's tokenizer, carried over", errors):
            yield figure


def _mixed(sets: dict[str, list[Conversation]]) -> Sample:
    """The sets take turns, so that the calibration cannot settle on one kind of text from the start."""
    every = {} if os.environ.get("CTXCHAT_BENCH_ALL") else EVERY
    rows = zip_longest(*([(name, each) for each in found[:: every.get(name)]] for name, found in sets.items()))
    return [item for row in rows for item in row if item]


async def _replay(bench: Rig, sample: Sample, *, carried: bool) -> list[Error]:
    errors = []
    for group in [sample] if carried else [[item] for item in sample]:
        async with bench.user() as driver:
            for source, conversation in group:
                errors += [Error(source, *each) for each in (await _play(driver, conversation))[SETTLING:]]
    return errors


async def _play(driver: Driver, conversation: Conversation) -> list[tuple[float, bool]]:
    replies, results, counts = deque(), deque[str](), list[int]()

    def respond(request):
        if is_summary(request):
            return summarise(request)
        counts.append(request.tokens)
        return replies.popleft() if replies else None

    driver.server.keep, driver.server.respond = 1, respond
    driver.events.clear()
    agent = (await driver.open(window=WINDOW)).agent
    if conversation.system:
        agent.window.session.append(System(text=conversation.system))
    if tools := _recorded_tools(conversation, results):
        agent.offer(tools)
    estimates, cut = list[tuple[int, bool]](), False
    for turn in conversation.turns:
        if not turn.replies:
            continue
        replies += turn.replies
        results += turn.results
        await driver.send(turn.said)
        assert driver.outcome == "done" and not replies, driver.errors + driver.notices
        for event in driver.events:
            if isinstance(event, Logged) and isinstance(event.entry, Cut):
                cut = True
            elif isinstance(event, Requested) and event.purpose == "chat":
                estimates.append((event.estimated_tokens, cut))
                cut = False
        driver.events.clear()
    assert driver.server.refusals == 0, driver.server.refused[-1].refusal
    return [(abs(guess - count) / count, cut) for (guess, cut), count in zip(estimates, counts, strict=True)]


def _recorded_tools(conversation: Conversation, results: deque[str]) -> list[Tool]:
    """The recordings hold no definitions, so these are made from the calls. They give the recorded results."""

    async def result() -> str:
        return results.popleft()

    async def prepare(_: dict) -> PreparedCall:
        return PreparedCall(result)

    properties: dict[str, dict] = {}
    for name, arguments in (call for turn in conversation.turns for reply in turn.replies for call in reply.calls):
        properties.setdefault(name, {}).update(dict.fromkeys(json.loads(arguments), _STRING))
    return [
        Tool(name, name.replace("_", " ").capitalize() + ".", {"type": "object", "properties": fields}, prepare)
        for name, fields in properties.items()
    ]


_STRING = {"type": "string"}


@contextmanager
def _server_tokenizer(name: str) -> Iterator[None]:
    def forget() -> None:
        counting._tokenizer.cache_clear()
        counting.count.cache_clear()

    with patch.object(counting, "tokenizer_file", return_value=counting.tokenizer_file().with_name(name)):
        forget()
        try:
            yield
        finally:
            forget()


def _breakdown(title: str, errors: list[Error]) -> Iterator[Figure]:
    groups = {title: errors}
    for each in errors:
        groups.setdefault(f"  {each.source}", []).append(each)
    groups["  just after a cut"] = [each for each in errors if each.after_cut]
    for name, group in groups.items():
        if shares := [each.share for each in group]:
            yield Figure(name, f"median {median(shares):.2%}, 95th {_p95(shares):.2%} of {len(shares):,} requests")


def _p95(shares: list[float]) -> float:
    return quantiles(shares, n=20, method="inclusive")[-1] if len(shares) > 1 else shares[0]
