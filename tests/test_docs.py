"""The manual runs, and names everything that is public."""

import re
import shlex
import subprocess
import sys
from dataclasses import fields
from inspect import signature
from pathlib import Path

import pytest

import saddlewalk as sw
from saddlewalk.cli.app import app
from saddlewalk.model.training import Training

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("default::saddlewalk.ExtrapolationWarning")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    """A page's Python blocks share their names; in its console blocks, `$ saddlewalk` lines run."""
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for line in re.findall(r"^\$ (saddlewalk .*)", code, re.MULTILINE):
            subprocess.run([sys.executable, "-m", *shlex.split(line, comments=True)], check=True)


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs" / "reference.md").read_text()
    names = [*sw.__all__, *sw.report.__all__, *sw.export.__all__, *sw.systems.__all__]
    names += [name for name in dir(sw.Model) if not name.startswith("_")]
    kinds = sw.Model, sw.Score, sw.Linearization, Training
    names += [field.name for kind in kinds for field in fields(kind)]
    names += list(signature(sw.fit).parameters)
    names += [f"saddlewalk {command.callback.__name__}" for command in app.registered_commands]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
