"""A module's file is that module's policy, or the export says why not."""

import sys
import warnings

import numpy as np
import onnx
import pytest
import torch
from paths import FORMATS, ROOT
from scipy.special import erf
from torch import nn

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
    assert (model.ir_version, model.opset_import[0].version) == (8, 17)
    assert not [each for each in (ROOT, sys.prefix) if str(each).encode() in path.read_bytes()]
    assert not any(node.name.startswith("/") for node in model.graph.node)  # the tracer's names
    wanted = [(layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in layers]
    np.testing.assert_equal(plain_layers(model.graph).layers, wanted)


def test_the_layers_of_a_plain_stack_can_be_read(path):
    module = nn.Sequential(nn.Linear(SIZE, 5, bias=False), nn.Dropout(), nn.ReLU(), nn.Linear(5, 7))
    weights = [each.detach().numpy() for each in module.parameters()]
    found = plain_layers(graph_of(load_bot(export_bot(module, path)))).layers
    np.testing.assert_equal(found, [(weights[0], np.zeros(5)), (weights[1], weights[2])])


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_what_torch_export_cannot_take_is_traced(path, positions):
    module = torch.jit.script(nn.Sequential(nn.Linear(SIZE, 7), nn.ELU()))
    assert_plays(export_bot(module, path), np.exp(outputs(module, positions[0])), positions)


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
    "scripted": (lambda: torch.jit.script(nn.GRUCell(SIZE, 7)), "recurrent module"),
    "hand-made state": (lambda: HandMade(None), "recurrent module.*\\(carry\\)"),
    "state inside": (lambda: Keeping(None), "keeps a state"),
    "batch as time": (lambda: nn.Sequential(nn.GRU(SIZE, 7)), "other rows"),
    "batch statistics": (lambda: Around(lambda y, _: y - y.mean(0)), "other rows"),
    "noise": (lambda: Around(lambda y, _: y + torch.randn_like(y)), "random"),
    "NaN": (lambda: Around(lambda y, _: y.log()), "NaN"),
    "dict": (lambda: Around(lambda y, _: {"logits": y}), "gave a dict"),
    "outside torch": (
        lambda: Around(lambda y, _: torch.from_numpy(erf(y.numpy()))),
        "cannot export",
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
