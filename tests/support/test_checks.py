"""Arguments of the wrong kind, and extras that are missing, are named."""

import pytest

import gfbf_env
from gfbf_env.support.checks import require_extra


def test_a_folder_with_a_modules_name_is_not_that_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "some_logs").mkdir()
    with pytest.raises(ImportError, match=r"needs some_logs.*gfbf_env\[train\]"):
        require_extra("train", "Training", "json", "some_logs")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gfbf_env.train({"moves": 5}), "Give a dict as `overrides`"),
        (lambda: gfbf_env.sweep(None), "config must be the path of a TOML file"),
        (lambda: gfbf_env.train(overrides=["moves=5"]), "overrides must be a dict"),
        (lambda: gfbf_env.train(overrides={5: "moves"}), "overrides must be a dict"),
        (lambda: gfbf_env.load_record({}), "path of a game record"),
        (lambda: gfbf_env.Rules.from_file(None), "path of a rules file"),
        (lambda: gfbf_env.env().action_space(["player_0"]), "unknown agent"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
