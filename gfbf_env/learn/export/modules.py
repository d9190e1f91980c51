"""Running a user's torch module, and finding out whether a bot file can be that policy."""

import contextlib
import functools
import inspect
import pickle
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from gfbf_env.bots.protocol import describe
from gfbf_env.cards import ACTIONS
from gfbf_env.learn.export.generators import borrowed_generators
from gfbf_env.support.arrays import Array

TOLERANCE = 5e-4
ROWS_ALONE = range(1, 9)  # the cuts that have some rows asked one by one, as in a single game
_NOT_A_STATE = re.compile("mask|legal|action", re.IGNORECASE)
_NO_STATE = (
    "Give state_size for a forward(x, state) that returns (logits, next_state), "
    "or write a bot with new_player(rng) around it"
)


class Scores(nn.Module):
    """int8 observations [n, D] to the module's [n, 7]: logits, probabilities or values.

    Given states, it gives the next ones too.
    """

    def __init__(self, module: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.module, self.dtype = module, dtype

    def forward(self, observation: Tensor, state: Tensor | None = None) -> tuple[Tensor, ...]:
        if state is None:
            return (_first(self.module(observation.float())).to(self.dtype),)
        output = self.module(observation.float(), state)
        if not isinstance(output, tuple | list) or len(output) != 2:
            raise TypeError(f"it gave a {type(output).__name__}, not a pair")
        return output[0].to(self.dtype), output[1].float()


def device_of(module: nn.Module) -> torch.device:
    return next(module.parameters(), torch.empty(0)).device


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode with no gradients. The modes and the global generators are put back."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        with torch.no_grad(), borrowed_generators(device_of(module)):
            yield
    finally:
        for part, mode in modes.items():
            part.training = mode


def run(module: nn.Module, *inputs: Array) -> list[Array]:
    """The scores for observations, and the next states if it is given states."""
    rows, *states = inputs
    wanted = [(len(rows), ACTIONS), *(each.shape for each in states)]
    try:
        given = (torch.tensor(each, device=device_of(module)) for each in inputs)
        outputs = [each.cpu().numpy() for each in Scores(module, torch.float64)(*given)]
        if (shapes := [each.shape for each in outputs]) != wanted:
            raise ValueError(f"it gave shapes {shapes}, not {wanted}")
        if states and not np.isfinite(outputs[1]).all():
            raise ValueError("its next state is NaN or infinite")
    except Exception as error:
        state = f" and a state [n, {states[0].shape[1]}]" if states else ""
        raise ValueError(
            f"cannot export the module. It must map float32 observations [n, {rows.shape[1]}]"
            f"{state} to logits [n, {ACTIONS}]{state}: {describe(error)}"
        ) from error
    return outputs


def in_parts(play: Callable[..., Any], inputs: Sequence[Array], cuts: Sequence[int]) -> list[Array]:
    """`play`'s outputs, when it is given the rows in reverse order and in several batches."""
    outputs = map(play, *(np.split(each[::-1].copy(), cuts) for each in inputs))
    return [np.concatenate(each)[::-1] for each in zip(*outputs, strict=True)]


class Answers:
    """A module's answers in some positions. It is refused if they depend on anything else."""

    def __init__(
        self, module: nn.Module, inputs: Sequence[Array], masks: Array, greedy: bool, logits: bool
    ) -> None:
        """Unless they are known to be `logits`, scores that always sum to 1 are probabilities."""
        self._masks, self._greedy = masks, greedy
        generators = _generators_outside_torch()
        self.scores, *self._states = run(module, *inputs)
        if not np.isfinite(np.where(masks, self.scores, -np.inf).max(axis=1)).all():
            raise ValueError(
                "cannot export the module: it gives legal actions NaN or infinite scores"
            )
        self.are_probabilities = not (greedy or logits) and is_distribution(self.scores)
        # A draw from these would be frozen into the file, however rarely it changes an answer.
        if generators != _generators_outside_torch() or not self._agree(*run(module, *inputs)):
            raise ValueError(
                "cannot export the module: its answer can differ from call to call, so it is "
                f"random or keeps a state. {_NO_STATE}"
            )
        play = functools.partial(run, module)
        is_rowwise = self._agree(*in_parts(play, inputs, [2, len(masks) // 3]))
        with contextlib.suppress(ValueError):  # one that squeezes a lone row is right in the file
            is_rowwise &= self._agree(*in_parts(play, inputs, ROWS_ALONE))
        if not is_rowwise:
            raise ValueError(
                "cannot export the module: its answer for a row differs with the other rows of the "
                "batch, and each is a different game. Does a recurrent layer, a normalisation or a "
                f"softmax run along the batch?{self.rounding()}"
            )

    def distance(self, probabilities: Array, *states: Array) -> float:
        """How far a bot's answers are from the module's, at worst."""
        rows = np.ones(len(self.scores), np.bool_)
        if self.are_probabilities:  # where the legal ones underflow, the module has no answer
            rows = (self.scores * self._masks).sum(axis=1) > 1e-30
        wanted = self._logits(self.scores)[rows]
        gaps = [difference(probabilities[rows], wanted, self._masks[rows], self._greedy)]
        for theirs, own in zip(states, self._states, strict=False):
            gaps.append(np.abs(theirs - own).max() / max(np.abs(own).max(), 1))
        return np.max(gaps)

    def rounding(self) -> str:
        """A sentence for an error, if the scores are so large that rounding may be its cause."""
        size = np.abs(np.where(self._masks, self.scores, -np.inf).max(axis=1)).max()
        is_coarse = size * np.finfo(np.float32).eps > TOLERANCE / 10
        return f" Its logits reach {size:.2g}, where float32 rounds coarsely" if is_coarse else ""

    def _logits(self, scores: Array) -> Array:
        return np.log(np.maximum(scores, 1e-300)) if self.are_probabilities else scores

    def _agree(self, scores: Array, *states: Array) -> bool:
        policy = softmax(np.where(self._masks, self._logits(scores), -np.inf), axis=1)
        return self.distance(policy, *states) <= TOLERANCE


def is_distribution(scores: Array) -> bool:
    return bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=0.01))


def difference(probabilities: Array, scores: Array, masks: Array, greedy: bool) -> float:
    """How far `probabilities` are from the policy of these logits or values, at worst."""
    legal = np.where(masks, scores, -np.inf)
    if not greedy:
        return np.abs(probabilities - softmax(legal, axis=1)).max(initial=0)
    # By value, since rounding may break a tie either way.
    chosen = np.take_along_axis(legal, probabilities.argmax(axis=1)[:, None], 1)[:, 0]
    scale = np.where(np.isfinite(legal), np.abs(legal), 0).max(axis=1)
    return ((legal.max(axis=1) - chosen) / np.maximum(scale, 0.01)).max()


def refuse_a_state(module: nn.Module, observations: Array) -> None:
    """Called with the observations alone, such a module would forget everything at each move."""
    others = [*inspect.signature(module.forward).parameters.values()][1:]
    names = [
        each.name
        for each in others
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and not (isinstance(each.default, int | float | str) or _NOT_A_STATE.search(each.name))
    ]
    has_cells = any(isinstance(part, nn.RNNBase | nn.RNNCellBase) for part in module.modules())
    rows = torch.tensor(observations, device=device_of(module)).float()
    if names and (has_cells or _reads_its_output(module, rows, names)):
        raise ValueError(
            f"cannot export a recurrent module: its forward() takes a state ({', '.join(names)}). "
            f"{_NO_STATE}"
        )


def _reads_its_output(module: nn.Module, rows: Tensor, names: list[str]) -> bool:
    """Whether the logits change when the rest of the output is given back, as a state would be."""
    try:
        output = module(rows)
    except Exception:
        return False  # `run` names the cause
    rest = output[1:] if isinstance(output, tuple | list) else ()
    together = dict(zip(names[::-1], rest[::-1], strict=False))  # such as an LSTM's h and c
    for keywords in (*({name: each} for name in names for each in rest), together):
        with contextlib.suppress(Exception):  # it is not what that argument takes
            if not torch.equal(_first(module(rows, **keywords)), _first(output)):
                return True
    return False


def _first(output: object) -> Tensor:
    first = output[0] if isinstance(output, tuple | list) else output
    if not isinstance(first, Tensor):
        raise TypeError(f"it gave a {type(first).__name__}, not a tensor")
    return first


def _generators_outside_torch() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
