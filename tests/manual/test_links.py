"""Every page, heading and flag that the manual or the source refers to exists."""

import os
import re

import pytest

from tests.manual.pages import PAGES, ROOT, anchors_of, examples_of, links_of, text_of


def resolves(link, folder):
    path, _, anchor = link.partition("#")
    target = os.path.normpath(folder / path)
    return (ROOT / target).exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES)
def test_each_relative_link_and_anchor_resolves(page):
    here = ROOT / page
    links = [here.name + link if link.startswith("#") else link for link in links_of(page)]
    assert [link for link in links if not resolves(link, here.parent)] == []


def test_each_page_that_the_code_names_exists():
    folders = ("src", "tests", "benchmarks", "examples", "studies")
    files = [file for name in folders for file in (ROOT / name).rglob("*") if file.suffix in (".py", ".toml", ".jinja")]
    named = [
        (file, link) for file in files for link in re.findall(r"\bdocs/\w+\.md(?:#[\w-]+)?", file.read_text("utf-8"))
    ]
    assert named
    assert [(file.name, link) for file, link in named if not resolves(link, ROOT)] == []


def test_the_index_lists_every_page():
    assert set(PAGES) - {"README.md"} <= set(links_of("README.md"))


def test_each_command_in_an_example_has_its_flags(cli, monkeypatch):
    """This covers the examples that cannot be run, too."""
    monkeypatch.setenv("COLUMNS", "200")
    shell = "".join(one.code for page in PAGES for one in examples_of(page) if one.language in ("sh", "console"))
    # Quoted text holds another program's flags.
    shell = re.sub(r"'[^'\n]*'|# .*", "", shell.replace("\\\n", " "))
    used = {}
    for command, arguments in re.findall(r"(?<!--tasks )\bformatmix ([a-z]+) (.*)", shell):
        used.setdefault(command, set()).update(re.findall(r"--[a-z-]+", arguments))
    assert "eval" in used
    for command, flags in used.items():
        assert flags - set(re.findall(r"--[a-z-]+", cli(command, "--help").out)) == set(), command


@pytest.mark.parametrize("page", PAGES)
def test_every_fenced_block_says_its_language(page):
    """Otherwise nothing would tell an example from a command's output."""
    assert text_of(page).count("```") % 2 == 0
    assert {example.language for example in examples_of(page)} <= {"sh", "console", "python", "toml"}
