"""The manual says what the code does."""

import argparse
import re
from pathlib import Path

import pytest

from ctxchat.cli.arguments import build_parser
from ctxchat.commands.table import COMMANDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "commands.md").read_text("utf-8")


def test_the_reference_has_every_slash_command_and_no_other():
    listed = re.findall(r"^\| `(/.*?)` \| (.*?) \|$", REFERENCE.replace("\\|", "¦"), re.MULTILINE)
    expected = [
        (each.usage.replace("|", "¦"), each.help + "".join(f"; also `/{alias}`" for alias in each.aliases))
        for each in COMMANDS
    ]
    assert listed == expected


def test_the_reference_has_every_subcommand_and_option():
    parser = build_parser()
    (commands,) = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    assert set(re.findall(r"^\| `ctxchat (\w+)", REFERENCE, re.MULTILINE)) == set(commands.choices)
    actions = [action for each in commands.choices.values() for action in each._actions]
    flags = {flag for action in actions if action.help != argparse.SUPPRESS for flag in action.option_strings}
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", REFERENCE)) == {flag for flag in flags if flag.startswith("--")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/(\w+\.md)\)", PAGES[0].read_text("utf-8"))) == {page.name for page in PAGES[1:]}
