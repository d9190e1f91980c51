"""The manual's pages on bots and evaluation say what the code does."""

import dataclasses
import re

import pytest
from pages import rows, run_snippets

from gfbf_env import Rules, Tournament
from gfbf_env.arena.scorecards import Section
from gfbf_env.bots.loading import SHIPPED
from gfbf_env.bots.onnx_file import bot_metadata
from gfbf_env.bots.population import _STYLES


def listed(page, heading):
    return {name for row in rows(page, heading) for name in re.findall(r"`(.+?)`", row[0])}


@pytest.mark.parametrize("name", ["bots.md", "evaluation.md", "rollouts.md"])
def test_the_snippets(name, monkeypatch, capsys):
    run_snippets(name, monkeypatch, capsys)


def test_every_shipped_bot_and_metadata_key_is_listed():
    assert listed("bots.md", "Name") | listed("bots.md", "Style") == set(SHIPPED)
    assert listed("bots.md", "Metadata") == set(bot_metadata(Rules(), "table", {}))


def test_the_styles_have_the_listed_chances():
    for name, size, *cells in rows("bots.md", "Style"):
        style = _STYLES[name.strip("`")]
        assert size == (str(style.size) if style.size < 25 else "whole hand")
        chances = [f"{chance:.0%}" for chance in style[1:6]]
        if style.size == 1:
            chances[1] = ""
        if style.counts:
            chances[3:] = ["by the count"] * 2
        assert cells == chances


@pytest.mark.parametrize(("kind", "heading"), [(Tournament, "Key"), (Section, "Section's key")])
def test_every_field_of_a_result_is_described(kind, heading):
    fields = {field.name for field in dataclasses.fields(kind)}
    assert listed("evaluation.md", heading) == fields - {"rules", "seed", "out"}
