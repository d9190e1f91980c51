"""Running a user's torch module, and finding out whether a bot file can be that policy."""

import contextlib
import inspect
import re
from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from gfbf_env.bots.protocol import describe
from gfbf_env.cards import ACTIONS
from gfbf_env.learn.export.generators import borrowed_generators
from gfbf_env.support.arrays import Array

TOLERANCE = 5e-4
LEAST_PROBABILITY = 1e-37  # about the least float32, so that a legal action's log is finite
_NOT_A_STATE = re.compile("mask|legal|action", re.IGNORECASE)
_NO_STATE = (
    "Give state_size for a forward(x, state) that returns (logits, next_state), "
    "or write a bot with new_player(rng) around it"
)


class Scores(nn.Module):
    """int8 observations [n, D] to the module's float32 [n, 7]: logits, probabilities or values."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, observation: Tensor) -> Tensor:
        return _first(self.module(observation.float())).float()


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


def checked_scores(
    scores: Scores, rows: Tensor, masks: Array, observation: str, greedy: bool, surely_logits: bool
) -> tuple[Array, bool]:
    """The module's logits or values, and whether they are the log of its output.

    Refuses a module whose answer for a position depends on anything but that position.
    """
    _refuse_a_state(scores.module, rows)
    first = _run(scores, rows, observation)
    take_log = not (greedy or surely_logits) and are_probabilities(first)

    def logits(output: Array) -> Array:
        return np.log(np.maximum(output, LEAST_PROBABILITY)) if take_log else output

    def agrees(output: Array) -> bool:
        return difference(policy, logits(output), masks, greedy) <= TOLERANCE

    if not np.isfinite(np.where(masks, first, -np.inf).max(axis=1)).all():
        raise ValueError("cannot export the module: it gives legal actions NaN or infinite scores")
    policy = _policy_of(logits(first), masks, greedy)
    if not agrees(_run(scores, rows, observation)):
        raise ValueError(
            "cannot export the module: its answer to the same observations differs from call to "
            f"call, so it is random or keeps a state. {_NO_STATE}"
        )
    parts = rows.flip(0).tensor_split([2, len(rows) // 3])
    if not agrees(np.concatenate([_run(scores, part, observation) for part in parts])[::-1]):
        raise ValueError(
            "cannot export the module: its answer for a row differs with the other rows of the "
            "batch, and each is a different game. Does a recurrent layer, a normalisation or a "
            "softmax run along the batch?"
        )
    return logits(first), take_log


def difference(probabilities: Array, scores: Array, masks: Array, greedy: bool) -> float:
    """How far `probabilities` are from the policy of these logits or values, at worst."""
    if not greedy:
        return np.abs(probabilities - _policy_of(scores, masks, greedy)).max()
    # By value, since rounding may break a tie either way.
    legal = np.where(masks, scores, -np.inf)
    chosen = np.take_along_axis(legal, probabilities.argmax(axis=1)[:, None], 1)[:, 0]
    scale = np.where(np.isfinite(legal), np.abs(legal), 0).max(axis=1)
    return ((legal.max(axis=1) - chosen) / np.maximum(scale, 0.01)).max()


def _run(scores: Scores, rows: Tensor, observation: str) -> Array:
    """The scores for these observations, or a ValueError that says what a module must do."""
    try:
        result = scores(rows)
        if result.shape != (len(rows), ACTIONS):
            raise ValueError(f"it gave shape {tuple(result.shape)} for {len(rows)} rows")
    except Exception as error:
        raise ValueError(
            f"cannot export the module. It must map float32 [n, {rows.shape[1]}] "
            f"({observation!r} observations) to logits [n, {ACTIONS}]: {describe(error)}"
        ) from error
    return result.detach().cpu().numpy().astype(np.float64)


def are_probabilities(scores: Array) -> bool:
    """Logits have no reason to be a distribution in every position."""
    return bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=0.01))


def _policy_of(scores: Array, masks: Array, greedy: bool) -> Array:
    legal = np.where(masks, scores, -np.inf)
    return np.eye(ACTIONS)[legal.argmax(axis=1)] if greedy else softmax(legal, axis=1)


def _refuse_a_state(module: nn.Module, rows: Tensor) -> None:
    """Called with the observations alone, such a module would forget everything at each move."""
    module = getattr(module, "_orig_mod", module)  # what torch.compile was given
    module = module.module if isinstance(module, nn.DataParallel) else module
    names = [name for name in _other_arguments(module) if not _NOT_A_STATE.search(name)]
    has_cells = any(map(_is_recurrent_layer, module.modules()))
    if names and (has_cells or _reads_its_output(module, rows.float(), names)):
        raise ValueError(
            f"cannot export a recurrent module: its forward() takes a state ({', '.join(names)}). "
            f"{_NO_STATE}"
        )


def _first(output: object) -> Tensor:
    first = output[0] if isinstance(output, tuple | list) else output
    if not isinstance(first, Tensor):
        raise TypeError(f"it gave a {type(first).__name__}, not a tensor")
    return first


def _is_recurrent_layer(layer: nn.Module) -> bool:
    scripted_from = getattr(nn, getattr(layer, "original_name", ""), type(layer))
    return issubclass(scripted_from, nn.RNNBase | nn.RNNCellBase)


def _other_arguments(module: nn.Module) -> list[str]:
    """Those of `forward`, after the observations, that may hold a tensor."""
    if isinstance(module, torch.jit.ScriptModule):
        return [each.name for each in module.forward.schema.arguments[2:]]  # type: ignore[attr-defined]
    others = [*inspect.signature(module.forward).parameters.values()][1:]
    named = (each for each in others if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return [each.name for each in named if not isinstance(each.default, int | float | str)]


def _reads_its_output(module: nn.Module, rows: Tensor, names: list[str]) -> bool:
    """Whether the logits change when the rest of the output is given back, as a state would be."""
    try:
        output = module(rows)
    except Exception:
        return False  # _run names the cause
    rest = output[1:] if isinstance(output, tuple | list) else ()
    together = dict(zip(names[::-1], rest[::-1], strict=False))  # such as an LSTM's h and c
    for keywords in (*({name: each} for name in names for each in rest), together):
        with contextlib.suppress(Exception):  # it is not what that argument takes
            if not torch.equal(_first(module(rows, **keywords)), _first(output)):
                return True
    return False
