"""The entries of a session's log: messages, and every decision about them.

These types are the stored format. A field may be added with a default. Any other change needs a migration.
"""

from collections.abc import Sequence
from typing import Literal, TypeGuard, get_args

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.core.copies import Ledger, Said, Sources, Stretch, Summary
from ctxchat.core.message import Attachment, Finish, Image, Signed, ToolCall
from ctxchat.core.model import Charge, Prices, Purpose, Usage
from ctxchat.core.pricing import PriceSource
from ctxchat.core.recall import Hit
from ctxchat.core.surroundings import Surroundings


class _Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind", tag=str.lower):
    id: int = 0  # counts from 1 in each session
    time: float = 0.0


class System(_Entry, frozen=True):
    """Sets the system prompt from here on."""

    text: str
    surroundings: Surroundings | None = None  # those that the session began in
    by_user: bool = False  # it was set with /system


class SurroundingsChange(_Entry, frozen=True):
    """Sets what the model is told of its surroundings from here on."""

    surroundings: Surroundings
    update: str = ""  # what changed, sent in this place. Without it, the start of the request is written anew


class User(_Entry, frozen=True):
    text: str
    attachments: tuple[Attachment, ...] = ()
    images: tuple[Image, ...] = ()

    @property
    def whole(self) -> str:
        """Return the text with its attachments, as the model gets it."""
        quoted = [f'<attachment name="{each.name}">\n{each.text}\n</attachment>' for each in self.attachments]
        return "\n\n".join([*quoted, self.text] if self.text else quoted)


class Assistant(_Entry, frozen=True):
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    signed: Signed | None = None
    model: str = ""
    finish: Finish = "done"
    request_checksum: int = 0  # of the request that `signed` answered
    phase: str = ""  # OpenAI's label for the text, which goes back with it even where the reasoning does not
    effort: str | None = None  # that it was written with, where a change is sent as an update; empty is the default
    program: str = ""  # the coding agent in which its calls were made, if they were imported
    recorded_calls: tuple[ToolCall, ...] = ()  # as that program had them, where `calls` are rewritten for our tools


class Started(_Entry, frozen=True):
    """A call is about to run, so a missing result means that its outcome is unknown."""

    reply: int
    index: int


class JobStarted(_Entry, frozen=True):
    """The model knows of a background job by this number, which the session therefore never uses again."""

    job: int
    key: str  # names the very process, since each launch numbers its own jobs
    sources: Sources = ()  # the reply that started it, perhaps in another session


class Diff(Struct, frozen=True, array_like=True):
    """Shows the user a change to a file."""

    text: str  # perhaps only its start
    added: int
    removed: int


class FileAccess(Struct, frozen=True, omit_defaults=True):
    """Names the file that a call read or changed."""

    path: str  # as the model wrote it
    changed: bool = False
    lines: tuple[int, int] | None = None  # the first and the last, where only a part of the file was read


class WebPage(Struct, frozen=True):
    """Names a page that a call fetched or found, for the user to open."""

    url: str
    title: str


class JobState(Struct, frozen=True, array_like=True):
    """Holds what a result says of a background job."""

    job: int
    running: bool


class CallFailure(Struct, frozen=True):
    """Says why a call failed."""

    kind: str  # a ToolErrorType
    sentence: str


class Result(_Entry, frozen=True):
    """Answers call number `index` of the assistant entry `reply`. Call ids repeat, so they cannot pair the two."""

    reply: int
    index: int
    name: str
    text: str
    success: bool = True
    images: tuple[Image, ...] = ()  # which the text names
    diff: Diff | None = None
    seconds: float = 0.0  # that it ran for, from one second up
    sources: Sources = ()  # the stored messages that it quotes
    file: FileAccess | None = None  # only where the call succeeded
    command: str = ""  # the shell command that the call gave
    exit_status: int | None = None  # only where the command ran to its end
    characters: tuple[int, int] | None = None  # where a page of a stored text starts and ends
    pages: tuple[WebPage, ...] = ()
    failure: CallFailure | None = None  # an imported result may have failed without one
    job: JobState | None = None

    @property
    def why_failed(self) -> CallFailure:
        return self.failure or CallFailure("failed", self.text)


