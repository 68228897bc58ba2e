import threading

from ctxchat.core.model import Choice


async def test_a_search_shows_window_and_price_and_a_hosted_pick_leaves_the_server(sit, chat, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", server.url)
    async with sit() as person:
        await person.press("f4")
        await person.sees("in use")
        await person.paste("openai/gpt-5.5")
        await person.until(lambda: any("gpt-5.5 " in line and " / $" in line for line in person.screen.split("\n")))
        await person.press("enter")
        await person.sees("Now talking to")
        assert chat.chat.session.record.choice == Choice("openai/gpt-5.5")


async def test_own_models_come_first_then_local_ones_then_those_with_a_key(sit, server, monkeypatch):
    server.pages["/api/tags"] = {"models": [{"name": "qwen3:8b"}]}
    monkeypatch.setenv("CTXCHAT_LOCAL_SERVERS", server.origin)
    monkeypatch.setenv("MISTRAL_API_KEY", "not-a-real-key")
    async with sit(config='[models.work]\nid = "openai/mock"\napi_base = "{url}"') as person:
        await person.press("f4")
        await person.sees("ollama_chat/qwen3:8b")
        await person.sees("mistral/ministral")
        rows = [person.find(text)[1] for text in ("in use", "[models]", "Ollama", "mistral/ministral")]
        assert rows == sorted(rows) and "anthropic/" not in person.screen


async def test_a_typed_name_is_taken_as_it_is_while_servers_are_still_asked(sit, chat, server, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr("ctxchat.providers.catalog.discovery.local_servers", lambda: released.wait() and [])
    try:
        async with sit() as person:
            await person.press("f4")
            await person.sees("in use")
            await person.enter("openai/gpt")
            await person.sees("Now talking to")
            assert chat.chat.session.record.choice == Choice("openai/gpt", server.url)
    finally:
        released.set()


async def test_another_model_of_the_own_server_can_be_picked(sit, chat, server):
    server.pages["/v1/models"] = {"data": [{"id": "mock"}, {"id": "coder-16k", "max_model_len": 16_384}]}
    async with sit() as person:
        await person.press("f4")
        await person.sees("your server")
        assert person.screen.count("your server") == 1
        await person.press("down", "enter")
        await person.sees("Now talking to")
        await person.enter("hello")
        await person.sees("Noted.")
        assert server.last_request.model == "coder-16k"
