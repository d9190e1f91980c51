"""A digest of a Python object: all of its data, and all of the code that it can run.

There is none if that code could reach anything else, such as a file, a server or a variable of
the environment. What its constructor read is in its data by now, so that code is left out.
"""

import builtins
import dis
import functools
import hashlib
import pathlib
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

from gfbf_env.bots.protocol import LoadedBot

# These only compute, apart from the names below, so they are known by name and version.
_LIBRARIES = {
    *("gfbf_env", "numpy", "scipy", "torch", "jax", "jaxlib", "abc", "bisect", "builtins"),
    *("collections", "contextlib", "copy", "copyreg", "dataclasses", "enum", "fractions"),
    *("functools", "heapq", "itertools", "logging", "math", "operator", "random", "re"),
    *("statistics", "time", "typing"),
}
_READS = re.compile(
    r"open|read(_\w+|lines?)?|load\w*|from_?file|genfromtxt|fromregex|\w*memmap|text_bot|mixture"
    r"|exists|is_file|r?glob|iterdir|stat|globals|exec|input|__import__"
)
_CONSTRUCTORS = ("__init__", "__post_init__")
_ATOMS = (type(None), bool, int, float, complex, str, bytes, type(...), range, slice)


def digest_of_contents(thing: object) -> str:
    """An object with the method `identity()` is taken at its word. Any error means no digest."""
    walk = _Walk()
    walk.add(thing)
    return walk.hash.hexdigest()


class _Walk:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, object]] = {}  # it is kept, so that its id is not reused
        self._members: Callable[[type], list[object]] = functools.cache(_members)

    def add(self, thing: Any) -> None:
        if type(thing) in _ATOMS:
            self.hash.update(b"%d:" % len(thing) if isinstance(thing, bytes) else b",")
            self.hash.update(thing if isinstance(thing, bytes) else ascii(thing).encode())
        elif id(thing) in self._seen:
            self.hash.update(b"@%d" % self._seen[id(thing)][0])
        else:
            if type(thing) is not tuple:  # whether equal tuples are one object is an accident
                self._seen[id(thing)] = len(self._seen), thing
            self.hash.update(f"({type(thing).__name__}".encode())
            for part in self._parts(thing):
                self.add(part)
            self.hash.update(b")")

    def _parts(self, thing: Any) -> Iterable[object]:
        kind = type(thing)
        if kind in (tuple, list):
            return thing
        if kind in (dict, types.MappingProxyType):
            return thing.items()
        if kind in (set, frozenset):
            return sorted(map(digest_of_contents, thing))
        if isinstance(thing, LoadedBot):
            return [thing.policy]
        if isinstance(getattr(kind, "identity", None), types.FunctionType):
            if not isinstance(word := thing.identity(), str):
                _refuse()
            return [word]
        match thing:
            case types.ModuleType():
                return _library(thing.__name__) or [_plain(vars(thing))]
            case type():
                made = [getattr(thing, name, None) for name in _CONSTRUCTORS]
                return _library(thing.__module__, thing) or [self._members(thing), made]
            case types.FunctionType():
                return _function(thing)
            case types.CodeType():
                return [thing.co_code, thing.co_consts, thing.co_names, thing.co_exceptiontable]
            case types.BuiltinFunctionType() if isinstance(thing.__self__, types.ModuleType):
                return _library(thing.__self__.__name__, thing) or _refuse()
            case staticmethod() | classmethod():
                return [thing.__func__]
            case property():
                return [thing.fget, thing.fset]
            case functools.cached_property():
                return [thing.func]
            case pathlib.PurePath():
                return [str(thing)]
        if (torch := sys.modules.get("torch")) and isinstance(thing, torch.Tensor):
            return [str(thing.dtype), thing.detach().cpu().double().numpy()]
        reduced = thing.__reduce_ex__(4)
        if isinstance(reduced, str):  # it is pickled by name, as a ufunc or a cached function is
            inner, home = getattr(thing, "__wrapped__", None), getattr(thing, "__module__", "numpy")
            return [reduced, inner or _library(home, thing) or _refuse()]
        make, arguments, *rest = reduced
        given = [each for each in (make, *arguments) if each is not kind]
        items = [list(each) if isinstance(each, Iterator) else each for each in rest]
        # Its own attributes too, in case its pickle leaves out its weights.
        own = _library(kind.__module__, kind) or [self._members(kind), object.__getstate__(thing)]
        return [own, given, items]


def _library(module: str, thing: Any = None) -> list[object]:
    """What stands for a module that only computes, or for a thing in it. Empty for a user's."""
    top, name = module.partition(".")[0].lstrip("_"), getattr(thing, "__qualname__", "")
    if top not in _LIBRARIES:
        return _refuse() if top in sys.stdlib_module_names else []
    if _READS.fullmatch(name) or thing is builtins.eval:
        _refuse()
    version = getattr(sys.modules.get(top), "__version__", "") if top != "gfbf_env" else ""
    return [module, name, str(version)]


def _members(kind: type) -> list[object]:
    """The attributes and methods of a class and its bases, without the constructors."""
    return [_library(each.__module__, each) or _plain(vars(each)) for each in kind.__mro__]


def _plain(variables: Any) -> dict[str, object]:
    """Without Python's own bookkeeping."""
    return {
        name: value
        for name, value in variables.items()
        if name not in (*_CONSTRUCTORS, "__repr__", "_abc_impl")
        and (name[:2] != "__" or isinstance(value, types.FunctionType))
        and not isinstance(value, types.MemberDescriptorType)
    }


def _function(function: types.FunctionType) -> list[object]:
    code, variables = function.__code__, function.__globals__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    enclosed = [cell.cell_contents for name, cell in cells if name != "__class__"]
    if known := _library(variables["__name__"], function):
        return [known, enclosed]
    used: list[object] = []
    for step in _instructions(code):
        if step.opname == "IMPORT_NAME":
            used.append(_library(step.argval) or _refuse())
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            used.append(variables.get(step.argval, vars(builtins).get(step.argval)))
        elif step.opcode in dis.hasname and _READS.fullmatch(step.argval):
            _refuse()
    defaults = function.__defaults__, function.__kwdefaults__
    return [code, defaults, enclosed, used, _plain(vars(function))]


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _instructions(inner)


def _refuse() -> NoReturn:
    raise ValueError("something that decides the object's behaviour cannot be seen")
