import json
import random
import re
from pathlib import Path

import pytest

from ctxchat.config.keys import all_keys, dotted, setting_keys
from ctxchat.config.load import flatten, load_settings, with_setting
from ctxchat.config.settings import Settings
from ctxchat.core.error import ChatError
from ctxchat.core.size import Size

EXAMPLE = Path(__file__).parents[2] / "config.toml.example"
KEY = "sk-live-0123456789abcdefghij"


@pytest.fixture
def load(home):
    def load(text="", *overrides, **environ):
        home.config.mkdir(exist_ok=True)
        home.config_file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(home, None, environ, overrides)

    return load


@pytest.fixture
def refusal(load):
    def refusal(*arguments, **environ):
        with pytest.raises(ChatError) as caught:
            load(*arguments, **environ)
        assert caught.value.kind == "settings"
        return caught.value.text

    return refusal


def test_without_a_file_the_defaults_hold(home):
    loaded = load_settings(home, None, {"CTXCHAT_HOME": "x", "CTXCHAT_DATA": "x", "CTXCHAT_BIN": "x", "PATH": "x"}, [])
    assert loaded.settings == Settings()
    assert loaded.origins == dict.fromkeys(flatten(Settings()), "default")


def test_each_layer_overrides_the_last_key_by_key(load, home):
    loaded = load(
        'model = "a"\ntheme = "light"\n[clear]\nkeep = 1\ntrigger = "50%"',
        "clear.keep=7",
        "clear.keep=9",
        CTXCHAT_MODEL="b",
        CTXCHAT_CLEAR__KEEP="5",
        CTXCHAT_THEME="",
    )
    values = flatten(loaded.settings)
    assert [(values[key], loaded.origins[key]) for key in ("theme", "clear.trigger", "model", "clear.keep")] == [
        ("light", f"{home.config_file}, line 2"),
        ("50%", f"{home.config_file}, line 5"),
        ("b", "CTXCHAT_MODEL"),
        (9, "--set clear.keep"),
    ]


@pytest.mark.parametrize(
    "value", ['"""\n[clear]\nkeep = \\"""\n"""', "'''\nbell = 1\n'''", '["""a\n]""", # ]\n  "b",\n] # "', '"a" # """']
)
def test_a_line_is_found_after_a_value_that_looks_like_settings(load, home, value):
    text = f"[hooks]\nafter_compact = {value}\n\ntimeout = 3"
    origins = load(text).origins
    assert origins["hooks.after_compact"] == f"{home.config_file}, line 2"
    assert origins["hooks.timeout"] == f"{home.config_file}, line {len(text.splitlines())}"


def test_a_named_file_replaces_the_usual_one_and_must_be_readable(load, home, tmp_path):
    load('model = "usual"')
    named = tmp_path / "my réglages.toml"
    for path in (named, tmp_path):
        with pytest.raises(ChatError, match=re.escape(str(path))):
            load_settings(home, path, {}, [])
    named.write_text('theme = "light"')
    assert load_settings(home, named, {}, []).settings == Settings(theme="light")


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(load, codec, end):
    text = 'system_prompt = """Sé\nbreve"""\n\n[clear]\nkeep = 1\n'
    settings = load(text.replace("\n", end).encode(codec)).settings
    assert (settings.system_prompt, settings.clear.keep) == ("Sé\nbreve", 1)


