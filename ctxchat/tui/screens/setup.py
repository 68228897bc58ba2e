"""Leads a new user to a model, in steps. Each step is a dialog that answers with the arguments for /model."""

from collections.abc import Sequence
from functools import partial

from textual.app import ComposeResult
from textual.widgets import Input

from ctxchat.api.client import Client, KeyPlace, ModelOffer, setup
from ctxchat.api.signing_in import plan_service
from ctxchat.core.error import ChatError
from ctxchat.core.event import Failed, Notice
from ctxchat.tui.draw.block import Block, DrawnBlock, remark_block
from ctxchat.tui.draw.line import BLANK, Line, Span, say, spread, wrap
from ctxchat.tui.screens.dialog import Dialog
from ctxchat.tui.screens.models import option
from ctxchat.tui.screens.pickers import Picker
from ctxchat.tui.screens.sign_in import SignIn
from ctxchat.tui.widgets.menu import Menu
from ctxchat.tui.widgets.sheet import Chosen, Sheet
from ctxchat.tui.widgets.text_box import Field

_MOST_SERVED = 5
_MOST_PLANNED = 3
_SIGN_IN = "Continue with ChatGPT"  # OpenAI asks for these words
_WELCOME = "A chat that never has to end, where you see what the model sees."
_BACK = (("Enter", "take"), ("Esc", "back"))


class _Step(Dialog[str]):
    DEFAULT_CSS = """
    _Step #remark { height: 1fr; padding: 1 2 0 2; }
    _Step Input, _Step Input:focus {
        margin: 0 1; padding: 0 1; border: round $primary; background: $background; background-tint: $background 0%;
    }
    """

    def on_mount(self) -> None:
        _fit_frame(self)

    def go_on(self, step: Dialog[str]) -> None:
        """Open the next step. Its answer is this step's too, and leaving it without one comes back here."""

        def answered(arguments: str | None) -> None:
            if arguments:
                self.answer(arguments)

        if self.app.screen_stack[-1] is self:
            self.app.push_screen(step, answered)


class _MenuStep(_Step):
    def __init__(self, heading: str, note: str, blocks: Sequence[Block] = ()) -> None:
        super().__init__(heading, note)
        self._menu = Menu(blocks)

    def body(self) -> ComposeResult:
        yield self._menu

    def press(self, key: str) -> bool:
        return self._menu.press(key) or super().press(key)


class _InputStep(_Step):
    KEYS = _BACK

    def __init__(self, heading: str, note: str) -> None:
        super().__init__(heading, note)
        self._said = Span("")
        self._remark = Sheet(lambda width: say(self._said.text, width, self._said.role), id="remark")

    def remark(self, text: str, role: str = "muted") -> None:
        self._said = Span(text, role)
        self._remark.redraw()


