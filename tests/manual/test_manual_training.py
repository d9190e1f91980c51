"""The manual's page on training says what the code does."""

import json
import subprocess
import sys

import pytest
from pages import page, rows, snippets
from paths import ROOT

import gfbf_env
from gfbf_env.learn.common.config import RunConfig
from gfbf_env.learn.descent.config import DescentConfig
from gfbf_env.learn.ppo.config import PPOConfig
from gfbf_env.learn.qpg.config import QPGConfig
from gfbf_env.learn.tabular.config import TabularConfig
from gfbf_env.learn.tree.config import TreeConfig

TABLES = {
    "Key": RunConfig,
    "`ppo` key": PPOConfig,
    "`qpg` key": QPGConfig,
    "`descent` key": DescentConfig,
    "`tree` key": TreeConfig,
    "`tabular` key": TabularConfig,
}
PAGES = {"`tree` key": "round-trees.md", "`tabular` key": "two-players.md"}


def key_rows(model):
    """A key that has a `final_` one shares its row."""
    left_out = {"algorithm", "rules"} if model is RunConfig else set(RunConfig.model_fields)
    fields, found = model.model_fields, []
    for name, field in fields.items():
        if name not in left_out and not name.startswith("final_"):
            names = [each for each in (name, f"final_{name}") if each in fields]
            defaults = (f"`{json.dumps(fields[each].default)}`" for each in names)
            found.append(
                [", ".join(f"`{n}`" for n in names), ", ".join(defaults), field.description]
            )
    return found


@pytest.mark.parametrize(("heading", "model"), TABLES.items())
def test_the_keys_are_the_configs(heading, model):
    assert rows(PAGES.get(heading, "training.md"), heading) == key_rows(model)


def test_the_snippets_train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(snippets(page("training.md"))), {})
    assert (tmp_path / "runs/short/bot.onnx").is_file()
    assert "score/random" in (tmp_path / "runs/own/metrics.csv").read_text()


def test_the_script_trains_and_scores(tmp_path):
    script = ROOT / "train" / "self_play.py"
    command = [sys.executable, script, "--moves", "1", "--players", "3", "--out", tmp_path / "run"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Against random" in done.stdout
    assert gfbf_env.load_bot(tmp_path / "run").rules.num_players == 3