class FileChange(_Entry, frozen=True):
    """Logged just before a file tool or a revert writes. If that fails, its opposite follows."""

    workspace: str
    path: str
    before: bytes | None  # compressed; None where there is no file
    after: bytes | None
    folders: int = 0  # how many above it have to be made
    reverting: bool = False


class Revert(_Entry, frozen=True):
    """Tells the model that the user has had these files put back. Their changes come just before it."""

    paths: tuple[str, ...]
    first: int  # the id of the first of those
    to: int  # all files are as they were before this entry
    again: bool = False  # it takes back a revert


class Bill(Struct, frozen=True):
    cost: float  # of writing the summary
    saving: float  # on each later turn
    payback: int | None  # turns until the savings cover the summary and the lost cache; None if never


class _Cut(_Entry, frozen=True, kw_only=True):
    before: int = 0  # tokens in the next request, inserts included
    after: int = 0
    automatic: bool = False


class Kept(Struct, frozen=True, omit_defaults=True):
    """A unit that a compaction leaves in view because it is in use. It names all that a view must read to show it."""

    entry: int
    last: int  # the id of its last message
    idle: float = 0  # the turns before the compaction's boundary since it was last used
    shrunk_by: tuple[int, ...] = ()  # the cuts that put stubs in it


class Compaction(_Cut, frozen=True):
    """Takes messages out of the view, and says what the model gets in their place.

    Usually these are all the messages before `boundary`, except the input that is being answered and the units that are
    in use. The entry then holds or names everything that is kept of the whole past, so a view never has to read the
    rest. With `entries`, it takes only those messages, and its summary stands where they stood.
    """

    strategy: Literal["summary", "window", "provider", "offload"]
    first: int  # where the compaction before it ended
    boundary: int
    count: int  # of the messages that it takes
    said: int = 0  # the tokens of all messages before `boundary`, or of those in `entries`, when they were whole
    entries: tuple[int, ...] = ()
    kept_input: int | None = None
    kept: tuple[Kept, ...] = ()
    previous: int | None = None  # the compaction that this one builds on
    summary: Summary = Summary()  # a slide keeps the summary that was there before
    without: tuple[int, ...] = ()  # the messages that were dropped at the time, of which it holds nothing
    ledger: Ledger = Ledger()
    outline: tuple[Stretch, ...] = ()  # the handles, dates and topics of what is hidden
    words: tuple[Said, ...] = ()  # oldest first
    words_room: int = 0  # how many tokens of them are sent
    focus: str = ""
    missing: tuple[str, ...] = ()  # exact details that the messages had and the request no longer has
    bill: Bill | None = None

    @property
    def in_place(self) -> bool:
        """Return whether it summarises a stretch that the user chose, and leaves the messages before that in view."""
        return bool(self.entries)

    @property
    def is_brief(self) -> bool:
        """Return whether it hides nothing, and its summary is what another session handed on."""
        return not self.count and self.previous is None


class Stub(Struct, frozen=True, omit_defaults=True):
    """Stands in for an entry's text, for the arguments of its call number `call`, or for one of its images."""

    entry: int
    text: str
    tokens: int  # the size of what it replaces
    call: int | None = None
    label: str = ""  # names what it replaces, for the user
    image: int | None = None  # which of the entry's images it replaces, from 0


Action = Literal["clear", "offload", "shorten", "clear_images"]


class Shrink(_Cut, frozen=True):
    """Replaces results, long messages, images or the arguments of calls with stubs. The messages stay in place."""

    action: Action
    stubs: tuple[Stub, ...]


