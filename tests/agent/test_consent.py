"""How far a yes to one command reaches."""

import pytest

from ctxchat.core.tool import Verdict
from ctxchat.tools.rules import allows, check_rules, kept_rules_allow
from tests.agent.test_rules import asked_about, runs
from tests.tools.desk import Desk

# The command that was shown, those that the yes also covers, and those that ask again.
REACH = [
    ("git reset HEAD app.py", [], ["git reset --hard", "git reset HEAD~3", "git reset HEAD cli.py"]),
    ("git checkout main", [], ["git checkout .", "git checkout app.py"]),
    ("git stash list", [], ["git stash drop", "git stash"]),
    ("git push origin main", [], ["git push --force origin main", "git push origin :main"]),
    ("git diff app.py", ["git diff cli.py"], ["git diff", "git diff .", "git diff HEAD~9", "git diff '*'"]),
    ("git status -s", ["git status -s src"], ["git status -s -v"]),
    ("grep -n KEY app.py", ["grep -n a cli.py app.py"], ["grep -rn KEY .", "grep -n KEY .env", "grep -n KEY link"]),
    ("grep -rn KEY src", [], ["grep -rn KEY ."]),
    ("rg -n KEY app.py", ["rg -n a cli.py"], ["rg -n KEY", "rg -n KEY .", "rg -n -uu KEY app.py"]),
    ("diff app.py cli.py", ["diff cli.py app.py"], ["diff . src"]),
    ("cat app.py", ["cat cli.py"], ["cat .env", "cat .e*", "cat ../a", "cat ~/a", "cat app.py > b", "./cat app.py"]),
    ("cat cli.py", [], ["cat $(cat cli.py)", "cat cli.py | sh", "cat cli.py; rm a", "A=b cat cli.py"]),
    ("sort app.py", ["sort cli.py"], ["sort -o cli.py app.py"]),
    ("pytest -q a.py", ["pytest -q 'b.py::t[1]'", "pytest b.py -q -k 'a or b'"], ["pytest -q -p a", "pytest -q @a"]),
    ("pytest a.py", ["pytest"], ["pytest --basetemp src", "pytest --snapshot-update", "pytest ../a", "pytest -k -p"]),
    ("pytest --basetemp out", [], ["pytest --basetemp src"]),
    ("python -m pytest a.py", ["python -m pytest b.py"], ["python -m pip", "python b.py"]),
    ("go test ./a", ["go test ./... -run B"], ["go test -exec a ./a", "go test example.com/a"]),
    ("cargo test one", ["cargo test two"], ["cargo test --manifest-path a", "cargo publish"]),
    ("npm test -- a.js", ["npm test -- b.js"], ["npm test -- -u", "npm run deploy"]),
    ("npm install", [], ["npm install a"]),
    ("make test", [], ["make test clean"]),
    ("black --check app.py", [], ["black app.py"]),
    ("rm 'a?'", [], ["rm a?"]),
]


@pytest.fixture
def files(workspace):
    (workspace / "src").mkdir()
    for name in ("app.py", "cli.py", "*"):
        (workspace / name).write_text("KEY\n")
    (workspace / ".env").write_text("KEY=hunter2\n")
    (workspace / "link").symlink_to(".env")
    return workspace


@pytest.mark.parametrize(("shown", "covered", "asking"), REACH)
async def test_a_yes_covers_only_commands_that_can_do_no_more(files, shown, covered, asking):
    desk = Desk(files)
    first = (await desk.prepare("shell", command=shown)).permission
    rules = [need.rule for need in first.needs if need.rule]
    check_rules(rules, "config.toml")
    for command in covered + asking:
        later = (await desk.prepare("shell", command=command)).permission
        for_the_session = (later.scope, later.subject) == (first.scope, first.subject)
        always = bool(later.needs) and all(kept_rules_allow(rules, need) for need in later.needs)
        assert (command, for_the_session, always) == (command, command in covered, command in covered)
    assert not rules or all(allows(rules, need) for need in first.needs)


@pytest.mark.parametrize("answer", ["session", "always"])
async def test_a_yes_to_one_search_sends_no_secret(chat, server, files, answer):
    shown = ["grep -n KEY app.py", "touch one"]
    covered = ["grep -n K cli.py", "touch one"]
    asking = ["grep -rn KEY .", "grep -n KEY link", "touch two"]
    calls = [runs(each) for each in shown + covered + asking]
    await chat.open(window=32_000)
    asked = await asked_about(chat, server, calls, Verdict(answer), Verdict(answer))
    assert [question.detail for question in asked] == shown + asking
    assert "hunter2" not in chat.last.text and not (files / "two").exists()


async def test_always_is_not_carried_over_to_other_input_another_folder_or_another_file(chat, server, files):
    shown = ["sh", "touch a", "cd src", "echo a > src/a"]
    asking = ["echo touch b | sh", "sh < app.py", "cd src && touch a", "echo a > src/b"]
    calls = [runs(each) for each in shown + asking]
    await chat.open(window=32_000)
    asked = await asked_about(chat, server, calls, *[Verdict("always")] * len(shown))
    assert [question.detail for question in asked] == shown + asking
    assert [question.rules for question in asked[4:]] == [(), (), (), ("write_file(src/b)",)]


async def test_in_the_home_folder_a_yes_to_one_file_opens_no_other(files, monkeypatch):
    monkeypatch.setenv("HOME", str(files))
    asked = (await Desk(files).prepare("shell", command="cat app.py")).permission
    assert (asked.subject, asked.needs[0].rule) == ("cat app.py", "shell(cat app.py)")
