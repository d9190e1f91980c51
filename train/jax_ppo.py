"""PPO in self-play, jitted from end to end, in one file to copy. It needs no torch.

pip install '.[jax]' && python train/jax_ppo.py runs/jax-ppo.onnx [--updates 300] [--seed 0]
"""

import argparse
import functools
import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

import gfbf_env
import gfbf_env.jax

GAMES, STEPS, MINIBATCH, HIDDEN = 1024, 64, 2048, (128, 128)
LEARNING_RATE, CLIP, ENTROPY, DISCOUNT, GAE_LAMBDA = 2e-3, 0.2, 0.03, 0.997, 0.9
# Plain self-play goes round in circles, so a KL penalty draws it to a slow average of its weights.
MAGNET_WEIGHT, MAGNET_RATE = 0.2, 0.03

env = gfbf_env.jax.make(num_players=4)
Layers = list[tuple[Array, Array]]  # the last one gives the logits, and then the value


class Turns(NamedTuple):
    obs: Array
    mask: Array
    player: Array
    action: Array
    log_probability: Array
    value: Array
    rewards: Array
    done: Array


def new_layers(key: Array) -> Layers:
    shapes = list(itertools.pairwise([*env.observation_shape, *HIDDEN, env.num_actions + 1]))
    scales, keys = [1.0] * len(HIDDEN) + [0.01], jax.random.split(key, len(shapes))
    return [
        (jax.random.normal(key, shape) * scale / shape[0] ** 0.5, jnp.zeros(shape[1]))
        for key, shape, scale in zip(keys, shapes, scales, strict=True)
    ]


def forward(layers: Layers, obs: Array, mask: Array) -> tuple[Array, Array]:
    """Log-probabilities [n, 7] and values [n]."""
    hidden = obs.astype(jnp.float32)
    for weights, biases in layers[:-1]:
        hidden = jax.nn.relu(hidden @ weights + biases)
    outputs = hidden @ layers[-1][0] + layers[-1][1]
    return jax.nn.log_softmax(jnp.where(mask, outputs[:, :-1], -1e9)), outputs[:, -1]


def chosen(log_policy: Array, action: Array) -> Array:
    return (log_policy * jax.nn.one_hot(action, env.num_actions)).sum(1)


def play(layers: Layers, state: Any, key: Array) -> tuple[Any, Turns]:
    """One move in every game. Those that end are dealt again."""
    choosing, stepping, dealing = jax.random.split(key, 3)
    seen = state.observation, state.legal_action_mask
    log_policy, value = forward(layers, *seen)
    action = jax.random.categorical(choosing, log_policy)
    moved = jax.vmap(env.step)(state, action, jax.random.split(stepping, GAMES))
    fresh = jax.vmap(env.init)(jax.random.split(dealing, GAMES))
    done = moved.terminated | moved.truncated
    turns = Turns(
        *seen, state.current_player, action, chosen(log_policy, action), value, moved.rewards, done
    )
    return jax.tree.map(lambda *both: jax.vmap(jnp.where)(done, *both), fresh, moved), turns


def advantages(turns: Turns) -> Array:
    """GAE [steps, games] along each player's own turns. One whose sequel is unknown gets 0."""

    def back(later: tuple[Array, Array], turn: Turns) -> tuple[tuple[Array, Array], Array]:
        # For each player, what the rest of the game is worth, and whether the rollout shows that.
        worth = jnp.where(turn.done[:, None], turn.rewards, later[0])
        known = turn.done[:, None] | later[1]
        acts = turn.player[:, None] == jnp.arange(env.num_players)
        value = turn.value[:, None]
        advantage = (acts & known) * (DISCOUNT * worth - value)
        worth = jnp.where(acts, value + GAE_LAMBDA * advantage, worth)
        return (worth, known | acts), advantage.sum(1)

    unknown = jnp.zeros_like(turns.rewards[0]), jnp.zeros_like(turns.rewards[0], bool)
    return jax.lax.scan(back, unknown, turns, reverse=True)[1]


