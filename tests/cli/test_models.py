import pytest


@pytest.fixture(autouse=True)
def served(server, home, monkeypatch):
    server.pages["/v1/models"] = {"data": [{"id": "coder-16k", "max_model_len": 16_384}, {"id": "mock"}]}
    monkeypatch.setenv("WORK_KEY", "work-secret")
    home.config.mkdir(exist_ok=True)
    home.config_file.write_text(
        f'[models.work]\nid = "openai/mock"\napi_base = "{server.url}"\napi_key_env = "WORK_KEY"'
    )


def test_recent_models_come_before_the_servers_others_and_those_with_a_key(shell, server, monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", "not-a-real-key")
    shell.run("-m", "openai/earlier", "hi")
    found = shell("models", "-m", "work", "--json").json
    assert [each["name"] for each in found[:3]] == ["work", "openai/earlier", "openai/coder-16k"]
    assert (found[2]["window"], found[2]["api_base"]) == (16_384, server.url)
    providers = {each["name"].partition("/")[0] for each in found}
    assert "mistral" in providers and "anthropic" not in providers


def test_a_query_also_finds_models_that_need_a_key(shell):
    row = shell("models", "anthropic/claude-sonnet-4-6").out.splitlines()[1]
    assert "$3 / $15" in row and "no key found" in row
    assert shell("models", "no such thing") == (0, "", 'No model matches "no such thing".\n')


def test_a_tables_key_serves_its_servers_other_models_and_no_other_address(shell, server):
    shell.run("-m", "openai/coder-16k", "hi")
    assert "work-secret" in server.last_request.headers["authorization"]
    shell.run("--api-base", f"{server.origin}/other/v1", "hi")
    assert server.count == 2 and "work-secret" not in str(server.last_request.headers)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("coder-16j", "Did you mean /model openai/coder-16k?"), ("zzz", "It lists openai/coder-16k, openai/mock.")],
)
def test_a_name_that_the_server_does_not_list_is_pointed_out(shell, name, hint):
    assert f"The server does not list {name}. {hint}" in shell.run(f"/model {name}").err


def test_no_doubt_is_cast_on_a_listed_name_or_by_a_server_that_lists_none(shell, server):
    listed = shell.run("/model coder-16k").err
    server.pages.clear()
    for text in (listed, shell.run("/model zzz").err):
        assert "Now talking to" in text and "does not list" not in text


def test_the_model_in_use_has_the_window_that_its_server_tells(shell, server):
    assert shell("models", "-m", "work", "--json").json[0]["window"] is None
    server.kind = "llama.cpp"
    assert shell("models", "-m", "work", "--json").json[0]["window"] == server.window
