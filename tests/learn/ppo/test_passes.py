import numpy as np
import pytest
import torch

from gfbf_env.learn.common import transfers
from gfbf_env.learn.common.columns import Columns
from gfbf_env.learn.common.networks import PolicyNetwork
from gfbf_env.learn.common.threads import torch_threads
from gfbf_env.learn.config import load_config
from gfbf_env.learn.ppo import learner, passes
from gfbf_env.learn.ppo.passes import DensePasses
from gfbf_env.learn.ppo.sparse_passes import SparsePasses
from gfbf_env.learn.registry import make_trainer

ROWS = 700


def network(inputs, cards, hidden, seed):
    generator = torch.Generator().manual_seed(seed)
    made = PolicyNetwork(Columns(np.arange(inputs), np.arange(cards)), hidden)
    for parameter in made.parameters():
        torch.nn.init.normal_(parameter, std=0.1, generator=generator)
    return made


def decisions(inputs, cards):
    rng = np.random.default_rng(0)
    tables = [
        rng.integers(4, size=(ROWS, n)) * (rng.random((ROWS, n)) < 0.4) for n in (inputs, cards)
    ]
    masks = rng.random((ROWS, 7)) < 0.5
    masks[:, 0] = True
    return [each.astype(np.int8) for each in (*tables, masks)]


@pytest.mark.parametrize("max_norm", [1e-3, 1e9])
@pytest.mark.parametrize(
    ("inputs", "cards", "hidden"), [(152, 61, [128, 128]), (64, 0, [64]), (5, 130, [192, 64, 256])]
)
def test_sparse_products_give_torchs_outputs_and_gradients(inputs, cards, hidden, max_norm):
    given = decisions(inputs, cards)
    minibatches = torch.randperm(ROWS, generator=torch.Generator().manual_seed(0)).split(
        [65, 1, 634]
    )
    results = []
    for kind, more in ((DensePasses, (torch.device("cpu"), torch.float32)), (SparsePasses, ())):
        own = network(inputs, cards, hidden, seed=1)
        run = kind(own, network(inputs, cards, hidden, seed=2).requires_grad_(False), *more)
        found = list(map(torch.tensor, run.infer(*given)))
        for outputs in run.forward([*map(torch.tensor, given)], minibatches):
            loss = outputs.log_policy[0].mean() + (outputs.values - 1).square().mean()
            run.backward(loss, max_norm)
            found += [*outputs, *(each.grad / min(1, max_norm) for each in own.parameters())]
            with torch.no_grad():
                own.head.weight *= 0.9  # the next minibatch must see this
        results.append(found)
    torch.testing.assert_close(*results, rtol=1e-4, atol=2e-5)


def small_trainer(**changes):
    settings = {"games": 300, "steps": 16, "minibatch": 1024, "hidden": [64, 64]}
    return make_trainer(load_config("quick", settings | changes))


def test_training_on_sparse_products_is_the_same_on_any_threads():
    states = []
    for threads in (1, 2, 5):
        with torch_threads(1):
            trainer = small_trainer()
        with torch_threads(threads):
            for _ in range(3):
                trainer.update()
            assert torch.get_num_threads() == threads
        states.append(trainer.state_dict())
    assert trainer.main.sparse
    for state in states[1:]:
        np.testing.assert_equal(state, states[0])


@pytest.mark.parametrize("shift", [0, -500])
def test_sparse_products_train_the_same_network_however_low_its_logits(shift):
    trainers = small_trainer(precision="float32"), small_trainer()
    trainers[1].main.network.head.bias.data += shift
    trainers[1].main.magnet.head.bias.data += shift
    dense, sparse = (each.update() for each in trainers)
    assert sparse == pytest.approx(dense, abs=2e-5) and dense["policy/approx_kl"] > 1e-4


@pytest.mark.parametrize("changes", [{"precision": "float32"}, {"hidden": [64, 50]}])
def test_other_settings_keep_torchs_products(changes):
    assert not small_trainer(**changes).main.sparse


def test_a_step_of_the_games_costs_a_network_one_transfer(monkeypatch):
    trainer, calls = small_trainer(precision="float32", past_share=0, exploiter_share=0), []

    def counted(device, *arrays):
        calls.append(arrays)
        return transfers.unpack(torch.from_numpy(transfers.pack(*arrays)), *arrays)

    monkeypatch.setattr(passes, "to_device", counted)
    monkeypatch.setattr(learner, "to_device", counted)
    trainer.update()
    assert len(calls) == 16 + 1  # and one for the whole rollout
    monkeypatch.undo()
    unpacked = small_trainer(precision="float32", past_share=0, exploiter_share=0)
    unpacked.update()
    np.testing.assert_equal(trainer.state_dict(), unpacked.state_dict())
