"""The replies that a bot has paid for, kept so that an interrupted match need not pay again."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from gfbf_env.bots.text.models import Messages, Reply
from gfbf_env.support.files import check_format, read_text, write_atomically

TRANSCRIPT_FORMAT = 1
MAX_TRANSCRIPT_BYTES = 4 << 30
_LINE_START = '{"format_version": '


def call_key(identity: str, seed: int, messages: Messages) -> str:
    """The seed is that of one seat in one game, so like positions get replies of their own."""
    return hashlib.sha256(json.dumps([identity, seed, messages]).encode()).hexdigest()[:32]


class CallLog:
    """`replies` may be used again: those of the `transcript`, or else of a match that stopped."""

    def __init__(self, transcript: Path | None) -> None:
        self.transcript = transcript and transcript.absolute()
        self.replies: dict[str, Reply] = {}
        self._of_match: dict[str, Reply] | None = None
        if transcript is None:
            return
        text = ""
        if transcript.exists():
            text = read_text(transcript, "transcript", MAX_TRANSCRIPT_BYTES)
            self.replies = _replies_in(text, transcript)
        # Lines are added as UTF-8, so the file must be that, and must end its last line.
        whole = (text if text.endswith("\n") or not text else text + "\n").encode()
        if not transcript.exists() or transcript.read_bytes() != whole:
            write_atomically(transcript, whole)
        _append(transcript, "")  # a file that cannot be written is refused before any call

    def add(self, key: str, reply: Reply, details: Mapping[str, object]) -> None:
        if self.transcript:
            self.replies[key] = reply
            _append(self.transcript, _line(key, reply, details))
        elif self._of_match is not None:
            self._of_match[key] = reply

    @contextlib.contextmanager
    def match(self) -> Iterator[None]:
        """With no transcript, an error that stops the match has this log in its `paid_calls`."""
        if self.transcript:
            yield
            return
        self._of_match = new = dict[str, Reply]()
        try:
            yield
        except BaseException as error:
            self.replies |= new
            if self.replies:
                vars(error).setdefault("paid_calls", []).append(self)
            raise
        finally:
            self._of_match = None
        self.replies = {}

    def save(self, path: Path) -> None:
        """As a transcript that has the replies, but not the prompts."""
        _append(path, "".join(_line(key, reply, {}) for key, reply in self.replies.items()))


def _line(key: str, reply: Reply, details: Mapping[str, object]) -> str:
    entry = {"format_version": TRANSCRIPT_FORMAT, "key": key, **details, **reply._asdict()}
    return json.dumps(entry) + "\n"


def _append(path: Path, text: str) -> None:
    # One write, so that the lines of several threads or processes stay whole.
    with path.open("ab") as file:
        file.write(text.encode())


def _is_unfinished(line: str) -> bool:
    """Blank, or cut short by a crash. Skipping any other bad line would pay for its call again."""
    after_last_key = line.partition(f'"{Reply._fields[-1]}":')[2]
    return _LINE_START.startswith(line[: len(_LINE_START)]) and "}" not in after_last_key


def _replies_in(text: str, path: Path) -> dict[str, Reply]:
    replies = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            if _is_unfinished(line):
                continue
            entry = None
        if isinstance(entry, dict) and "format_version" in entry:
            check_format(path, entry["format_version"], TRANSCRIPT_FORMAT)
        match entry:
            case {
                "key": str(key),
                "text": str(reply),
                "prompt_tokens": int(read),
                "completion_tokens": int(written),
            }:
                replies[key] = Reply(reply, read, written)
            case _:
                raise ValueError(f"{path} is not a transcript: line {number} is not a call")
    return replies
