"""A saved Stable-Baselines3 model, read from its JSON and tensors alone: nothing in it is run."""

import base64
import io
import json
import pickle
import pickletools
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gfbf_env.bots.onnx_file import MAX_BOT_BYTES
from gfbf_env.bots.protocol import describe
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import SIZES
from gfbf_env.envs.spaces import RULES_ATTRIBUTE
from gfbf_env.learn.export import sb3_history
from gfbf_env.learn.export.sb3_models import Model, Recurrent, mean_of_quantiles
from gfbf_env.support.arrays import Array
from gfbf_env.support.files import AnyPath, read_bytes

_ACTIVATION = re.compile(r"<class 'torch\.nn\.modules\.(?:activation|linear)\.(\w+)'>")
_STOCK_EXTRACTOR = "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>"
_LAST_OBSERVATIONS = ("_last_obs", "_last_original_obs")
_NUMBERS = re.compile(r"[iuf][1248]")
_LOAD_IT = (
    "Reading it would run the code inside it. If you trust the file, load it with "
    "Stable-Baselines3 and give the model to gfbf_env.export_bot"
)


class _Layout(NamedTuple):
    layers: str  # the prefix of the weights of a stack of layers
    head: str | None  # that of the last layer, where it is not in the stack
    activation: type[nn.Module]  # by default


_ACTOR_CRITIC = _Layout("mlp_extractor.policy_net.", "action_net.", nn.Tanh)
_LAYOUTS = {
    "stable_baselines3.common.policies": _ACTOR_CRITIC,
    "sb3_contrib.common.maskable.policies": _ACTOR_CRITIC,
    "sb3_contrib.common.recurrent.policies": _ACTOR_CRITIC,
    "stable_baselines3.dqn.policies": _Layout("q_net.q_net.", None, nn.ReLU),
    "sb3_contrib.qrdqn.policies": _Layout("quantile_net.quantile_net.", None, nn.ReLU),
}


def from_zip(source: AnyPath) -> Model:
    if not (path := Path(source)).exists():
        raise FileNotFoundError(f"there is no run or model at {path}")
    data, weights = _open(path)
    try:
        layout = _stock_layout(path, data, weights)
        space = data["observation_space"]
        level = sb3_history.level_of(tuple(space.get("_shape") or ()))
        actor = _rebuild(data, weights, SIZES[level], layout)
        value_based = layout.head is None
        # Its last observations show whether a wrapper changed them.
        last, original = (_array(data.get(key), SIZES[level]) for key in _LAST_OBSERVATIONS)
        if sb3_history.was_normalised(last, original, value_based):
            raise _uses(path, "VecNormalize, which is saved apart from it and must be its env")
        highs = re.findall(r"[^\s\[\]]+", space["high"])  # printing may have left some out
        sb3_history.check_observations(last, None if "..." in highs else np.array(highs, float))
        history = sb3_history.read_history([], space.get(RULES_ATTRIBUTE), last)
        return Model(actor, value_based, level, history, int(data["num_timesteps"]))
    except (LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise ValueError(
            f"{path} is no model with the game's {ACTIONS} discrete actions: {describe(error)}"
        ) from error


def _open(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    content = read_bytes(path, "Stable-Baselines3 model", MAX_BOT_BYTES)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = ("data", "policy.pth")
            if max(archive.getinfo(name).file_size for name in names) > MAX_BOT_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BOT_BYTES >> 20} MB")
            data, weights = map(archive.read, names)
        return json.loads(data), torch.load(io.BytesIO(weights), "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise _uses(path, "more than tensors in its weights") from None
    except Exception as error:  # damage shows as almost any kind of error
        raise ValueError(
            f"{path} is no run's folder, and cannot be read as a Stable-Baselines3 model: "
            f"{describe(error)}"
        ) from error


def _stock_layout(path: Path, data: dict[str, Any], weights: dict[str, Tensor]) -> _Layout:
    """Refuses every model that its weights and the layout do not describe in full."""
    options, layout = data["policy_kwargs"], _LAYOUTS.get(data["policy_class"].get("__module__"))
    if layout is None:
        raise _uses(path, "a policy other than the stock MlpPolicy or MlpLstmPolicy")
    stock_extractor = options.get("features_extractor_class") in (None, _STOCK_EXTRACTOR)
    if not stock_extractor or any("features_extractor." in name for name in weights):
        raise _uses(path, "a features extractor of its own")
    if options.get("lstm_kwargs"):
        raise _uses(path, "lstm_kwargs")
    named = _ACTIVATION.fullmatch(options.get("activation_fn", str(layout.activation)))
    if named is None:
        raise _uses(path, "an activation that is not one of torch's classes")
    return layout._replace(activation=getattr(nn, named[1]))


def _uses(path: Path, problem: str) -> ValueError:
    return ValueError(f"{path} uses {problem}. {_LOAD_IT}")


def _rebuild(
    data: dict[str, Any], weights: dict[str, Tensor], inputs: int, layout: _Layout
) -> nn.Module:
    actions = data["action_space"]
    if "log_std" in weights or (str(actions["n"]), str(actions["start"])) != (str(ACTIONS), "0"):
        raise TypeError("its actions are not the game's")
    if depth := sum(name.startswith("lstm_actor.weight_hh") for name in weights):
        width = weights["lstm_actor.weight_hh_l0"].shape[1]
        lstm = nn.LSTM(inputs, width, depth, device="meta").to_empty(device="cpu")
        _load(lstm, weights, "lstm_actor.")
        return Recurrent(nn.Identity(), lstm, _stack(weights, width, layout))
    return _stack(weights, inputs, layout)


def _stack(weights: dict[str, Tensor], inputs: int, layout: _Layout) -> nn.Module:
    stack = nn.Sequential()
    while (matrix := weights.get(f"{layout.layers}{len(stack)}.weight")) is not None:
        stack.append(nn.utils.skip_init(nn.Linear, inputs, len(matrix))).append(layout.activation())
        inputs = len(matrix)
    head = nn.utils.skip_init(nn.Linear, inputs, ACTIONS)
    if layout.head is None:
        _load(stack[:-1], weights, layout.layers)
        return nn.Sequential(*list(stack)[:-2], mean_of_quantiles(stack[-2]))
    _load(stack, weights, layout.layers)
    _load(head, weights, layout.head)
    return stack.append(head)


def _load(module: nn.Module, weights: dict[str, Tensor], prefix: str) -> None:
    own = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
    module.load_state_dict(own)


def _array(saved: object, size: int) -> Array | None:
    """[n, size] from a pickled array, by reading the pickle's opcodes, which runs none of them."""
    if not isinstance(saved, dict):
        return None
    try:
        values = [
            each for _, each, _ in pickletools.genops(base64.b64decode(saved[":serialized:"]))
        ]
        content = max((each for each in values if isinstance(each, bytes | bytearray)), key=len)
        (dtype,) = (each for each in values if isinstance(each, str) and _NUMBERS.fullmatch(each))
        return np.frombuffer(content, dtype).reshape(-1, size)
    except ValueError:
        return None
