"""Writing a torch policy that has a state as one ONNX file."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from gfbf_env.bots.onnx_file import bot_metadata
from gfbf_env.bots.protocol import LoadedBot, describe
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import SIZES
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.learn.export import modules
from gfbf_env.learn.export.writer import checked_file
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

_GAMES, _MOVES = 32, 96

# Observations, masks and states, to an answer [n, 7] and the next states.
Step = Callable[[Array, Array, Array], tuple[Array, Array]]


class _Scores(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, observation: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        output = self.module(observation.float(), state)
        if not isinstance(output, tuple | list) or len(output) != 2:
            raise TypeError(f"it gave a {type(output).__name__}, not a pair")
        return output[0].float(), output[1].float()


def recurrent_bot_file(
    module: nn.Module,
    rules: Rules,
    observation: str,
    training: dict[str, Any],
    state_size: int,
    greedy: bool,
) -> bytes:
    """The file, once it is seen to play as the module does along games of random moves."""
    scores, device = _Scores(module), modules.device_of(module)
    size = SIZES[observation]

    def by_module(rows: Array, _: Array, states: Array) -> tuple[Array, Array]:
        try:
            given = (torch.tensor(each, device=device) for each in (rows, states))
            output, after = (each.cpu().numpy() for each in scores(*given))
            if (output.shape, after.shape) != ((len(rows), ACTIONS), states.shape):
                raise ValueError(f"it gave shapes {output.shape} and {after.shape}")
            if not np.isfinite(after).all():
                raise ValueError("its next state is NaN or infinite")
        except Exception as error:
            raise ValueError(
                f"cannot export the module. It must map float32 [n, {size}] ({observation!r} "
                f"observations) and a state [n, {state_size}] to logits [n, {ACTIONS}] and the "
                f"next state: {describe(error)}"
            ) from error
        return output.astype(np.float64), after

    def along_games(step: Step) -> tuple[Array, Array]:
        return _along_games(step, rules, observation, state_size)

    with modules.evaluating(scores):
        output, masks = along_games(by_module)
        if not np.isfinite(np.where(masks, output, -np.inf).max(axis=1)).all():
            raise ValueError(
                "cannot export the module: it gives legal actions NaN or infinite scores"
            )
        take_log = not greedy and modules.are_probabilities(output)

        def logits(output: Array) -> Array:
            return np.log(np.maximum(output, modules.LEAST_PROBABILITY)) if take_log else output

        def gap(answers: Array) -> float:
            return modules.difference(answers, logits(output), masks, greedy)

        again = logits(along_games(_in_parts(by_module))[0])
        if not gap(softmax(np.where(masks, again, -np.inf), axis=1)) <= modules.TOLERANCE:
            raise ValueError(
                "cannot export the module: its answer for a row depends on more than that row's "
                "observation and state. Is it random, does it keep a state of its own, or does a "
                "layer run along the batch?"
            )

        def gap_of_file(bot: LoadedBot) -> float:
            return gap(along_games(_in_parts(bot.step))[0])

        example = [
            torch.zeros(3, size, dtype=torch.int8, device=device),
            torch.zeros(3, state_size, device=device),
        ]
        metadata = bot_metadata(rules, observation, training, has_state=True)
        return checked_file(scores, example, metadata, take_log, greedy, gap_of_file)


def _in_parts(step: Step) -> Step:
    """Asks for one row alone, as a single game does, and then for the rest."""

    def split(*arrays: Array) -> tuple[Array, Array]:
        answers, states = zip(*map(step, *(np.split(each, [1]) for each in arrays)), strict=True)
        return np.concatenate(answers), np.concatenate(states)

    return split


def _along_games(step: Step, rules: Rules, observation: str, size: int) -> tuple[Array, Array]:
    """Its answers and the masks, at every turn of the same games each time."""
    batch = BatchEnv(_GAMES, rules=rules, observation=observation, seed=0)
    turn, answers, masks = batch.reset(), [], []
    states = np.zeros((_GAMES, rules.num_players, size), np.float32)
    for _ in range(_MOVES):
        seats = np.arange(_GAMES), turn.player
        answer, states[seats] = step(turn.observation, turn.action_mask, states[seats])
        answers.append(answer)
        masks.append(turn.action_mask)
        turn = batch.step(batch.random_actions())
        states[turn.terminated | turn.truncated] = 0
    return np.concatenate(answers), np.concatenate(masks)