class Item(Struct, frozen=True, array_like=True):
    """Names a message for the user."""

    entry: int
    label: str


class Drop(_Cut, frozen=True):
    """Takes whole units out of the view, and out of all that a model is given later."""

    entries: tuple[int, ...]
    items: tuple[Item, ...] = ()  # the first few of them
    ran: tuple[Item, ...] = ()  # the replies whose calls changed something, each with the names of those tools
    echoes: tuple[int, ...] = ()  # checksums of the lines in summaries and notes that repeat what is dropped


class Restore(_Cut, frozen=True):
    """Gives the model these messages whole again, whether they were shrunk, hidden or dropped."""

    entries: tuple[int, ...]
    messages: tuple[User | Assistant | Result, ...] = ()  # copies of those that were out of view, in whole units
    items: tuple[Item, ...] = ()  # the first few of them
    pauses_cuts: bool = False  # automatic cuts wait until the window is full, or they would undo this at once


class Rewrite(_Cut, frozen=True):
    """Gives the compaction `cut` another summary: the user's own wording, or one without what was dropped."""

    cut: int
    summary: Summary
    without: tuple[int, ...] = ()  # the messages that were dropped at the time, of which it holds nothing
    by_user: bool = False


class Undo(_Entry, frozen=True):
    """Takes back an edit, which from here on counts as if it had never been made."""

    edit: int
    pauses_cuts: bool = False  # automatic cuts wait until the window is full, or they would redo that edit at once
    echoes: tuple[int, ...] = ()  # as in a `Drop`, where the edit had restored something that is now dropped again
    keeps_inserts: bool = False  # the edit had only dropped recalled passages, which return to their places


class Rewind(_Entry, frozen=True):
    """Takes the messages and cuts from `to` onwards off the conversation. They stay in the log."""

    to: int
    keeps: tuple[int, ...] = ()  # cuts that do not depend on what it takes back


class Pin(_Entry, frozen=True):
    """Keeps a text in every request. With `entry`, it keeps that message in its place, and the text only names it."""

    text: str
    sources: Sources = ()  # none where the user typed it
    replaces: str = ""  # the pin, or the earlier words, of which it is the user's new wording
    entry: int = 0


class Unpin(_Entry, frozen=True):
    """Stops sending the pin, or the earlier words of the user's, with this text.

    With `entry`, cuts no longer spare that message, whether it was pinned or in use. The text then only names it.
    """

    text: str
    entry: int = 0


class Notes(_Entry, frozen=True):
    """Sets the notes. They enter the ledger at the next compaction. Until then the user's are an insert."""

    text: str
    by_user: bool = False


class Aside(_Entry, frozen=True):
    """Holds a side question and its answer. They are shown and exported, and never sent again."""

    question: str
    answer: str
    finish: Finish = "done"
    attachments: tuple[Attachment, ...] = ()
    images: tuple[Image, ...] = ()


class Link(_Entry, frozen=True):
    """This session goes on from another, in which it may recall."""

    session: str


Topic = Literal["recall", "memory", "pin", "notice"]


class Insert(_Entry, frozen=True):
    """A note of ours, sent in this place until a cut takes it. It is nobody's words, so not indexed or exported."""

    topic: Topic
    text: str  # as it is sent
    keys: tuple[str, ...] = ()  # name what it puts in view, so that nothing is inserted twice
    sources: Sources = ()  # the stored messages that it quotes
    content: str = ""  # for the user: what it passes on, without our words around that
    hits: tuple[Hit, ...] = ()  # for the user: the passages that it recalls, the best first
    brought_by: int = 0  # the message of the user's for which they were recalled
    tokens: int = 0  # that they took at the time


