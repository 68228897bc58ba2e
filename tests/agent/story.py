"""One state machine that mixes everything a user can do, and checks the promises after each step.

Every message, attachment and file has a *mark*, a word of its own. The model on the server repeats the marks that it is
shown: in its replies, its reasoning, its notes, its summaries and its briefs. So whichever copy lets a dropped message
through, its mark is in a request.
"""

import asyncio
import dataclasses
import itertools
import json
import re
import threading
from contextlib import ExitStack
from itertools import pairwise

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ctxchat.agent.chat import Chat
from ctxchat.agent.runtime import FrontEnd, Unattended
from ctxchat.api.client import Client
from ctxchat.commands.kept import items_in_use
from ctxchat.config.home import Home
from ctxchat.context.forecast import NOT_WRITTEN_YET
from ctxchat.core.branch import on_branch
from ctxchat.core.entry import (
    Cut,
    DropInserts,
    Message,
    Pin,
    Rewind,
    Shrink,
    SurroundingsChange,
    System,
    Undo,
    Unpin,
    User,
    full_text,
)
from ctxchat.core.event import Logged, Notice, Requested
from tests.harness import SUMMARY, Driver, extends, is_summary, prose
from tests.server import Fault, Reply, StrictServer
from tests.server.request import texts_of
from tests.server.strict import TRIAL

MODELS = ["anthropic/claude-sonnet-latest", "openai/mock", "anthropic/claude-sonnet-4-6", "openai/gpt-sol-latest"]
CUTS = Cut | DropInserts | Undo | Rewind | Unpin | System | SurroundingsChange
COMMANDS = [
    "/compact", "/compact keep:0", "/compact keep:3 messages", "/clear-tools keep:0", "/clear-tools keep:1", "/offload",
    "/offload history", "/undo", "/unpin 1", "/summary Edited by hand.", "/memory forget 1", "/retry", "/continue",
    "/compact all", "/pin", "/drop recalled", "/ledger edit 1 Reworded by hand.", "/summary record:now Go on.",
]  # fmt: skip
ENDINGS = [Reply(prose(5)), Reply(prose(200)), Reply("Cut", finish="length"), Reply(""), Fault(400, "no")]
PLACES = st.integers(0, 40)  # in a list of any length, around which they wrap


def marks_in(text):
    return list(dict.fromkeys(re.findall(r"walrus\d{4}", text.lower())))


def pick(items, place):
    return items[place % len(items)]


def squeezed(messages):
    return "".join(word for message in messages for text in texts_of(message) for word in text.split())


class Answers(Unattended):
    """A user who gives the same answer to whatever /drop offers."""

    agrees = False

    async def confirm(self, question):
        return self.agrees


