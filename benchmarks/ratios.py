"""The ratios of docs/speed.md that `gfbf speed` leaves out. Run it while the machine is quiet.

python benchmarks/ratios.py recurrent | exact | text | writing | products | learning
"""

import re
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pyspiel
import torch
import typer
from open_spiel.python.algorithms.exploitability import nash_conv
from torch import Tensor, nn

import gfbf_env
from gfbf_env.learn.common.module_bot import ModuleBot
from gfbf_env.learn.config import load_config
from gfbf_env.learn.ppo.trainer import PPOTrainer
from gfbf_env.learn.registry import make_trainer
from gfbf_env.speed.workloads import like_quick

WIDTH = 64
app = typer.Typer(help=__doc__, add_completion=False)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def chances(logits: Tensor, masks: np.ndarray) -> np.ndarray:
    return logits.masked_fill(torch.tensor(masks) == 0, -torch.inf).softmax(-1).numpy()


class FeedForward(nn.Sequential):
    observation = "counts"

    def __init__(self, inputs: int) -> None:
        hidden = nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.Tanh()
        super().__init__(*hidden, nn.Linear(WIDTH, 7))

    @torch.no_grad()
    def probabilities(self, obs: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return chances(self(torch.tensor(obs).float()), masks)


class Recurrent(nn.Module):
    observation, state_size = "counts", WIDTH

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.body, self.head = nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, 7)
        self.memory = nn.GRUCell(WIDTH, WIDTH)

    def forward(self, obs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        state = self.memory(self.body(obs).relu(), state)
        return self.head(state), state

    @torch.no_grad()
    def step(self, obs: np.ndarray, masks: np.ndarray, states: np.ndarray) -> tuple:
        logits, after = self(torch.tensor(obs).float(), torch.tensor(states))
        return chances(logits, masks), after.numpy()


@app.command()
def recurrent(games: int = 100_000) -> None:
    """Times a match of a GRU bot against itself, and one of a feed-forward bot."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    inputs = gfbf_env.BatchEnv(1).reset().observation.shape[1]
    plain, gru = FeedForward(inputs), Recurrent(inputs)
    with tempfile.TemporaryDirectory() as folder:
        files = f"{folder}/plain.onnx", f"{folder}/gru.onnx"
        gfbf_env.export_bot(plain, files[0], observation="counts")
        gfbf_env.export_bot(gru, files[1], observation="counts", state_size=WIDTH)
        for form, bots in (("Python", (plain, gru)), ("ONNX", files)):
            matches = [partial(gfbf_env.evaluate, bot, bot) for bot in bots]
            for match in matches:
                match(games=400)
            peer, ours = (games / seconds(partial(match, games=games)) for match in matches)
            print(f"{form}: GRU {ours:,.0f} games/s, feed-forward {peer:,.0f}: {ours / peer:.2f}x")


@app.command()
def exact() -> None:
    """Times an exact figure, with the building of its tree, and OpenSpiel's for the same bot."""
    gfbf_env.exploit("honest", rules=gfbf_env.Rules.named("tiny-2p", max_rounds=1))  # compiles
    for name in ("tiny-2p", "tiny-3p"):
        rules = gfbf_env.Rules.named(name)
        same = {key: getattr(rules, key) for key in ("hand_size", "goods_to_win", "max_rounds")}
        own = {"players": rules.num_players, "deck": "{}:{}".format(*rules.deck)}
        game = pyspiel.load_game(gfbf_env.register_openspiel(), same | own)
        ours = seconds(partial(gfbf_env.exploit, "random", kind="exact", rules=rules))
        peer = seconds(partial(nash_conv, game, gfbf_env.to_openspiel("random", game)))
        print(f"{name}: exploit {ours:.3f} s, nash_conv {peer:.1f} s: {peer / ours:.0f}x")


@app.command()
def text() -> None:
    """Counts the calls a second of a model that takes 50 ms, with 32 games in flight and with 1."""

    def complete(messages: list[dict[str, str]]) -> str:
        time.sleep(0.05)
        return re.findall(r"\[.*?\]", messages[-1]["content"].splitlines()[-1])[0]

    def rate(in_flight: int, games: int) -> float:
        start = time.perf_counter()
        bot = gfbf_env.text_bot(complete, name="slow", in_flight=in_flight)
        calls = gfbf_env.evaluate(bot, "heuristic", games=games).text_usage["slow"]["calls"]
        return calls / (time.perf_counter() - start)

    rate(32, 4)  # compiles
    ours, peer = rate(32, 256), rate(1, 16)
    print(f"32 in flight: {ours:.0f} calls/s, one: {peer:.1f}: {ours / peer:.1f}x")


@app.command()
def writing(steps: int = 2000) -> None:
    """Times a step of `BatchEnv` with its random actions, and only filling that step's arrays."""
    batch = gfbf_env.BatchEnv(seed=0, reuse_buffers=True)
    outputs = batch.reset()
    works = (lambda: batch.step(batch.random_actions()), lambda: [a.fill(0) for a in outputs])
    times = np.median([[seconds(work) for work in works] for _ in range(steps)], axis=0)
    ours, peer = times / batch.num_games * 1e9
    print(f"a move {ours:.1f} ns, its output {peer:.1f} ns: {ours / peer:.1f}x")


@app.command()
def products(updates: int = 50) -> None:
    """Counts the multiply-adds that `quick` would make with dense layers, and a bare product's."""
    torch.set_num_threads(1)
    trainer, square = PPOTrainer(load_config("quick")), np.ones((512, 512), np.float32)
    network = trainer.average
    first, *later = (layer.weight.numel() for layer in (*network.layers, network.head))
    inputs = first + network.secrets.numel()
    whole = inputs + sum(later) + network.critic.weight.numel() + network.value.weight.numel()
    # Acting, then learning (forward and two products back, but none into the inputs), the magnet.
    each = whole + (3 * whole - inputs) + (first + sum(later))
    trainer.update()
    ours, peer = [], []
    for _ in range(updates):
        before, spent = trainer.main.samples, seconds(trainer.update)
        ours.append((trainer.main.samples - before) * each / spent / 1e9)
        peer.append(len(square) ** 3 / seconds(partial(np.matmul, square, square)) / 1e9)
    ours, peer = statistics.median(ours), statistics.median(peer)
    print(f"quick {ours:.1f}G multiply-adds/s, a product {peer:.1f}G: {ours / peer:.2f}x")


@app.command()
def learning(seeds: int = 3) -> None:
    """Times training until the bot's 95% interval among three heuristics is above 0, to 3 s."""
    torch.set_num_threads(1)

    def cpu_seconds(config: str, changes: dict[str, object], seed: int) -> float:
        trainer, spent = make_trainer(load_config(config, changes | {"seed": seed})), 0.0
        while trainer.moves < trainer.config.moves:
            start = time.process_time()
            while time.process_time() - start < 3:
                trainer.update()
            spent += time.process_time() - start
            bot = ModuleBot(trainer.policy(), "counts")
            if gfbf_env.evaluate(bot, "heuristic", games=2000, threads=1).interval[0] > 0:
                return round(spent)
        return np.inf

    make_trainer(load_config("quick")).update()  # compiles
    for config, changes in (("quick", {}), ("sb3", {}), ("sb3", like_quick())):
        print(config, changes, [cpu_seconds(config, changes, seed) for seed in range(seeds)])


if __name__ == "__main__":
    app()