def loss(layers: Layers, magnet: Layers, turns: Turns, advantage: Array) -> Array:
    log_policy, value = forward(layers, turns.obs, turns.mask)
    ratio = jnp.exp(chosen(log_policy, turns.action) - turns.log_probability)
    scaled = advantage / (advantage.std() + 1e-8)
    gain = jnp.minimum(ratio * scaled, ratio.clip(1 - CLIP, 1 + CLIP) * scaled)
    entropy = -(jnp.exp(log_policy) * log_policy).sum(1)
    kl = (jnp.exp(log_policy) * (log_policy - forward(magnet, turns.obs, turns.mask)[0])).sum(1)
    error = value - turns.value - advantage
    return (error**2 - gain - ENTROPY * entropy + MAGNET_WEIGHT * kl).mean()


def adam(learner: Any, gradient: Layers, rate: Array) -> Any:
    """A learner is the layers, their gradients' two moments, and the count of steps."""
    layers, mean, square, steps = learner
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
    square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, square, gradient)
    rate *= jnp.sqrt(1 - 0.999 ** (steps + 1)) / (1 - 0.9 ** (steps + 1))
    layers = jax.tree.map(lambda x, m, s: x - rate * m / (s**0.5 + 1e-5), layers, mean, square)
    return layers, mean, square, steps + 1


def update(carry: Any, given: tuple[Array, Array]) -> tuple[Any, None]:
    (learner, magnet, state), (key, rate) = carry, given
    playing, shuffling = jax.random.split(key)
    move = functools.partial(play, learner[0])
    state, turns = jax.lax.scan(move, state, jax.random.split(playing, STEPS))
    samples = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), (turns, advantages(turns)))

    def learn(learner: Any, rows: Array) -> tuple[Any, None]:
        minibatch = jax.tree.map(lambda x: x[rows], samples)
        return adam(learner, jax.grad(loss)(learner[0], magnet, *minibatch), rate), None

    order = jax.random.permutation(shuffling, STEPS * GAMES).reshape(-1, MINIBATCH)
    learner, _ = jax.lax.scan(learn, learner, order)
    magnet = jax.tree.map(lambda m, x: m + MAGNET_RATE * (x - m), magnet, learner[0])
    return (learner, magnet, state), None


@functools.partial(jax.jit, static_argnames="updates")
def self_play(key: Array, updates: int) -> Layers:
    starting, dealing, updating = jax.random.split(key, 3)
    layers = new_layers(starting)
    zeros = jax.tree.map(jnp.zeros_like, layers)
    start = (layers, zeros, zeros, 0), layers, jax.vmap(env.init)(jax.random.split(dealing, GAMES))
    rates = LEARNING_RATE * jnp.linspace(1, 0.05, updates)
    (learner, *_), _ = jax.lax.scan(update, start, (jax.random.split(updating, updates), rates))
    return learner[0]


def train(out: str, updates: int, seed: int) -> dict[str, gfbf_env.Evaluation]:
    *hidden, (weights, biases) = self_play(jax.random.key(seed), updates)
    actor = [*hidden, (weights[:, :-1], biases[:-1])]
    gfbf_env.jax.export_bot(actor, out, activation="relu", rules=env.rules)
    return {
        bot: gfbf_env.evaluate(out, bot, games=4000, rules=env.rules)
        for bot in ("random", "heuristic")
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train a four-player bot by PPO in JAX.")
    parser.add_argument("out", help="the .onnx file to write")
    parser.add_argument("--updates", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not arguments.out.endswith(".onnx") or arguments.updates < 1:
        parser.error("give a file name that ends in .onnx, and at least one update")
    for name, score in train(arguments.out, arguments.updates, arguments.seed).items():
        low, high = score.interval
        print(
            f"Among {name} bots: {score.mean_return:+.3f}, 95% interval {low:+.3f} to {high:+.3f}"
        )