def test_settings_as_people_write_them(load):
    settings = load(
        '[Context]\nStrategy = "Window"\nmax-tokens = "100,000 tokens"\nbackground = "No"\ntrigger = ["80 %", 9000]\n'
        '[limits]\nwarnAt = "70%"\ncost = "$2.50"\n'
        '[models.GPT-4.1]\nid = "x"\nwindow = "128k"\nparams = { Top-K = 4, stop = ["a"] }'
    ).settings
    context, spec = settings.context, settings.models["GPT-4.1"]
    assert (context.strategy, context.max_tokens, context.background) == ("window", 100_000, False)
    assert context.trigger == (Size(0.8, "share"), Size(9000, "tokens"))
    assert (settings.limits.warn_at, settings.limits.cost) == (0.7, 2.5)
    assert (spec.window, spec.params) == (128_000, {"Top-K": 4, "stop": ["a"]})


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("model=1.10", "1.10"),
        ('model="quoted"', "quoted"),
        ("system_prompt=a = b # and more", "a = b # and more"),
        ("system_prompt=[1]", "[1]"),
        ("system_prompt=", ""),
        ("summary.model=", None),
        ("limits.cost=none", None),
        ("context.strategy=off", "off"),
        ("context.trigger=90,000 tokens", "90,000 tokens"),
        ("context.trigger=70%,40 messages", ["70%", "40 messages"]),
        ('context.trigger=["70%", 5000]', ["70%", "5,000 tokens"]),
        ("context.trigger=[70%, 5k]", ["70%", "5,000 tokens"]),
        ("clear.trigger=[]", []),
        ("clear.keep = 0", 0),
        ("offload.digest=True", True),
        ("context.background=false", False),
        ("tools.enabled=read_file, list_files", ["read_file", "list_files"]),
        ("tools.enabled=[]", []),
        ("hooks.after_compact=echo a, b", "echo a, b"),
        ('hooks.after_compact=["echo", "a"]', ["echo", "a"]),
    ],
)
def test_a_value_is_toml_or_a_bare_string(assignment, value):
    assert flatten(with_setting(Settings(), assignment))[assignment.split("=")[0].strip()] == value


def test_a_model_table_is_changed_in_part(load):
    text = '[models.My-Work]\nid = "x"\nparams = { seed = 1 }'
    settings = load(text, "models.my-work.params.top_p=0.5", CTXCHAT_MODELS__MY_WORK__WINDOW="8k").settings
    changed = with_setting(settings, 'models."a.b"={ id = "y" }')
    spec = changed.models["My-Work"]
    assert (spec.id, spec.window, spec.params) == ("x", 8000, {"seed": 1, "top_p": 0.5})
    assert changed.models["a.b"].id == "y"
    assert list(settings.models) == ["My-Work"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[context]\n\ntriger = "70%"', ["line 3", "Did you mean context.trigger?"]),
        ('[contxt]\ntrigger = "70%"', ["line 1", "Did you mean context?"]),
        ("[context]\niterations = 3", ["limits.iterations"]),
        ("[context]\niteratons = 3", ["limits.iterations"]),
        ('[clear]\nmodel = "x"', ["model or summary.model", "above the first [table]"]),
        ("window = 8000", ["models.NAME.window"]),
        ("[clear]\nzzz = 1", ["takes: trigger, keep"]),
        ('[model.work]\nid = "x"', ["line 1", "[models.NAME]"]),
        ("context = 3", ["is a table"]),
        ('[context]\nstrategy = "sumary"', ["line 2", '"summary"', '"window"']),
        ("[context]\ntrigger = 0.8", ['write "80%"']),
        ('[context]\nkeep = "lots"', ['"lots"', "40 messages"]),
        ("[clear]\nkeep = -1", ["whole number of at least 0"]),
        ("[clear]\nkeep = true", ["whole number"]),
        ("[clear]\nkeep = 2.5", ["whole number"]),
        ("[limits]\nwarn_at = 75", ['"75%"']),
        ("[limits]\ncost = nan", ["number above 0"]),
        ('[limits]\ncost = "2,50"', ["number above 0"]),
        ('[limits]\nseconds = "5m"', ["number above 0"]),
        ("[clear]\nkeep = 1\nKeep = 2", ["line 3", "twice"]),
        ("\n[models.work]\nwindow = 4000", ["line 2", "needs id"]),
        ("[models.work]", ["line 1", "needs id"]),
        ('[models.work]\nid = "x"\napi_base = "ftp://x"', ["line 3", "http"]),
        ('[models.work]\nid = "x"\nparams = { at = 2024-01-01 }', ["line 3", "params.at"]),
        ('[offload]\nover = "3 messages"', ["line 2", "cannot be in messages"]),
        ('[limits]\ncontext_tokens = "3 messages"', ["cannot be in messages"]),
        ('[summary]\nprompt = "Be brief"', ["line 2", "{messages}"]),
        ('[clear]\ntrigger = ["50%", 0]', ["clear.trigger must be above zero"]),
        ('[context]\ntrigger = "20%"', ["line 2", "keep is 20%", "trigger is 20%"]),
        ('[context]\ntrigger = ["80%", "5k"]\nkeep = 6000', ["line 3", "6,000 tokens", "5,000 tokens"]),
        ("[context]\ntrigger = 80%\n", ["line 2", "not valid TOML", "quotes"]),
        ("model = “x”", ["line 1", "straight quotes"]),
        ('theme = "x"\nmodel = "x', ["line 2"]),
        ("```toml\n[clear]\n```", ["line 1", "Remove the ```"]),
        ("[clear]\n[clear]", ["line 2", "only once"]),
        ('system_prompt = """\n[clear]\nkeep = "\n"""\n# ["\n[clear]\ntrigger = [\n"5%",\n]\nkeep = "x"', ["line 10"]),
        pytest.param("a = " + "[" * 5000, ["nested"], id="deep"),
        pytest.param("#" * 1_000_001, ["1 MB"], id="large"),
        (b"\0\1\2\3", ["binary"]),
    ],
)
def test_a_mistake_in_the_file_gets_its_place_and_a_way_out(refusal, text, words):
    message = refusal(text)
    assert all(each in message for each in ["config.toml", *words]), message


