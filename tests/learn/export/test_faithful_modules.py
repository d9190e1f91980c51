"""A module's file is that module's policy, or the export says why not."""

import random
import sys
import warnings

import numpy as np
import onnx
import pytest
import torch
from paths import FORMATS, ROOT
from scipy.special import erf
from torch import nn
from torch.distributions import Categorical

import gfbf_env
from gfbf_env import BotError, export_bot, load_bot
from gfbf_env.bots.onnx_file import graph_of
from gfbf_env.networks.onnx_layers import plain_layers

SIZE = 256


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "bot.onnx"


@pytest.fixture(scope="module")
def positions():
    batch = gfbf_env.BatchEnv(200, seed=5)
    batch.reset()
    return [batch.step(batch.random_actions()) for _ in range(30)][-1][:2]


class Around(nn.Module):
    """A linear layer, and any function of it and the observations."""

    def __init__(self, function):
        super().__init__()
        self.layer, self.function = nn.Linear(SIZE, 7), function

    def forward(self, x):
        return self.function(4 * self.layer(x), x)


def outputs(module, rows):
    output = module.eval()(torch.tensor(rows).float())
    return (output[0] if isinstance(output, tuple) else output).detach().numpy().astype(float)


def assert_plays(path, weights, positions):
    weights = weights * positions[1]
    wanted = weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(load_bot(path).probabilities(*positions), wanted, atol=1e-5)


def test_a_module_that_ends_in_softmax_keeps_its_probabilities(path, positions):
    module = nn.Sequential(nn.Linear(SIZE, 9), nn.LeakyReLU(0.3), nn.Linear(9, 7), nn.Softmax(-1))
    assert_plays(export_bot(module, path), outputs(module, positions[0]), positions)


class AsInTianshou(nn.Sequential):
    """Its optional arguments are no state."""

    def forward(self, x, state=None, mask=None, temperature=2.0):
        logits = super().forward(x)
        return (logits if mask is None else logits * mask).log_softmax(-1), state, x[:, :1]