class Story(RuleBasedStateMachine):
    def __init__(self, folder, worker, tally):
        super().__init__()
        self.stack = ExitStack()
        self.run = self.stack.enter_context(asyncio.Runner()).run
        self.server = self.stack.enter_context(StrictServer())
        (folder / "workspace").mkdir(parents=True)
        self.chat = Driver(Home.under(folder / "home"), self.server, worker, folder / "workspace")
        self.server.respond = self.respond
        self.tally = tally
        self.numbers = itertools.count()
        self.user = Answers()
        self.replies = []  # that the model has yet to give. A function is given the marks in the request
        self.said = []  # the user's messages in the open session
        self.log = []  # its entries
        self.cuts = 0
        self.shown = None  # what the panel held as the latest request went out
        self.sent = []  # each request of the chat, with the number of cuts before it and what the panel held
        self.last_cut = None  # since the latest input or request
        self.figures = []  # for each request behind a cut: that cut, and the size that was sent
        self.banned = set()  # the marks that the user has dropped, but for those in a place that /drop named
        self.spread = set()  # the marks that earlier sessions brought in
        self.checked = 0  # requests

    # The model, and what the front end hears.

    def respond(self, request):
        marks = marks_in(request.text)
        if is_summary(request):
            return "\n".join([SUMMARY, *(f"- There was {mark}." for mark in dict.fromkeys(marks[:3] + marks[-3:]))])
        if "a side question from the user" in request.text:
            return "An aside."
        if TRIAL in request.text:  # it follows a refusal, and meets the same
            return Fault(400, "no")
        self.sent.append((request, self.cuts, self.shown))
        reply = self.replies.pop(0) if self.replies else Reply("Noted.")
        if callable(reply):
            reply = reply(marks or ["nothing"])
        if isinstance(reply, Fault):
            return reply
        thought = " ".join([f"Thought {len(self.sent)}.", *marks[-2:]])
        return Reply(**vars(reply) | {"reasoning": thought, "signed": True})

    def hear(self, event):
        if isinstance(event, Logged):
            self.log.append(event.entry)
            is_a_rewording = isinstance(event.entry, Pin) and event.entry.replaces
            if isinstance(event.entry, CUTS) or is_a_rewording:
                self.cuts += 1
            if isinstance(event.entry, Cut | DropInserts):
                self.last_cut = event.entry
        if isinstance(event, Requested) and event.purpose == "chat":
            client = self.chat.client
            self.shown = client.next_call(), client.gauge().tokens, event.estimated_tokens
            if self.last_cut:
                self.figures.append((self.last_cut, event.estimated_tokens))
            self.last_cut = None

    # The user.

    def send(self, text):
        self.last_cut = None
        dropped = set(self.history.branch.dropped)
        session = self.chat.client.session_id
        heard = len(self.chat.events)
        self.run(self.chat.send(text))
        self.run(self.chat.settle())
        self.replies.clear()
        notices = "\n".join(each.text for each in self.chat.events[heard:] if isinstance(each, Notice))
        if self.chat.client.session_id == session:
            self.follow_drops(dropped)
        self.banned -= set(marks_in(self.places_named_in(notices)))
        self.check_for_dropped_text()

    def say(self, text):
        """Send a message, and check that the forecast for it is what the server gets."""
        client = self.chat.client
        self.run(client.foresee(text))
        call = client.next_call(text)
        gauge = client.gauge(text)
        first = len(self.sent)
        self.said.append(text)
        self.send(text)
        if len(self.sent) == first:
            assert gauge.tokens > gauge.budget, self.chat.errors
            return
        request, _, (_, _, size) = self.sent[first]
        summary_to_write = NOT_WRITTEN_YET.replace(" ", "") in squeezed(call.messages)
        draft_offloaded = any("too many to send whole" in alert.text for alert in gauge.alerts)
        if summary_to_write or draft_offloaded:
            self.tally["estimates"] += 1
            assert gauge.estimated
        else:
            self.tally["exact forecasts"] += 1
            assert squeezed(call.messages) == squeezed(request.messages)
            assert gauge.tokens == size

    def follow_drops(self, dropped_before):
        """Ban the marks that the newly dropped messages brought in, and allow those of the restored ones."""
        dropped = self.history.branch.dropped
        for entry_id in dropped_before - dropped:
            self.banned -= set(marks_in(repr(self.history.entry(entry_id))))
        brought_in_by = {}
        for message in reversed([each for each in self.log if isinstance(each, Message)]):
            brought_in_by |= dict.fromkeys(marks_in(full_text(message)), message.id)
        gone = {mark for mark, entry_id in brought_in_by.items() if entry_id in dropped - dropped_before}
        self.banned |= gone - self.spread

    def places_named_in(self, notices):
        handles = re.findall(r"e(\d+)", " ".join(re.findall(r"/drop (.*) takes those too", notices)))
        texts = [repr(self.history.entry(int(number))) for number in handles]
        pins = list(self.history.view.pins)
        texts += [pins[int(number) - 1] for number in re.findall(r"/unpin (\d+) removes", notices)]
        texts += [each.text for each in self.chat.client.memories() if f"/memory forget {each.id} removes" in notices]
        return "\n".join(texts)

    def check_for_dropped_text(self):
        for request in self.server.requests[self.checked :]:
            self.tally["requests"] += 1
            if self.banned:
                self.tally["requests after a drop"] += 1
            assert not self.banned.intersection(marks_in(json.dumps(request.body))), request.text
        self.checked = len(self.server.requests)

    def go_on_in_the_new_session(self):
        self.log = list(self.history.conversation().entries)
        self.said = [each.text for each in on_branch(self.log) if isinstance(each, User)]
        self.cuts += 1

    def listen(self):
        self.chat.client.subscribe(self.hear)
        self.chat.client.front.asker = self.user

    def marked(self, words):
        return f"Walrus{next(self.numbers):04} {prose(words, words)}"

    @property
    def history(self):
        return self.chat.client.history

    @property
    def messages(self):
        return [each for each in on_branch(self.log) if isinstance(each, Message)]

    # The steps of a story.

    @initialize(model=st.sampled_from(MODELS), window=st.sampled_from([4096, 2048, 8192]), slide=st.booleans())
    def begin(self, model, window, slide):
        self.window = window
        self.run(self.chat.open(model=model, window=window, context__strategy="window" if slide else "summary"))
        self.listen()
        self.say(self.marked(30))

    @rule(words=st.sampled_from([200, 3, 900, 6000]), ending=st.sampled_from(ENDINGS))
    def talk(self, words, ending):
        self.replies.append(ending)
        self.say(self.marked(words))

    @rule(words=st.sampled_from([20, 300]))
    def attach(self, words):
        self.run(self.chat.attach(f"a{next(self.numbers)}.txt", self.marked(words)))
        self.say(self.marked(10))

    @rule(place=PLACES)
    def ask(self, place):
        marks = [mark for each in self.said for mark in marks_in(each) if mark not in self.banned]
        self.replies.append(lambda shown: Reply(f"I remember {pick(shown, place)}."))
        self.say(f"What did I say about {pick(marks or ['it'], place)}?")

    @rule(
        rounds=st.lists(st.lists(st.sampled_from([300, 0, 20, 3000]), min_size=1, max_size=3), min_size=1, max_size=4)
    )
    def work(self, rounds):
        for sizes in rounds:
            names = {f"f{next(self.numbers)}": size for size in sizes}
            for name, size in names.items():
                if size:
                    (self.chat.workspace / name).write_text(self.marked(size))
            self.replies.append(Reply(calls=[("read_file", {"path": name}) for name in names], ids=["c0"] * len(names)))
        self.say(self.marked(10))

    @rule(tool=st.sampled_from(["recall", "read_stored", "read_stored of a range", "notes"]), place=PLACES)
    def let_the_model_copy(self, tool, place):
        entry_id = pick(self.messages, place).id

        def call(shown):
            arguments = {
                "recall": {"query": prose(3, place)},
                "read_stored": {"handle": f"e{entry_id}"},
                "read_stored of a range": {"handle": f"e{entry_id}..e{entry_id + 8}"},
                "notes": {"text": f"[ ] feed the heron\n[ ] greet {pick(shown, place)}"},
            }
            return Reply(calls=[(tool.split()[0], arguments[tool])])

        self.replies.append(call)
        self.say(self.marked(10))

    @rule(text=st.sampled_from(COMMANDS))
    def command(self, text):
        """A retry answers the last message that is not dropped, so dropped ones behind it go with the old branch."""
        dropped = [
            each.id for each in self.messages if isinstance(each, User) and each.id in self.history.branch.dropped
        ]
        logged = len(self.log)
        self.send(text)
        for rewind in (each for each in self.log[logged:] if isinstance(each, Rewind)):
            taken_back = [each for each in dropped if each >= rewind.to]
            del self.said[len(self.said) - len(taken_back) :]

    @rule(start=st.sampled_from(["/pin", "/memory add", "/system", "/notes"]))
    def add(self, start):
        self.send(f"{start} Fact {next(self.numbers)} holds.")

    @rule(place=PLACES)
    def pin(self, place):
        self.send(f"/pin e{pick(self.messages, place).id}")

    @rule(place=PLACES)
    def let_go(self, place):
        if items := items_in_use(self.chat.chat):
            self.send(f"/unpin e{pick(items, place).message.id}")

    @rule(words=st.sampled_from([20, 600]), pinned=st.booleans())
    def discuss(self, words, pinned):
        """A document stays through a compaction, unless there is no room for it."""
        name = f"a{next(self.numbers)}.txt"
        self.run(self.chat.attach(name, self.marked(words)))
        self.say(self.marked(10))
        if pinned:
            self.send(f"/pin e{next(each for each in reversed(self.messages) if isinstance(each, User)).id}")
        self.replies.append(Reply(prose(200)))
        self.say(f"What does {name} say of the river?")
        self.send("/compact keep:0")

    @precondition(lambda self: any(isinstance(each, Cut) for each in self.log))
    @rule(back=st.integers(1, 3))
    def take_back(self, back):
        cut = [each for each in self.log if isinstance(each, Cut)][-back:][0]
        self.send(f"/restore e{cut.stubs[0].entry}" if isinstance(cut, Shrink) else f"/undo e{cut.id}")

    @rule(command=st.sampled_from(["/drop", "/restore", "/compact"]), back=st.integers(1, 14), length=st.integers(0, 5))
    def choose(self, command, back, length):
        ids = [each.id for each in self.history.shown(None, back)][: length + 1]
        self.send(f"{command} e{ids[0]}..e{ids[-1]}")

    @rule(place=PLACES, agrees=st.sampled_from([True, False]), rewrite=st.sampled_from(["", " rewrite"]))
    def drop(self, place, agrees, rewrite):
        marked = [each for each in self.messages if marks_in(full_text(each))]
        self.user.agrees = agrees
        self.send(f"/drop e{pick(marked or self.messages, place).id}{rewrite}")
        self.user.agrees = False

    @rule(place=PLACES)
    def fork(self, place):
        """The entry may be one that a rewind took back."""
        point = pick([each for each in reversed(self.log) if isinstance(each, Message | Cut | Rewind)], place)
        first = next(each for each in self.log if isinstance(each, Message))
        self.send(f"/fork e{max(point.id, first.id)}")
        self.go_on_in_the_new_session()

    @rule(goal=st.sampled_from(["", " Paint the fence."]))
    def hand_off(self, goal):
        session = self.chat.client.session_id
        self.send(f"/handoff{goal}")
        if self.chat.client.session_id != session:
            self.spread.update(marks_in(repr(self.log)))
            self.go_on_in_the_new_session()
            self.say(self.marked(10))

    @rule(trust=st.sampled_from(["/trust", "/trust off"]))
    def instruct(self, trust):
        (self.chat.workspace / "AGENTS.md").write_text(f"Rule {next(self.numbers)} holds.")
        self.send(trust)

    @rule()
    def ask_aside(self):
        self.send("/btw What was said of the river and the stone?")

    @rule()
    def edit(self):
        last = next(each for each in reversed(self.messages) if isinstance(each, User))
        self.said[-1] = self.marked(20)
        self.send(f"/edit e{last.id} {self.said[-1]}")

    @rule(mode=st.sampled_from(["plan", "ask"]))
    def change_mode(self, mode):
        self.send(f"/mode {mode}")
        self.talk(3, ENDINGS[0])

    @rule(level=st.sampled_from(["low", "high", "default"]))
    def change_effort(self, level):
        self.send(f"/effort {level}")
        self.cuts += 1  # without an update in the history, the request starts anew

    @rule(model=st.sampled_from(MODELS))
    def switch(self, model):
        address = self.server.url if model.startswith("openai/") else self.server.origin
        if model != self.chat.client.choice.name:
            self.cuts += 1
        self.send(f"/model {model} api_base:{address} window:{self.window}")

    @rule()
    def interrupt(self):
        async def interrupted():
            before = len(self.sent)
            self.chat.inbox.submit(self.said[-1])
            await self.chat.until(lambda: len(self.sent) > before or not self.chat.inbox.busy)
            self.chat.inbox.interrupt()
            await self.chat.inbox.drain()
            await self.chat.settle()

        self.last_cut = None
        self.said.append(self.marked(20))
        self.replies.append(Reply("Half of", hold=threading.Event()))
        self.run(interrupted())
        self.replies.clear()
        self.check_for_dropped_text()

    @rule()
    def resume(self):
        self.run(self.chat.resume(model=self.chat.client.choice.name))
        self.listen()

    # The promises.

    @invariant()
    def nothing_is_lost(self):
        entries = self.history.conversation().entries
        assert list(entries) == self.log
        assert [each.text for each in on_branch(entries) if isinstance(each, User)] == self.said

    @invariant()
    def nothing_dropped_is_in_the_next_request(self):
        self.tally["steps"] += 1
        next_request = json.dumps(self.chat.client.next_call().messages)
        assert not self.banned.intersection(marks_in(next_request)), next_request

    @invariant()
    def the_last_cut_gave_the_size_that_was_then_sent(self):
        for cut, size in self.figures:
            self.tally["figures of cuts"] += 1
            assert cut.after == size, cut
        self.figures.clear()

    @invariant()
    def every_request_is_valid_and_fits(self):
        assert [request.refusal for request in self.server.refused] == []
        assert (self.server.dropped_thinking, self.server.crashes) == (0, [])

    @invariant()
    def a_request_extends_the_one_before_unless_a_cut_came_between(self):
        for (earlier, cuts_then, _), (later, cuts_now, _) in pairwise(self.sent[-8:]):
            assert cuts_now > cuts_then or extends(later, earlier)

    @invariant()
    def the_panel_held_the_request(self):
        for request, _, (call, tokens, estimate) in self.sent[-6:]:
            assert squeezed(call.messages) == "".join(request.text.split())
            assert ([tool["function"]["name"] for tool in call.tools], tokens) == (request.tools, estimate)

    @invariant()
    def a_reload_gives_the_same_request(self):
        async def reloaded():
            runtime = dataclasses.replace(self.chat.chat.runtime, front=FrontEnd())
            chat = Chat(runtime, self.history.record, writable=False)
            client = Client(chat)
            chat.begin()
            await client.ready()
            return chat.connected.window, client

        window, other = self.run(reloaded())
        own = self.chat.agent.window
        assert window.builder.request(window.view).call == own.builder.request(own.view).call
        # A summary that is prepared is in no log yet, so only the program that wrote it can plan with it.
        if self.chat.summary_stage == "none":
            client = self.chat.client
            assert (other.next_call(), other.gauge().parts) == (client.next_call(), client.gauge().parts)

    def teardown(self):
        with self.stack:
            self.run(self.chat.close())


def tell_stories(folder, worker, number, tally):
    """Run the stories of seed `number`. `tally` counts the steps, requests and forecasts that are checked."""
    folders = (folder / str(each) for each in itertools.count())
    limits = settings(
        max_examples=5,
        stateful_step_count=30,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: Story(next(folders), worker, tally)), settings=limits)
