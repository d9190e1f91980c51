"""Bot files in Python, each with helper modules of its own."""

import builtins
import contextlib
import hashlib
import importlib.machinery
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from gfbf_env.support.files import read_text

MAX_SCRIPT_BYTES = 16 << 20
_NEVER_HIDDEN = sys.stdlib_module_names | {"__main__", "gfbf_env"}
_USING_IMPORTS = threading.RLock()


class Script:
    """One run of a bot file. It is also the importer of its helpers.

    Those are the modules in its folder, or in one that it adds to `sys.path`. They are run afresh
    for each Script, so neither another bot's module nor an earlier version stands in for one.
    """

    def __init__(self, path: Path) -> None:
        self.name, self._file = str(path), path.resolve()
        # Named after its path, so that a file such as random.py shadows no real module.
        self._main = f"gfbf_bot_{hashlib.sha256(os.fsencode(self._file)).hexdigest()[:12]}"
        self._sources = {self._main: read_text(path, "bot file", MAX_SCRIPT_BYTES)}
        self._outer: list[str] = []  # the program's sys.path
        self._added: list[str] = []  # to that
        self._modules: dict[str, ModuleType] = {}
        self._imported: dict[object, ModuleType] = {}
        self._importing = False
        self.digest = ""  # of its code, and of the text in its modules' variables, such as prompts

    def make_bot(self) -> Any:
        main = sys.modules[self._main] = self._modules[self._main] = ModuleType(self._main)
        main.__file__ = str(self._file)
        with self._own_imports():
            self.exec_module(main)
            if not callable(getattr(main, "make_bot", None)):
                raise AttributeError("it does not define make_bot()")
            bot = main.make_bot()
        values = [each for module in self._modules.values() for each in vars(module).items()]
        texts = [text for name, text in values if isinstance(text, str) and name[:2] != "__"]
        texts += [self._sources[name] for name in self._modules]
        self.digest = hashlib.sha256(ascii(texts).encode()).hexdigest()
        return bot

    def dumps(self, thing: object) -> bytes:
        """A pickle that holds the code and data that it needs from these modules."""
        with _USING_IMPORTS, _without_modules(list(self._sources)):
            return cloudpickle.dumps(thing)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        top, folder = name.partition(".")[0], str(self._file.parent)
        if top in sys.stdlib_module_names or (path is not None and top not in self._sources):
            return None
        usual = (each.find_spec(name, path) for each in sys.meta_path if type(each) is not Script)
        spec = next(filter(None, usual), None)
        if spec is None and path is None:
            spec = importlib.machinery.PathFinder.find_spec(name, [folder])
        if spec is None:
            return None
        place = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""])))
        folders = (Path(each).resolve() for each in (folder, *self._path_added()))
        if path is None and place.parent.resolve() not in folders:
            return None
        if spec.origin is None and spec.submodule_search_locations:  # a folder with no __init__.py
            self._sources[name] = ""
        elif isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            self._sources[name] = read_text(spec.loader.path, "bot's module", MAX_SCRIPT_BYTES)
        else:
            return spec
        spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name, variables = module.__name__, vars(module)
        self._modules[name] = module
        variables["__builtins__"] = vars(builtins) | {"__import__": self._import}
        file = variables.get("__file__") or name
        try:
            exec(compile(self._sources[name], file, "exec", dont_inherit=True), variables)
        except BaseException:
            del self._modules[name]
            raise

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_modules": {}, "_imported": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # Unpickled functions import in the usual way.
        sys.path += [each for each in self._added if each not in sys.path]

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """An import inside a function may run long after another bot's file has been loaded."""
        if self._importing:
            return builtins.__import__(name, globals, locals, fromlist, level)
        key = name, tuple(fromlist or ()), level, level and globals["__package__"]
        if key not in self._imported:
            with self._own_imports():
                self._imported[key] = builtins.__import__(name, globals, locals, fromlist, level)
        return self._imported[key]

    @contextlib.contextmanager
    def _own_imports(self) -> Iterator[None]:
        with _USING_IMPORTS, _without_modules(self._others()):
            sys.modules.update(self._modules)
            self._outer, self._importing = sys.path[:], True
            sys.path[:0] = self._added
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                self._added = self._path_added()
                sys.path[:], self._importing = self._outer, False

    def _path_added(self) -> list[str]:
        added = (each for each in sys.path if sys.path.count(each) > self._outer.count(each))
        return [str(Path(each).absolute()) for each in dict.fromkeys(added)]

    def _others(self) -> list[str]:
        """Other bots' helpers, and the program's own modules that have the name of one of ours."""
        tops = set()
        for name, module in list(sys.modules.items()):
            variables = getattr(module, "__dict__", {})
            if isinstance(loader := variables.get("__loader__"), Script):
                if loader is not self:
                    tops.add(name)
            elif "." not in name and name not in _NEVER_HIDDEN:
                ours, theirs = self._file.parent / f"{name}.py", str(variables.get("__file__"))
                if ours.is_file() and Path(theirs).resolve() != ours and "-packages" not in theirs:
                    tops.add(name)
        return [name for name in sys.modules if name.partition(".")[0] in tops]


@contextlib.contextmanager
def _without_modules(names: Sequence[str]) -> Iterator[None]:
    hidden = {name: sys.modules.pop(name) for name in names if name in sys.modules}
    try:
        yield
    finally:
        sys.modules.update(hidden)
