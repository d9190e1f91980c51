"""The API reference builds, and describes every public name."""

import re
import runpy

import pytest
from pages import rows
from paths import ROOT

import gfbf_env


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "tools" / "build_api.py"))


def has_written_docstring(entry):
    # Python gives a dataclass or a named tuple its signature as a docstring, and pdoc a subclass
    # that of its base.
    text = vars(entry.obj).get("__doc__") if entry.kind == "class" else entry.docstring
    return bool(text) and not text.startswith(f"{entry.name}(")


def test_the_page_has_an_entry_for_every_public_name(script, tmp_path):
    script["build"](tmp_path / "api.html")
    html = (tmp_path / "api.html").read_text(encoding="utf-8")
    assert sorted(re.findall(r'<section id="(\w+)"', html)) == sorted(gfbf_env.__all__)
    assert 'id="raw_env.snapshot"' in html


def test_every_public_name_and_method_has_a_docstring(script):
    members = script["document_package"]().members
    entries = [members[name] for name in gfbf_env.__all__ if name != "__version__"]
    classes = [entry for entry in entries if entry.kind == "class"]
    methods = [each for entry in classes for each in entry.own_members if each.kind == "function"]
    entries += [method for method in methods if not method.name.startswith("_")]
    assert [entry.qualname for entry in entries if not has_written_docstring(entry)] == []


def test_the_index_lists_every_public_name():
    listed = [name for row in rows("api.md", "Names") for name in re.findall(r"\w+", row[0])]
    assert sorted(listed) == sorted(gfbf_env.__all__)
