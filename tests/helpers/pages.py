"""Reading the manual's pages."""

import re

from paths import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def rows(name, first_heading):
    """The cells of the page's table that starts with this heading."""
    body = re.search(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", page(name), re.M)[1]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in body.splitlines()]


def snippets(text):
    return re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)


def run_snippet(snippet, text, names, capsys):
    """It must print exactly the text block that follows it on the page, or else nothing."""
    exec(snippet, names)
    shown = re.search(rf"{re.escape(snippet)}```\n\n```text\n(.*?)^```", text, re.M | re.S)
    assert capsys.readouterr().out == (shown[1] if shown else ""), snippet


def run_snippets(name, monkeypatch, capsys):
    """Run a page's Python, and check that it prints what the page shows."""
    monkeypatch.chdir(ROOT)
    text, names = page(name), {}
    assert len(snippets(text)) >= 2
    for snippet in snippets(text):
        run_snippet(snippet, text, names, capsys)
