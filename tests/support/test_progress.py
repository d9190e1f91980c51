"""The progress callback is checked before any work."""

import pytest
from writers import WRITERS

from gfbf_env import exploit, measure_speed, solve


@pytest.mark.parametrize("progress", [True, "yes", 1])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_progress_that_is_no_function_is_refused_before_any_work(writer, progress, tmp_path):
    with pytest.raises(ValueError, match="progress must be a function"):
        WRITERS[writer](tmp_path / "out", progress=progress)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("writer", ["tournament", "scorecard", "match"])
def test_a_progress_of_false_means_none(writer, tmp_path):
    assert WRITERS[writer](tmp_path / "a", progress=False) == WRITERS[writer](tmp_path / "b")


@pytest.mark.parametrize("function", [exploit, measure_speed, solve])
def test_work_without_a_folder_checks_its_progress_too(function):
    with pytest.raises(ValueError, match="progress must be a function"):
        function(progress=True)