class Setup(_MenuStep):
    """This is the first step. With `refusal`, it opens because the present model lacks a key or a sign-in."""

    KEYS = (("↑↓", "choose"), ("Enter", "take"), ("Esc", "not now"))

    def __init__(self, client: Client, refusal: Failed | None = None) -> None:
        self._client = client
        self._is_new = not client.choice.name
        self._wants_plan = refusal is not None and refusal.wanted_key == setup.PLAN
        self._wanted = setup.key_place(refusal.wanted_key) if refusal and not self._wants_plan else None
        if refusal and self._wants_plan:
            super().__init__("The model needs a sign-in", refusal.text)
        elif refusal:
            super().__init__("The model needs a key that works", refusal.text)
        elif self._is_new:
            super().__init__("Welcome to ctxchat", _WELCOME)
        else:
            super().__init__("Choose a model", "It is remembered. F4 switches between those that are set up.")
        self._at_hand: list[ModelOffer] | None = None
        self._nearby: list[ModelOffer] | None = None
        must_ask_plan = setup.has_plan() and not self._wants_plan
        self._planned: list[ModelOffer] | None = None if must_ask_plan else []  # None until the list has come
        self._moved = False

    def on_mount(self) -> None:
        self.run_worker(self._look())

    async def _look(self) -> None:
        """Find the keys, then what must be asked for. The list waits for the keys, since one is the likely choice."""
        self._at_hand = await setup.at_hand(self._client.settings)
        self._show()
        self.run_worker(self._ask_plan())
        self._nearby = await setup.nearby()
        self._show()

    async def _ask_plan(self) -> None:
        if self._planned is None:
            self._planned = await setup.on_plan()
            self._show()

    def _show(self) -> None:
        blocks = [*self._opening(), *self._found(), _gap(), *self._ways()]
        action = self._menu.action
        self._menu.show(blocks)
        if self._moved:
            self._menu.point_at_action(action)

    def _opening(self) -> list[Block]:
        if self._wants_plan:
            return [_choice(_SIGN_IN, "", "plan"), _gap()]
        if self._wanted is None:
            return [_line("Choose a model. It is remembered, and F4 switches it later.")] if self._is_new else []
        if self._wanted.overruled:
            way = f"{self._wanted.name} comes before a pasted key. Change or unset it, and start ctxchat again."
            return [_line(way, "warning"), _gap()]
        return [_choice(f"Paste a key for {self._wanted.title}", "", "wanted"), _gap()]

    def _found(self) -> list[Block]:
        served = self._nearby or []
        planned = self._planned or []
        found = [option(offer) for offer in (*(self._at_hand or ()), *planned[:_MOST_PLANNED])]
        if len(planned) > _MOST_PLANNED:
            found.append(_choice(f"{len(planned) - _MOST_PLANNED} more of your ChatGPT plan…", "", "planned"))
        if self._planned is None:
            found.append(_line("Asking for the models of your ChatGPT plan.", "muted"))
        found += map(option, served[:_MOST_SERVED])
        if len(served) > _MOST_SERVED:
            found.append(_choice(f"{len(served) - _MOST_SERVED} more local models…", "", "more"))
        if self._nearby is None:
            found.append(_line("Looking for a local Ollama, llama.cpp or LM Studio.", "muted"))
        elif not found:
            found.append(_line("Found no key, and no model on a local Ollama, llama.cpp or LM Studio.", "muted"))
        return found

    def _ways(self) -> list[Block]:
        embedded = setup.embedded_offer()
        take_embedded = f"pick {embedded.arguments}" if embedded.source else ""
        ways = [_choice("Paste a key", "For Anthropic, OpenAI, Gemini, OpenRouter and others.", "key")]
        if self._planned == [] and not self._wants_plan:
            ways.append(_choice(_SIGN_IN, "Use your Plus or Pro plan, with no key. It opens your browser.", "plan"))
        about_servers = "Ollama, vLLM, a LiteLLM proxy or the like, with or without a key."
        ways.append(_choice("Give a server's address", about_servers, "address"))
        if self._is_new:
            ways += [_choice("Watch the demo, which needs no model", "", "demo"), _gap()]
        return [*ways, _choice("Run the embedded model", setup.about_embedded(), take_embedded, last=True)]

    def press(self, key: str) -> bool:
        self._moved = True
        return super().press(key)

    def on_chosen(self, message: Chosen) -> None:
        message.stop()
        match message.verb:
            case "wanted" if self._wanted:
                choice = self._client.choice
                self.go_on(_Key(self._client, self._wanted, ModelOffer(choice.name or "", api_base=choice.api_base)))
            case "key":
                self.go_on(_Providers(self._client))
            case "plan":
                self._sign_in()
            case "planned":
                self.go_on(_Served("Models of your ChatGPT plan", self._planned or [], None))
            case "address":
                self.go_on(_Address(self._client))
            case "demo":
                self.app.post_message(Chosen("demo"))
            case "more":
                self.go_on(_Served("Local models", self._nearby or [], None))
            case _:
                self.answer(message.argument)

    def _sign_in(self) -> None:
        def answered(signed_in: str | None) -> None:
            if signed_in:
                self.run_worker(self._use_plan())

        if self.app.screen_stack[-1] is self:
            self.app.push_screen(SignIn(self._client, plan_service()), answered)

    async def _use_plan(self) -> None:
        """Go on with the model that wanted the sign-in, or else have the user choose one."""
        if self._wants_plan:
            choice = self._client.choice
            self.answer(ModelOffer(choice.name or "", api_base=choice.api_base).arguments)
            return
        self._planned = None
        self._show()
        await self._ask_plan()
        if self._planned:
            self.go_on(_Served("You are using your ChatGPT plan. Choose a model", self._planned, None))
        else:
            self.tell(
                "You are signed in, but no list of models came. `ctxchat doctor -m chatgpt/any` says why.", "error"
            )


class _Providers(_MenuStep):
    KEYS = (("↑↓", "choose"), *_BACK)

    def __init__(self, client: Client) -> None:
        self._client = client
        blocks = [DrawnBlock(partial(_draw_place, place), action=f"key {place.name}") for place in setup.key_places()]
        super().__init__("Whose key is it?", "Azure, Bedrock and the rest take their own variables.", blocks)

    def on_chosen(self, message: Chosen) -> None:
        message.stop()
        self.go_on(_Key(self._client, setup.key_place(message.argument)))