class DropInserts(_Entry, frozen=True):
    """Takes recalled passages, memories and warnings out of the request. Pins stay."""

    before: int = 0
    after: int = 0
    chosen: tuple[int, ...] = ()  # the inserts that the user dropped, which then go alone. That makes it an edit
    passages: int = 0  # how many those held
    brought_by: tuple[int, ...] = ()  # the messages that brought them, for which a retry recalls nothing

    @classmethod
    def of_recalled(cls, inserts: Sequence[Insert]) -> "DropInserts":
        """Return the edit that drops just these recalled passages."""
        return cls(
            chosen=tuple(insert.id for insert in inserts),
            passages=sum(len(insert.hits) for insert in inserts),
            brought_by=tuple(insert.brought_by for insert in inserts),
        )


class DropReasoning(_Entry, frozen=True):
    """A provider refused the signed reasoning of the replies so far, so they go without it from here on."""


class Spend(_Entry, frozen=True):
    """Records the usage and the cost of one call to a model, or to a search provider."""

    purpose: Purpose
    model: str
    usage: Usage
    reported: bool
    charge: Charge | None  # None where the model's prices are unknown
    price_source: PriceSource | None = None
    unsplit: float = 0.0  # dollars beside the charge: a search's price, or a stated cost with no prices to split by

    @property
    def cost(self) -> float | None:
        return self.charge.total + self.unsplit if self.charge else None

    @classmethod
    def of(
        cls,
        purpose: Purpose,
        model: str,
        usage: Usage,
        prices: Prices | None,
        source: PriceSource | None,
        *,
        reported: bool,
        stated_cost: float | None = None,
    ) -> "Spend":
        """Price a call. Where the provider has stated its cost, the prices only split that into its parts."""
        charge = prices.charge(usage) if prices else None
        spend = cls(purpose=purpose, model=model, usage=usage, reported=reported, charge=charge, price_source=source)
        if stated_cost is None:
            return spend
        if charge and charge.total:
            return replace(spend, charge=charge.scaled_to(stated_cost), price_source=PriceSource("stated"))
        return replace(spend, charge=Charge(), unsplit=stated_cost, price_source=PriceSource("stated"))


Message = User | Assistant | Result
Cut = Compaction | Shrink | Drop | Restore | Rewrite
"""The edits that are about messages. Each has a row in the transcript, with the request's size before and after."""
CUTS: tuple[type, ...] = get_args(Cut)
Edit = Cut | Pin | Unpin | Notes | System | DropInserts
"""The kinds of entry that change what the model sees. They form one stack, whose top /undo takes back."""
EDITS: tuple[type, ...] = get_args(Edit)
Housekeeping = Insert | DropInserts | DropReasoning | JobStarted
"""Entries about the request alone, which say nothing of the conversation."""
Entry = (
    Message
    | Started
    | Edit
    | Undo
    | Rewind
    | SurroundingsChange
    | Aside
    | Link
    | FileChange
    | Revert
    | Spend
    | Housekeeping
)

Status = Literal["live", "compacted", "cleared", "offloaded", "shortened", "image_cleared", "dropped", "undone"]
"""How the model sees a message now. A cut is "live" or "undone"."""


def can_be_undone(entry: Entry) -> TypeGuard[Edit]:
    """Return whether the entry is an edit. A session's first prompt, the model's notes and a brief are not."""
    if isinstance(entry, Notes | System):
        return entry.by_user
    if isinstance(entry, Compaction):
        return not entry.is_brief
    if isinstance(entry, DropInserts):
        return bool(entry.chosen)
    return isinstance(entry, Edit)


def takes_the_oldest(entry: Entry) -> bool:
    """Return whether the entry is a compaction of the oldest messages, and not of a stretch that the user chose."""
    return isinstance(entry, Compaction) and not entry.in_place


def full_text(message: Message) -> str:
    """Return all that a message holds, which is what its handle gives back."""
    if isinstance(message, Assistant):
        calls = [f"(calls {call.name} with {call.arguments})" for call in message.calls]
        return "\n".join(filter(None, [message.text, *calls]))
    return message.whole if isinstance(message, User) else message.text
