"""Stand-ins for a language model."""

import re
import zlib


def legal_answers(prompt):
    last = prompt.splitlines()[-1]
    assert last.startswith("Legal answers: ")
    return re.findall(r"\[.*?\]", last)


def any_answer(messages):
    """A legal answer that depends on the prompt alone."""
    answers = legal_answers(messages[-1]["content"])
    return answers[zlib.crc32(messages[-1]["content"].encode()) % len(answers)]


class Recording:
    """Keeps every call's messages, and fails once it has answered `most`."""

    def __init__(self, answer=any_answer, most=None):
        self.calls, self.answer, self.most = [], answer, most

    def __call__(self, messages):
        if self.most is not None and len(self.calls) >= self.most:
            raise ConnectionError("the line is down")
        self.calls.append(messages)
        return self.answer(messages)