class _Key(_InputStep):
    """Keeps a key, and answers with the model that it is for, or else with its provider's usual one."""

    def __init__(self, client: Client, place: KeyPlace, model: ModelOffer | None = None) -> None:
        note = "It goes to the system keyring, else to a file that only you can read."
        super().__init__(f"Paste your key for {place.title}", note)
        self._client = client
        self._place = place
        self._model = model

    def body(self) -> ComposeResult:
        field = Input(password=True)
        field.cursor_blink = False
        yield field
        yield self._remark

    def on_input_submitted(self, message: Input.Submitted) -> None:
        message.stop()
        self.remark("One moment…")
        self.run_worker(self._submit(message.value), exclusive=True)

    async def _submit(self, pasted: str) -> None:
        try:
            await self.use(setup.read_key(pasted))
        except ChatError as error:
            self.query_one(Input).clear()  # what cannot be seen cannot be corrected
            self.remark(error.text, "error")

    async def use(self, key: str) -> None:
        await self.keep(key)
        model = self._model or await setup.first_model(self._place)
        self.answer(model.arguments)

    async def keep(self, key: str) -> None:
        self._client.front.emit(Notice(await setup.keep_key(self._place, key)))


class _ServerKey(_Key):
    """Tries a key on a server that asks for one, and keeps it only if the server takes it."""

    def __init__(self, client: Client, place: KeyPlace, address: str) -> None:
        super().__init__(client, place)
        self._address = address

    def on_mount(self) -> None:
        self.remark("The server wants a key. This one is sent to no other address.")

    async def use(self, key: str) -> None:
        api_base, offers = await setup.served_at(self._address, key)
        await self.keep(key)
        self.remark("")
        self.go_on(_models_at(api_base, offers))


class _Address(_InputStep):
    def __init__(self, client: Client) -> None:
        super().__init__("The server's address", "If it wants a key, you are asked for that next.")
        self._client = client
        self._field = Field("localhost:8000/v1", self.press)

    def body(self) -> ComposeResult:
        yield self._field
        yield self._remark

    def press(self, key: str) -> bool:
        if key == "enter":
            self.remark("Asking for its models…")
            self.run_worker(self._ask(self._field.text), exclusive=True)
        return key == "enter" or super().press(key)

    async def _ask(self, address: str) -> None:
        try:
            step: Dialog[str] = _models_at(*await setup.served_at(address))
        except ChatError as error:
            if not error.wanted_key:
                self.remark(error.text, "error")
                return
            step = _ServerKey(self._client, setup.key_place(error.wanted_key), address)
        self.remark("")
        self.go_on(step)


class _Served(Picker):
    KEYS = (("↑↓", "choose"), *_BACK)

    def __init__(self, heading: str, offers: list[ModelOffer], api_base: str | None) -> None:
        super().__init__(heading, "Search, or type a model's name")
        self._offers = offers
        self._api_base = api_base

    def on_mount(self) -> None:
        _fit_frame(self)

    def options(self, query: str) -> Sequence[Block]:
        offers = [offer for offer in self._offers if query.lower() in offer.name.lower()]
        if query and self._api_base and all(offer.name != query for offer in offers):
            offers.append(ModelOffer(query, "as typed", self._api_base))
        if offers or query:
            return [option(offer) for offer in offers]
        silent = "No list of models came from there. Go back and check the address, or type a model's name."
        return [remark_block(silent, "warning")]


def _models_at(api_base: str, offers: list[ModelOffer]) -> _Served:
    return _Served(f"Models at {api_base.rpartition('@')[2]}", offers, api_base)


def _fit_frame(dialog: Dialog[str]) -> None:
    """Give every step the same size, and have it hide all that is behind it."""
    dialog.add_class("opaque")
    frame = dialog.query_one("#frame").styles
    frame.max_width = 88
    frame.max_height = 24


def _line(text: str, role: str = "") -> Block:
    return DrawnBlock(lambda width: say(text, width, role))


def _gap() -> Block:
    return DrawnBlock(lambda width: [BLANK])


def _choice(title: str, about: str, action: str, *, last: bool = False) -> Block:
    def draw(width: int) -> list[Line]:
        lines = say(title, width, "bold" if action else "muted")
        if about:
            lines += wrap([Span(about, "muted", action)], width)
        if about and not last:
            lines.append(BLANK)
        return lines

    return DrawnBlock(draw, 3, action)


def _draw_place(place: KeyPlace, width: int) -> list[Line]:
    state = place.name
    if place.overruled:
        state += " is set, and comes before a pasted key"
    elif place.kept:
        state += " is kept already"
    return [spread([Span(place.title)], [Span(state, "muted")], width)]
