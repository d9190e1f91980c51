"""Bots from .py files. A pickled one carries its source, so a worker needs no import."""

import hashlib
import os
import pickle
import sys
import types
import warnings
from pathlib import Path
from typing import Any, Self

import cloudpickle

from gfbf_env.bots.protocol import PROMPT_KEY, BotError, LoadedBot, Policy, describe
from gfbf_env.support.files import read_text

MAX_SCRIPT_BYTES = 16 << 20


class _Script:
    """One run of a file, as a module."""

    def __init__(self, source: str, path: str, name: str) -> None:
        self.source, self.path, self.name = source, path, name
        # Named after its path, so that a file such as random.py shadows no real module.
        digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
        self._module = types.ModuleType(f"gfbf_bot_{digest}")
        self._module.__file__ = path
        self.register()
        try:
            exec(compile(source, path, "exec", dont_inherit=True), self._module.__dict__)
        except (Exception, SystemExit) as error:
            raise self._raised(error) from error

    def register(self) -> None:
        """Dataclasses and pickle find classes by this name, which each run of the file takes."""
        sys.modules[self._module.__name__] = self._module

    def make_bot(self) -> Policy:
        make_bot = getattr(self._module, "make_bot", None)
        if not callable(make_bot):
            raise BotError(f"{self.name} is not a bot file: it does not define make_bot()")
        try:
            return make_bot()
        except (Exception, SystemExit) as error:
            raise self._raised(error) from error

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, str]]:
        return type(self), (self.source, self.path, self.name)

    def __deepcopy__(self, _: object) -> Self:
        return self  # as for any module

    def _raised(self, error: BaseException) -> BotError:
        return BotError(f"bot file {self.name} raised {describe(error)}")


class ScriptBot(LoadedBot):
    """What a file's `make_bot()` returns."""

    def __init__(self, path: Path) -> None:
        source = read_text(path, "bot file", MAX_SCRIPT_BYTES)
        self._script = _Script(source, str(path.resolve()), str(path))
        digest = hashlib.sha256(source.encode()).hexdigest()
        policy = self._script.make_bot()
        known = policy.metadata if isinstance(policy, LoadedBot) else {}
        metadata = {key: value for key, value in known.items() if key == PROMPT_KEY}
        super().__init__(policy, str(path), metadata=metadata, digest=digest)

    def __getstate__(self) -> dict[str, Any]:
        try:
            packed = self._pack(self.policy)
        except BotError as error:
            warnings.warn(f"{error}. The copy calls make_bot() again instead", stacklevel=2)
            packed = None
        return self.__dict__ | {"_policy": packed}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        packed = state["_policy"]
        self.policy = self._script.make_bot() if packed is None else self._unpack(packed)

    def _pack(self, thing: Any) -> Any:
        self._script.register()
        try:
            return cloudpickle.dumps(thing)  # it also takes lambdas and local classes
        except Exception as error:
            raise BotError(
                f"the bot of {self._script.name} cannot be pickled: {describe(error)}"
            ) from error

    def _unpack(self, packed: Any) -> Any:
        self._script.register()
        return pickle.loads(packed)
