"""What a kernel's machine code can depend on: its module, and all of ours that this imports."""

import functools
import hashlib
import re
from pathlib import Path

_ROOT = Path(__file__).parents[2]
# Parsing the files would add a tenth of a second to every start. Relative imports are banned.
_IMPORT = re.compile(r"^ *(?:from (gfbf_env[\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def source_digest(module: Path) -> str:
    """A digest of every file whose code or constants can end up inside this module's kernels."""
    found, unread = {module}, [module]
    while unread:
        new = _imported(unread.pop()) - found
        found |= new
        unread += new
    return hashlib.sha256(b"".join(map(_contents, sorted(found)))).hexdigest()[:12]


@functools.cache
def _contents(file: Path) -> bytes:
    return file.read_bytes()


@functools.cache
def _imported(file: Path) -> set[Path]:
    modules: set[str] = set()
    for package, listed in _IMPORT.findall(_contents(file).decode()):
        names = re.findall(r"[\w.]+", listed)
        modules.update([package, *(f"{package}.{name}" for name in names)] if package else names)
    stems = [_ROOT.joinpath(*name.split(".")) for name in modules if name.startswith("gfbf_env")]
    files = [each for stem in stems for each in (stem.with_suffix(".py"), stem / "__init__.py")]
    return {each for each in files if each.is_file()}
