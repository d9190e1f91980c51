import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from paths import ROOT

import gfbf_env
from gfbf_env import BotError, export_bot, load_bot


def small_module(inputs=256, outputs=7):
    torch.manual_seed(0)
    layers = torch.nn.Linear(inputs, 8), torch.nn.Tanh(), torch.nn.Linear(8, outputs)
    return torch.nn.Sequential(*layers)


@pytest.fixture(scope="module")
def bot_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "bot.onnx"
    return export_bot(small_module(), path, num_players=3, training={"method": "none"})


def test_the_file_plays_as_the_module_with_onnxruntime_alone(bot_file):
    rows, masks = gfbf_env.BatchEnv(50, num_players=3, seed=0).reset()[:2]
    logits = small_module()(torch.tensor(rows).float())
    wanted = logits.masked_fill(torch.tensor(masks) == 0, -torch.inf).softmax(1).detach()
    session = onnxruntime.InferenceSession(bot_file)
    got = session.run(["probabilities"], {"observation": rows, "action_mask": masks})[0]
    np.testing.assert_allclose(got, wanted, atol=1e-6)


def test_it_is_one_file_with_metadata_and_no_path(bot_file):
    assert list(bot_file.parent.iterdir()) == [bot_file]
    model = onnx.load(bot_file)
    assert (model.ir_version, model.opset_import[0].version) == (8, 17)
    for path in (ROOT, bot_file.parent, sys.prefix):
        assert str(path).encode() not in bot_file.read_bytes()
    bot = load_bot(bot_file)
    assert (bot.rules, bot.observation) == (gfbf_env.Rules(3), "counts")
    assert bot.metadata["training"] == {"method": "none"}


def test_other_rules_give_a_warning(bot_file):
    with pytest.warns(UserWarning, match="trained under Rules\\(num_players=3\\)"):
        load_bot(bot_file, num_players=5)


def test_a_file_cut_anywhere_is_named_as_cut_short(bot_file, tmp_path):
    data = bot_file.read_bytes()
    for length in [*range(40), *range(40, len(data), 97), *range(len(data) - 600, len(data))]:
        (tmp_path / "cut.onnx").write_bytes(data[:length])
        with pytest.raises(BotError, match="cut short"):
            load_bot(tmp_path / "cut.onnx")


@pytest.mark.parametrize("content", [b"hello, world", b"PK\3\4zip", b"\x80\x04pickle."])
def test_other_files_are_named_as_foreign(tmp_path, content):
    (tmp_path / "bot.onnx").write_bytes(content)
    with pytest.raises(BotError, match="foreign"):
        load_bot(tmp_path / "bot.onnx")


def test_another_projects_model_is_named_as_foreign(bot_file, tmp_path):
    model = onnx.load(bot_file)
    model.producer_name = "pytorch"
    del model.metadata_props[:]
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(BotError, match="foreign ONNX model"):
        load_bot(tmp_path / "other.onnx")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"env_version": "gfbf-v9"}, "incompatible observation layout"),
        ({"observation": "table"}, "incompatible observation layout"),
        ({"gfbf_format_version": "99"}, "Upgrade gfbf_env"),
        ({"rules": "{"}, "damaged metadata"),
        ({"rules": '{"jokers": 2}'}, "rules that this release does not have"),
    ],
)
def test_metadata_that_does_not_fit_is_refused(bot_file, tmp_path, change, cause):
    model = onnx.load(bot_file)
    onnx.helper.set_model_props(model, {p.key: p.value for p in model.metadata_props} | change)
    onnx.save(model, tmp_path / "changed.onnx")
    with pytest.raises(ValueError, match=cause):
        load_bot(tmp_path / "changed.onnx")


def test_a_whole_file_that_cannot_be_run_is_not_called_damaged(bot_file, tmp_path):
    model = onnx.load(bot_file)
    model.graph.node[2].op_type = "Unheard"
    onnx.save(model, tmp_path / "newer.onnx")
    with pytest.raises(BotError, match="onnxruntime cannot run.*Unheard"):
        load_bot(tmp_path / "newer.onnx")


@pytest.mark.parametrize("module", [small_module(inputs=10), small_module(outputs=3)])
def test_a_module_of_the_wrong_shape_leaves_the_old_file(tmp_path, module):
    (tmp_path / "bot.onnx").write_bytes(b"old")
    with pytest.raises(ValueError, match="must map float32"):
        export_bot(module, tmp_path / "bot.onnx")
    assert (tmp_path / "bot.onnx").read_bytes() == b"old"
    assert module.training


def test_the_plain_onnxruntime_script_plays_whole_games(bot_file):
    command = [sys.executable, ROOT / "agents" / "play_onnx.py", bot_file, "40"]
    words = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert 0 < int(words[3]) < int(words[5]) == 40
