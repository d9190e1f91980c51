import gymnasium
import numpy as np
import onnx
import pytest
import torch
from paths import FORMATS
from torch import nn

import gfbf_env
from gfbf_env import BotError, Collector, export_bot, load_bot
from gfbf_env.engine.layout import SIZES

SIZE = SIZES["counts"]


class Recurrent(nn.Module):
    def __init__(self, finish=lambda logits, state: (logits, state)):
        super().__init__()
        torch.manual_seed(0)
        self.cell, self.head, self.finish = nn.GRUCell(SIZE, 8), nn.Linear(8, 7), finish

    def forward(self, x, state):
        state = self.cell(x, state)
        return self.finish(4 * self.head(state), state)


@pytest.mark.parametrize("softmax", [False, True])
def test_the_file_plays_as_the_module_along_whole_games(softmax, tmp_path):
    module = Recurrent(lambda logits, state: (logits.softmax(1) if softmax else logits, state))
    bot = load_bot(export_bot(module, tmp_path / "gru.onnx", state_size=8, num_players=2))
    assert (bot.state_size, bot.metadata["gfbf_format_version"]) == (8, "2")
    rollout = Collector(4, num_players=2).collect(bot, 120)
    assert rollout.done.any()
    states, module.finish = {}, lambda *both: both
    for row, key in enumerate(zip(rollout.game, rollout.player, strict=True)):
        obs = torch.tensor(rollout.observation[row : row + 1]).float()
        logits, states[key] = module(obs, states.get(key, torch.zeros(1, 8)))
        chances = (
            logits[0].masked_fill(torch.tensor(rollout.action_mask[row] == 0), -1e9).softmax(0)
        )
        assert chances[rollout.action[row]].item() == pytest.approx(
            rollout.probability[row], abs=1e-5
        )


@pytest.mark.parametrize(
    ("finish", "size", "cause"),
    [
        (lambda logits, state: (logits, state), 9, r"a state \[n, 9\]"),
        (lambda logits, state: (logits, state[:, :4]), 8, "it gave shapes"),
        (lambda logits, state: logits, 8, "not a pair"),
        (lambda logits, state: (logits, state / 0), 8, "next state is NaN"),
        (lambda logits, state: (logits, state - state.mean(0)), 8, "along the batch"),
        (lambda logits, state: (logits, state + torch.randn_like(state)), 8, "it is random"),
        (lambda logits, state: (logits, state), None, "Give state_size"),
        (lambda logits, state: (logits, state), 0, "state_size"),
    ],
)
def test_a_module_that_no_file_can_be_is_refused(finish, size, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        export_bot(Recurrent(finish), tmp_path / "gru.onnx", state_size=size)
    assert not list(tmp_path.iterdir())


def test_a_bot_of_format_2_plays_as_it_did():
    bot = load_bot(FORMATS / "bot-v2.onnx")
    rows, masks = gfbf_env.BatchEnv(1, seed=1).reset()[:2]
    first, state = bot.step(rows, masks)
    second = bot.step(rows, masks, state)[0]
    np.testing.assert_allclose([first[0, 2], second[0, 2]], [0.61067, 0.597533], atol=1e-5)
    env = gymnasium.make("gfbf/SingleAgent-v0", opponents=bot)
    obs = env.reset(seed=0)[0]
    assert (env.unwrapped.state()[: len(obs)] == obs).all()


def test_a_state_in_format_1_is_refused(tmp_path):
    model = onnx.load(FORMATS / "bot-v2.onnx")
    next(each for each in model.metadata_props if each.key == "gfbf_format_version").value = "1"
    onnx.save(model, tmp_path / "bot.onnx")
    with pytest.raises(BotError, match="incompatible"):
        load_bot(tmp_path / "bot.onnx")
