"""Build the API reference from the docstrings: python tools/build_api.py [FILE.html]"""

import sys
from pathlib import Path

import pdoc.doc
import pdoc.render

import gfbf_env


def document_package() -> pdoc.doc.Module:
    # pdoc reads only names that are loaded, and the package loads each on first use.
    public = {name: getattr(gfbf_env, name) for name in dir(gfbf_env)}
    package = pdoc.doc.Module(gfbf_env)
    # pdoc takes a class under a second name, such as raw_env, for a variable.
    for name, value in public.items():
        if isinstance(value, type) and value.__name__ != name:
            origin = (value.__module__, value.__qualname__)
            package.members[name] = pdoc.doc.Class("gfbf_env", name, value, origin)
    return package


def build(out: Path) -> None:
    package = document_package()
    pdoc.render.configure(search=False, footer_text=f"gfbf_env {gfbf_env.__version__}")
    out.write_text(pdoc.render.html_module(package, {"gfbf_env": package}), encoding="utf-8")


if __name__ == "__main__":
    page = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs/api.html"
    build(page)
    print(page)
