"""The commands that change the model, the settings and the session."""

from ctxchat.agent.chat import Chat
from ctxchat.agent.setup import advice, forget_key
from ctxchat.commands.parse import options, size
from ctxchat.config.load import flatten, with_setting
from ctxchat.config.state import remember
from ctxchat.core.entry import System
from ctxchat.core.error import ChatError
from ctxchat.core.event import Notice, Review, Show
from ctxchat.core.gauge import WINDOW_SOURCES
from ctxchat.core.model import Choice
from ctxchat.core.session import session_lines
from ctxchat.providers.local.embedded import is_embedded
from ctxchat.store.catalog import Record


async def model(chat: Chat, arguments: str) -> None:
    name, given = options(arguments, "window", "api_base", "api-base")
    now = chat.session.record.choice
    if not arguments:
        others = f" Your [models] are: {', '.join(chat.settings.models)}." if chat.settings.models else ""
        chat.services.emit(Show("model", f"The model is {now.name or 'not chosen'}.{others}"))
        return
    name = name or now.name or ""
    provider = name.partition("/")[0] if "/" in name else None
    # Another model of the same kind is on the same server: the conversation must not go elsewhere unasked.
    nearby = name not in chat.settings.models and provider in (None, (now.name or "").partition("/")[0])
    api_base = given.get("api_base") or given.get("api-base") or (now.api_base if nearby else None)
    if (api_base or "").lower() == "none" or is_embedded(name):
        api_base = None
    window = size(given["window"], "window").tokens(0) if "window" in given else None
    same = name == now.name and (api_base is None) == (now.api_base is None)
    choice = Choice(name, api_base, now.window if window is None and same else window)
    found = (await chat.switch_model(choice)).engine.speaker.model
    where = f" at {found.spec.api_base.rpartition('@')[2]}" if found.spec.api_base else ""
    source = "" if is_embedded(found.spec.id) else f", from {WINDOW_SOURCES[found.window_source]}"
    chat.services.emit(Notice(f"Now talking to {name}{where}. Its window is {found.window:,} tokens{source}."))
    remember(chat.home, model=choice)
    if error := await chat.loader.wait():
        raise error


async def setup(chat: Chat, arguments: str) -> None:
    chat.refuse_if_recorded()
    match arguments.split():
        case []:
            chat.services.emit(Show("setup", "" if chat.on_screen else await advice(chat.settings)))
        case ["forget", *variable]:
            await forget_key(name := "".join(variable).upper())
            chat.services.emit(Notice(f"The key pasted for {name} is removed."))
        case _:
            # Not a fault of usage, which would put what may be a key back into the input box.
            raise ChatError("no_key", "Write /setup by itself, and paste a key where it asks for one.")


async def set_(chat: Chat, arguments: str) -> None:
    if not arguments:
        raise ChatError("usage", 'Write: /set KEY=VALUE, such as /set context.trigger="70%". Tab completes the keys.')
    before = flatten(chat.settings)
    if arguments in before:
        chat.services.emit(Notice(f"{arguments} is {before[arguments]}."))
        return
    await chat.change_settings(with_setting(chat.settings, arguments))
    changes = [f"{key} is now {value}" for key, value in flatten(chat.settings).items() if before.get(key) != value]
    if before["system_prompt"] != flatten(chat.settings)["system_prompt"]:
        await system(chat, chat.settings.system_prompt or " ")
    chat.services.emit(Notice(f"{', '.join(changes[:4])}, until you quit." if changes else "That is how it was set."))


async def system(chat: Chat, arguments: str) -> None:
    engine = (await chat.agent()).engine
    now = engine.projector.system(engine.view)
    text = arguments or await chat.asker.review(Review("The system prompt", now, "It opens every request, uncut."))
    if text is not None and text.strip() != now.strip():
        chat.session.append(System(text=text.strip()))
        chat.services.emit(Notice("This session has a new system prompt."))


async def theme(chat: Chat, arguments: str) -> None:
    chat.services.emit(Show("theme", "Themes colour the screen, which this run does not have.", arguments))


async def rename(chat: Chat, arguments: str) -> None:
    if title := arguments or await chat.asker.review(Review("The session's title", chat.title)):
        chat.session.rename(title)
        chat.services.emit(Notice(f"The session is now called “{chat.title}”."))


async def new(chat: Chat, arguments: str) -> None:
    await chat.wind_up()
    chat.open(Record(chat.services.catalog.new_id(), ""))


async def sessions(chat: Chat, arguments: str) -> None:
    if arguments:
        record = chat.services.catalog.find(arguments)
        await chat.wind_up()
        chat.open(record)
    else:
        chat.services.emit(Show("sessions", session_lines(chat.sessions()[:30])))