def test_a_mistake_elsewhere_names_the_variable_or_flag(refusal):
    assert refusal(CTXCHAT_CLEAR__KEEP="x").startswith("CTXCHAT_CLEAR__KEEP: ")
    assert "CTXCHAT_CONTEXT__TRIGGER" in refusal(CTXCHAT_CONTEXT_TRIGGER="70%")
    assert refusal('[context]\nkeep = "30%"', "context.trigger=25%").startswith("--set context.trigger: ")
    assert "KEY=VALUE" in refusal("", "context.trigger")
    with pytest.raises(ChatError, match=r"^/set context\.keep: "):
        with_setting(Settings(), "context.keep=90%")


def test_only_the_final_values_must_agree(load):
    assert load("", "context.trigger=10%", "context.keep=5%").settings.context.keep == Size(0.05, "share")
    assert load('[context]\nkeep = "90 messages"').settings.context.keep == Size(90, "messages")


@pytest.mark.parametrize("line", ['api_key = "{}"', 'API-Key = "{}"', 'api_key_env = "{}"', 'params.api_key = "{}"'])
def test_a_literal_key_is_pointed_to_a_variable_and_never_repeated(refusal, line):
    line = line.format(KEY)
    for message in (refusal(f'[models.work]\nid = "x"\n{line}'), refusal("", "models.w.id=x", f"models.w.{line}")):
        assert "api_key_env" in message and KEY not in message
    assert KEY not in refusal(f"api_key = {KEY}")


def test_credentials_are_hidden_from_display(load):
    text = f'[models.w]\nid = "x"\napi_base = "https://me:{KEY}@host"\nparams.extra_headers.Authorization = "{KEY}"'
    settings = load(text).settings
    assert KEY not in json.dumps(flatten(settings))
    assert settings.models["w"].params == {"extra_headers": {"Authorization": KEY}}


def test_any_assignment_is_taken_or_explained():
    rng = random.Random(1)
    keys = [*map(dotted, all_keys()), "", "models", "context", "models.a.params.b.c", "clear.keep.x", '"', "a..b"]
    pieces = [*"\"'[]{}=,.%k-09 \n\\\x1b\ud83d", "true", "inf", "1e999", "id", "messages", "2024-01-01", "9" * 400]
    start = with_setting(Settings(), "models.NAME.id=x")
    for _ in range(1500):
        assignment = f"{rng.choice(keys)}={''.join(rng.choices(pieces, k=rng.randrange(4)))}"
        try:
            json.dumps(flatten(with_setting(start, assignment)), allow_nan=False, ensure_ascii=False).encode()
        except ChatError as error:
            assert error.kind == "settings" and error.text.isprintable()


def test_completion_offers_every_fixed_key():
    assert setting_keys() == list(flatten(Settings()))


def test_the_example_shows_the_defaults(home):
    assert load_settings(home, EXAMPLE, {}, []).settings == Settings()


def test_the_example_shows_every_setting_with_a_valid_value(load):
    loaded = load(re.sub(r"(?m)^# (?=\w+ = |\[[\w.]+\])", "", EXAMPLE.read_text("utf-8")))
    shown = [key for key, origin in loaded.origins.items() if origin != "default"]
    patterns = {key: re.escape(key).replace("NAME", r"\w+") + r"(\.|$)" for key in map(dotted, all_keys())}
    assert [key for key, pattern in patterns.items() if not any(re.match(pattern, each) for each in shown)] == []
