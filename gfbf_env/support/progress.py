"""The callback through which long work reports how far it is."""

from collections.abc import Callable

from gfbf_env.support.checks import brief

Progress = Callable[[int, int], None]  # work done, and in all


def check_progress(progress: Progress | None) -> Progress | None:
    """The callback, or None for no reports. False means none too."""
    if callable(progress):
        return progress
    if progress is None or progress is False:
        return None
    raise ValueError(
        "progress must be a function of the work done and in all, such as "
        f"lambda done, total: print(done, total), not {brief(progress)}"
    )


def part_of(progress: Progress | None, before: int, total: int) -> Progress | None:
    """A callback for one part of a longer piece of work."""
    return None if progress is None else lambda done, _: progress(before + done, total)
