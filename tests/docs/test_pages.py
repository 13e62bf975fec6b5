"""What the manual names exists, and it names all that it should."""

import re

import pytest

from eat.settings import MECHANISMS
from ops import command_reference
from tests.support.documented import PAGES, ROOT, check_command, commands_in


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_link_exists(page):
    for words in commands_in(page):
        check_command(words)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_readme_lists_every_page_and_teams_every_switch():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
    assert [name for name in MECHANISMS if f"| `{name}` |" not in (ROOT / "docs/teams.md").read_text()] == []


def test_the_command_reference_is_current():
    assert command_reference.PAGE.read_text() == command_reference.page(), "Run: python -m ops.command_reference"