def test_torchs_exporter_gives_a_file_with_no_path_whose_layers_can_be_read(path, positions):
    layers = [nn.Linear(SIZE, 9), nn.Linear(9, 9), nn.Linear(9, 9), nn.Linear(9, 7)]
    for layer in layers[1:3]:  # exporters drop a bias of zeros, and store equal weights once
        layer.load_state_dict({"weight": layers[1].weight, "bias": torch.zeros(9)})
    module = AsInTianshou(*(each for layer in layers for each in (layer, nn.Tanh())))
    del module[-1]
    with warnings.catch_warnings(action="error"):
        export_bot(module, path)
    assert_plays(path, np.exp(outputs(module, positions[0])), positions)
    model = onnx.load(path)
    assert (model.ir_version, model.opset_import[0].version) == (8, 18)
    assert not [each for each in (ROOT, sys.prefix) if str(each).encode() in path.read_bytes()]
    wanted = [(layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in layers]
    np.testing.assert_equal(plain_layers(model.graph).layers, wanted)


def test_the_layers_of_a_plain_stack_can_be_read(path):
    module = nn.Sequential(nn.Linear(SIZE, 5, bias=False), nn.Dropout(), nn.ReLU(), nn.Linear(5, 7))
    weights = [each.detach().numpy() for each in module.parameters()]
    found = plain_layers(graph_of(load_bot(export_bot(module, path)))).layers
    np.testing.assert_equal(found, [(weights[0], np.zeros(5)), (weights[1], weights[2])])


def with_a_hook():
    module = nn.Sequential(nn.Linear(SIZE, 7))
    module[0].register_forward_hook(lambda layer, given, logits: logits * 3)
    return module


def with_trained_statistics():
    module = nn.Sequential(nn.Linear(SIZE, 9), nn.BatchNorm1d(9), nn.Dropout(), nn.Linear(9, 7))
    module(torch.randn(50, SIZE))
    return module


def shifted(by):
    module = nn.Linear(SIZE, 7)
    module.bias.data += by
    return module


AS_LOGITS = {
    "hook": with_a_hook,
    "batch norm and dropout": with_trained_statistics,
    "float64, len() and a distribution": lambda: Around(
        lambda y, x: Categorical(logits=y.double().reshape(len(x), -1)).logits
    ),
    "low": lambda: shifted(-100),
    "high": lambda: shifted(100),
}


@pytest.mark.parametrize("case", AS_LOGITS)
def test_the_file_is_the_module_in_evaluation_mode(path, positions, case):
    module = AS_LOGITS[case]()
    assert_plays(export_bot(module, path), np.exp(outputs(module, positions[0])), positions)


def test_a_softmax_that_underflows_on_the_legal_actions_keeps_their_odds(path, positions):
    layer = nn.Linear(SIZE, 7)
    layer.bias.data[6] = 200  # never legal
    export_bot(nn.Sequential(layer, nn.Softmax(1)), path)
    assert_plays(path, np.exp(outputs(layer, positions[0])), positions)


def test_logits_that_sum_to_one_early_in_a_game_are_not_taken_for_probabilities(path):
    layer, rounds = nn.Linear(468, 7), gfbf_env.observation_layout("history")["round"]
    layer.weight.data.zero_()[0, rounds.start + 6] = 1
    layer.bias.data = torch.eye(7)[2]
    positions = gfbf_env.BatchEnv(9, observation="history", seed=0).reset()[:2]
    export_bot(layer, path, observation="history")
    assert_plays(path, np.exp(outputs(layer, positions[0])), positions)


@pytest.mark.parametrize("scale", [1, 1e-3, 0])
def test_a_greedy_bot_takes_the_best_legal_action(path, positions, scale):
    module = nn.Linear(SIZE, 7).requires_grad_(False)
    module.weight *= scale
    module.bias[:] = torch.tensor([-1, -1, -1, -1, -1, -1, 9]) * scale  # the last is never legal
    values = np.where(positions[1], outputs(module, positions[0]), -np.inf)
    assert_plays(export_bot(module, path, greedy=True), np.eye(7)[values.argmax(1)], positions)


class Cell(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.cell, self.head = kind(SIZE, 8), nn.Linear(8, 7)

    def forward(self, x, state=None):
        state = self.cell(x, state)
        return self.head(state[0] if isinstance(state, tuple) else state), state


class Required(Cell):
    def forward(self, x, state):
        return super().forward(x, state)


class HandMade(Around):
    def forward(self, x, *, carry=None):
        logits = self.layer(x) + (0 if carry is None else carry[0])
        return logits, x.sum(1), [logits]


class Keeping(Around):
    total = 0

    def forward(self, x):
        self.total = self.total + self.layer(x)
        return self.total


REFUSED = {
    "GRU cell": (lambda: Cell(nn.GRUCell), "recurrent module.*\\(state\\)"),
    "LSTM cell": (lambda: Cell(nn.LSTMCell), "recurrent module"),
    "required state": (lambda: Required(nn.GRUCell), "recurrent module"),
    "bare GRU": (lambda: nn.GRU(SIZE, 7), "recurrent module"),
    "scripted": (lambda: torch.jit.script(nn.Linear(SIZE, 7)), "TorchScript"),
    "branch never seen": (lambda: Around(lambda y, x: -y if x.max() > 99 else y), "branches"),
    "loop": (lambda: Around(lambda y, x: sum([y] * int(x.min() + 1))), "loops on its input"),
    "branch on the batch": (lambda: Around(lambda y, _: -y if y.shape[0] > 5000 else y), "batch"),
    "lone row": (lambda: Around(lambda y, _: -y if len(y) == 1 else y), "other rows"),
    "rare draw": (lambda: Around(lambda y, _: -y if random.random() < 1e-9 else y), "random"),
    "rare noise": (lambda: Around(lambda y, _: y + (torch.rand_like(y) > 2)), "random"),
    "bfloat16": (lambda: Around(lambda y, _: y.bfloat16().tanh()), "bfloat16"),
    "float64 weights": (lambda: nn.Linear(SIZE, 7).double(), "float32.*Double"),
    "huge logits": (lambda: Around(lambda y, _: y.double() + 1e7), "logits reach 1e\\+07"),
    "hand-made state": (lambda: HandMade(None), "recurrent module.*\\(carry\\)"),
    "state inside": (lambda: Keeping(None), "keeps a state"),
    "batch as time": (lambda: nn.Sequential(nn.GRU(SIZE, 7)), "other rows"),
    "batch statistics": (lambda: Around(lambda y, _: y - y.mean(0)), "other rows"),
    "noise": (lambda: Around(lambda y, _: y + torch.randn_like(y)), "random"),
    "NaN": (lambda: Around(lambda y, _: y.log()), "NaN"),
    "dict": (lambda: Around(lambda y, _: {"logits": y}), "gave a dict"),
    "outside torch": (
        lambda: Around(lambda y, _: torch.from_numpy(erf(y.numpy()))),
        "outside torch",
    ),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("case", REFUSED)
def test_what_a_file_cannot_be_is_refused_with_the_cause(path, case):
    make, cause = REFUSED[case]
    module, generator = make(), torch.get_rng_state()
    with pytest.raises(ValueError, match=cause):
        export_bot(module, path)
    assert not path.exists() and module.training
    assert torch.equal(torch.get_rng_state(), generator)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [({"greedy": "yes"}, "greedy must be"), ({"training": {"x": object()}}, "JSON data")],
)
def test_bad_keywords_are_named(path, keywords, cause):
    with pytest.raises(ValueError, match=cause):
        export_bot(nn.Linear(SIZE, 7), path, **keywords)


def test_a_run_has_no_greedy_export(path):
    with pytest.raises(ValueError, match="no greedy export"):
        export_bot(FORMATS / "run-v1-ppo", path, greedy=True)


@pytest.mark.parametrize("name", ["weights.bin", "w" * 200])
def test_weights_in_another_file_are_refused_wherever_they_are(path, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(export_bot(nn.Linear(SIZE, 7), path))
    onnx.save(model, path, save_as_external_data=True, location=name, size_threshold=0)
    with pytest.raises(BotError, match="external data"):
        load_bot(path)
    model = onnx.load(path)
    model.metadata_props.add(key="location", value=name)
    onnx.save(model, "whole.onnx")
    assert load_bot("whole.onnx").metadata["location"] == name
