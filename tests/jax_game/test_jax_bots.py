"""Bot files as JAX functions, and layers as bot files."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from paths import FORMATS, ROOT

import gfbf_env
from gfbf_env.bots import champion
from gfbf_env.networks.onnx_layers import plain_layers

libraries = pytest.mark.libraries
SHIPPED = ROOT / "gfbf_env" / "bots" / "shipped"
NETWORKS = [
    *sorted(SHIPPED.glob("champion-v[12]-*")),
    FORMATS / "bot-v1.onnx",
    FORMATS / "run-v1-maskable_ppo" / "bot.onnx",
]


def positions(rules):
    batch = gfbf_env.BatchEnv(50, rules=rules, observation="history", seed=0)
    steps = [batch.reset(), *(batch.step(batch.random_actions()) for _ in range(59))][::3]
    return [np.concatenate(each) for each in zip(*(step[:2] for step in steps), strict=True)]


def assert_plays_as_onnxruntime(path):
    bot = gfbf_env.load_bot(path)
    rows, masks = positions(bot.rules)
    masks[:2] = [[0], [1]]
    found = gfbf_env.jax.policy(path)(rows, masks == 1)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, bot.probabilities(rows, masks), atol=1e-4)


def layers_of(*widths):
    rng = np.random.default_rng(0)
    shapes = itertools.pairwise(widths)
    return [(rng.normal(size=shape) / 8, rng.normal(size=shape[1])) for shape in shapes]


@libraries
@pytest.mark.parametrize("path", NETWORKS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_network_plays_as_in_onnxruntime(jax, path):
    assert_plays_as_onnxruntime(path)


@libraries
def test_so_do_layers_written_as_products_and_sums_beside_an_unused_node(jax, tmp_path):
    path = gfbf_env.jax.export_bot(layers_of(256, 7), tmp_path / "bot.onnx", activation="relu")
    model = onnx.load(path)
    layer = model.graph.node[1]
    product = helper.make_node("MatMul", layer.input[:2], ["product"])
    layer.CopyFrom(helper.make_node("Add", ["product", layer.input[2]], layer.output))
    model.graph.node.insert(1, product)
    model.graph.node.append(helper.make_node("Sigmoid", ["product"], ["unused"]))
    onnx.save(model, path)
    assert_plays_as_onnxruntime(path)


@pytest.mark.slow
def test_so_does_a_handover_from_todays_exporter(jax, tmp_path):
    settings = {"moves": 1, "descent_moves": 0, "games": 32, "scores": 0, "eval_games": 2}
    assert_plays_as_onnxruntime(gfbf_env.train("champion-2p", tmp_path, overrides=settings).bot)


@libraries
def test_a_policy_takes_one_row_or_any_batch_of_a_level_that_is_long_enough(jax):
    policy = gfbf_env.jax.policy("champion", num_players=3)
    rows, masks = positions(gfbf_env.Rules(3))
    wanted = gfbf_env.load_bot("champion", num_players=3).probabilities(rows, masks)
    np.testing.assert_allclose(jax.vmap(policy)(rows[:, :256], masks), wanted, atol=1e-4)
    with jax.enable_x64(True):
        found = policy(np.float64(rows).reshape(10, 100, -1), masks.reshape(10, 100, 7))
    assert found.dtype == np.float32
    np.testing.assert_allclose(np.reshape(found, (-1, 7)), wanted, atol=1e-4)
    with pytest.raises(ValueError, match="needs observation='counts'"):
        policy(rows[:, :206], masks)
    with pytest.raises(ValueError, match="shapes"):
        policy(rows, masks[0])


@libraries
def test_the_two_player_lookup_points_to_the_network_before_it(jax):
    with pytest.raises(gfbf_env.BotError, match="Use champion-v2"):
        gfbf_env.jax.policy("champion", num_players=2)


@libraries
def test_other_bots_are_refused_with_the_reason(jax):
    others = [
        ("heuristic", "code or a table"),
        ("random", "code or a table"),
        (FORMATS / "bot-v2.onnx", "memory"),
        (gfbf_env.mixture({"champion-v1": 1, "champion-v2": 1}), "mixture"),
        (SHIPPED / "solver.onnx", "LabelEncoder node|casts to"),
    ]
    for bot, reason in others:
        with pytest.raises(gfbf_env.BotError, match=reason):
            gfbf_env.jax.policy(bot)


@libraries
@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ([("Sigmoid", {})], "Sigmoid node"),
        ([("Softmax", {"axis": 0})], "axis 0"),
        ([("Cast", {"to": TensorProto.INT64}), ("Cast", {"to": TensorProto.FLOAT})], "INT64"),
    ],
)
def test_a_champion_that_is_not_understood_points_to_one_that_is(
    jax, nodes, reason, tmp_path, monkeypatch
):
    model = onnx.load(SHIPPED / "champion-v2-4p.onnx")
    for place, (kind, attributes) in enumerate(nodes):
        model.graph.node[-1].output[0] = f"before {place}"
        added = helper.make_node(kind, [f"before {place}"], ["probabilities"], **attributes)
        model.graph.node.append(added)
    onnx.save(model, tmp_path / "champion-v1-4p.onnx")
    monkeypatch.setattr(champion, "FOLDER", tmp_path)
    with pytest.raises(gfbf_env.BotError, match=f"{reason}.*Use champion-v2"):
        gfbf_env.jax.policy("champion-v1")


@libraries
@pytest.mark.parametrize(("size", "activation"), [(206, "relu"), (468, "tanh")])
def test_exported_layers_are_an_ordinary_bot(jax, size, activation, tmp_path):
    (first, last), path = layers_of(size, 16, 7), tmp_path / "bot.onnx"
    gfbf_env.jax.export_bot([first, last], path, activation=activation, num_players=3)
    onnx.checker.check_model(path, full_check=True)
    assert plain_layers(onnx.load(path).graph).activation.lower() == activation

    bot = gfbf_env.load_bot(path)
    assert bot.rules == gfbf_env.Rules(3)
    rows, masks = positions(bot.rules)
    hidden = rows[:, :size] @ first[0] + first[1]
    hidden = np.tanh(hidden) if activation == "tanh" else hidden.clip(0)
    weights = np.exp(hidden @ last[0] + last[1]) * masks
    wanted = weights / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(bot.probabilities(rows, masks), wanted, atol=1e-4)
    assert_plays_as_onnxruntime(path)


@libraries
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": layers_of(256, 8)}, "to 7 logits"),
        ({"layers": layers_of(255, 7)}, "206, 256, 468"),
        ({"layers": [(w.T, b) for w, b in layers_of(256, 8, 7)]}, "inputs, outputs"),
        ({"layers": []}, "shapes"),
        ({"layers": [(np.full((256, 7), np.nan), np.zeros(7))]}, "NaN"),
        ({"layers": {"params": 1}}, "pairs"),
        ({"activation": "gelu"}, "relu, tanh"),
        ({"path": "bot.npz"}, "ends in .onnx"),
    ],
)
def test_layers_that_are_no_bot_are_refused(jax, change, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = {"layers": layers_of(256, 7), "path": "bot.onnx", "activation": "relu"}
    with pytest.raises(ValueError, match=message):
        gfbf_env.jax.export_bot(**arguments | change)
    assert not list(tmp_path.iterdir())
