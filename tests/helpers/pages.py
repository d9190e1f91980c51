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


def run_snippets(name, monkeypatch, capsys):
    """Run a page's Python, and check that it prints what the page shows."""
    monkeypatch.chdir(ROOT)
    found, names = snippets(page(name)), {}
    assert len(found) >= 2
    for snippet in found:
        exec(snippet, names)
        printed = capsys.readouterr().out
        assert not printed or f"```text\n{printed}```" in page(name)
