"""The replies that a bot has paid for, kept so that an interrupted match need not pay again."""

import codecs
import contextlib
import hashlib
import json
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import filelock

from gfbf_env.bots.text.models import LOCAL_MAX_TOKENS, Reply
from gfbf_env.support.files import check_format, read_text, write_atomically

TRANSCRIPT_FORMAT = 2
MAX_TRANSCRIPT_BYTES = 4 << 30
_LINE_START = '{"format_version": '
_FILE_ACCESS = threading.Lock()


class Call(NamedTuple):
    model: str | None  # the identity of the model that replied, which format 1 lacks
    reply: Reply


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


class CallLog:
    """`calls` may be used again: those of the `transcript`, or else those `kept` from a stop."""

    def __init__(self, transcript: Path | None, kept: dict[str, Call]) -> None:
        self.transcript = transcript and transcript.absolute()
        self.calls = {} if transcript else kept
        self._of_match: dict[str, Call] | None = None
        if transcript is None:
            return
        _append(transcript, "")  # a file that cannot be written is refused before any call
        self._bytes_read = transcript.stat().st_size
        text = read_text(transcript, "transcript", MAX_TRANSCRIPT_BYTES)
        for number, line in enumerate(text.split("\n"), 1):
            if not self._take(line):
                raise ValueError(f"{transcript} is not a transcript: line {number} is not a call")
        with transcript.open("rb") as file:
            is_utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        if is_utf16:  # lines are added as ASCII
            write_atomically(transcript, text.encode())
            self._bytes_read = 0

    def get(self, key: str, pay: Callable[[], Call], details: Mapping[str, object]) -> Call:
        """The saved call, or else the one that `pay` makes, which is then saved."""
        if self.transcript is None:
            call = self.calls.get(key) or pay()
            if self._of_match is not None:
                self._of_match[key] = call
            return call
        if key not in self.calls:
            # Another process may be making this very call, or may have made it.
            lock = self.transcript.with_name(f".{key}.lock")
            with filelock.FileLock(lock):
                try:
                    self._read_new_lines(self.transcript)
                    if key not in self.calls:
                        self.calls[key] = pay()
                        _append(self.transcript, _line(key, self.calls[key], details))
                finally:
                    with contextlib.suppress(OSError):
                        lock.unlink()
        return self.calls[key]

    @contextlib.contextmanager
    def match(self) -> Iterator[None]:
        """With no transcript, an error that stops the match has this log in its `paid_calls`.

        Matches inside this one are part of it.
        """
        if self._of_match is not None:
            yield
            return
        self._of_match = used = dict[str, Call]()
        try:
            yield
        except BaseException as error:
            self.calls |= used
            if self.calls and not self.transcript:
                vars(error).setdefault("paid_calls", []).append(self)
            raise
        finally:
            self._of_match = None
        for key in used:
            self.calls.pop(key, None)

    def save(self, path: Path) -> None:
        """As a transcript that has the replies, but not the prompts."""
        _append(path, "".join(_line(key, call, {}) for key, call in self.calls.items()))

    def _read_new_lines(self, path: Path) -> None:
        with _FILE_ACCESS, path.open("a+b") as file:
            file.seek(self._bytes_read)
            whole = file.read().rpartition(b"\n")[0]
            self._bytes_read += len(whole)
            for line in whole.decode(errors="replace").split("\n"):
                self._take(line)

    def _take(self, line: str) -> bool:
        """Whether the line is a call, or may be skipped."""
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            return _is_unfinished(line.strip())
        if isinstance(entry, dict) and "format_version" in entry:
            check_format(str(self.transcript), entry["format_version"], TRANSCRIPT_FORMAT)
        match entry:
            case {"key": str(), "text": str(), "prompt_tokens": int(), "completion_tokens": int()}:
                entry.setdefault("cut_off", _reached_its_limit(entry))
                reply = Reply(**{name: entry[name] for name in Reply._fields if name in entry})
                self.calls.setdefault(entry["key"], Call(entry.get("model"), reply))
                return True
        return False


def _reached_its_limit(entry: dict) -> bool:
    """Format 1 does not say whether a reply was cut off, but the bot's name has its limit."""
    bot = str(entry.get("bot"))
    if limit := re.search(r"[?&]max_tokens=(\d+)$", bot):
        return entry["completion_tokens"] >= int(limit[1])
    return bot.startswith("hf:") and entry["completion_tokens"] >= LOCAL_MAX_TOKENS


def _line(key: str, call: Call, details: Mapping[str, object]) -> str:
    entry = {"format_version": TRANSCRIPT_FORMAT, "key": key, "model": call.model}
    return json.dumps({**entry, **details, **call.reply._asdict()}) + "\n"


def _append(path: Path, text: str) -> None:
    """The file is never rewritten, and gets one write, so other processes' lines stay whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _FILE_ACCESS, path.open("a+b") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        after_a_crash = text and file.read(1) not in (b"", b"\n")
        file.write((f"\n{text}" if after_a_crash else text).encode())


def _is_unfinished(line: str) -> bool:
    """Blank, or cut short by a crash. Skipping any other bad line would pay for its call again."""
    after_last_key = line.partition(f'"{Reply._fields[-1]}":')[2]
    return _LINE_START.startswith(line[: len(_LINE_START)]) and "}" not in after_last_key
