"""The part of a live Stable-Baselines3 model that chooses its actions."""

import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from gfbf_env.adapters.gym.spaces import RULES_ATTRIBUTE
from gfbf_env.bots.protocol import describe
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import upper_bounds
from gfbf_env.learn.export import modules
from gfbf_env.learn.export.generators import borrowed_generators
from gfbf_env.learn.export.sb3_history import (
    MOVE_IT_INSIDE,
    History,
    are_raw,
    level_of,
    read_history,
    warn,
    was_normalised,
)
from gfbf_env.learn.export.writer import check_positions
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecNormalize

_LIBRARIES = ("stable_baselines3.", "sb3_contrib.")
RECURRENT = "is recurrent, and a bot file holds no state"


class Model(NamedTuple):
    actor: nn.Module  # float observations to logits, or to action values if it is `value_based`
    value_based: bool
    observation: str
    history: History
    moves: int


class _Normalise(nn.Module):
    """What `VecNormalize` does to an observation."""

    mean: Tensor
    spread: Tensor

    def __init__(self, wrapper: "VecNormalize") -> None:
        super().__init__()
        statistics, self.limit = wrapper.obs_rms, float(wrapper.clip_obs)
        assert not isinstance(statistics, dict)  # the observation is one array
        self.register_buffer("mean", torch.tensor(statistics.mean).float())
        self.register_buffer(
            "spread", torch.tensor(statistics.var + wrapper.epsilon).sqrt().float()
        )

    def forward(self, observations: Tensor) -> Tensor:
        return ((observations - self.mean) / self.spread).clamp(-self.limit, self.limit)


class _OwnLogits(nn.Module):
    """The logits from which a custom policy's own code would make its distribution."""

    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = copy.copy(policy)
        self.policy.action_dist = copy.copy(policy.action_dist)
        self.policy.action_dist.proba_distribution = lambda action_logits: action_logits

    def forward(self, observations: Tensor) -> Tensor:
        return self.policy.get_distribution(observations)


def is_from_sb3(source: object, name: str) -> bool:
    """Whether it has this base class. By name, since importing Stable-Baselines3 takes seconds."""
    bases = (each for each in type(source).__mro__ if each.__name__ == name)
    return any(each.__module__.startswith(_LIBRARIES) for each in bases)


def actor_of(model: "BaseAlgorithm") -> nn.Sequential:
    """A stock policy's own layers, not copies."""
    policy: Any = model.policy  # two libraries' policies, with no common type
    layers = policy.pi_features_extractor, policy.mlp_extractor.policy_net, policy.action_net
    return nn.Sequential(*layers)


def mean_of_quantiles(layer: nn.Module) -> nn.Module:
    """The layer that gives each action's mean. DQN's has one value an action, and is unchanged."""
    means = {k: v.unflatten(0, (-1, ACTIONS)).mean(dim=0) for k, v in layer.state_dict().items()}
    weight = means["weight"]
    mean = nn.utils.skip_init(nn.Linear, weight.shape[1], ACTIONS, device=weight.device)
    mean.load_state_dict(means)
    return mean


def from_model(model: "BaseAlgorithm") -> Model:
    from gfbf_env.learn.export.sb3_wrappers import check_wrappers, normalisers

    if model.action_space != spaces.Discrete(ACTIONS):
        raise ValueError(f"the model's actions are {model.action_space}, not Discrete({ACTIONS})")
    level, env = level_of(model.observation_space.shape), model.get_env()
    actor, value_based = _actor(model)
    if env is not None:
        with borrowed_generators(model.device):
            check_wrappers(env, _is_masked(model), [model, model.policy])
    scalers = normalisers(env)
    history = _history(model, value_based, scalers)
    actor = nn.Sequential(*(_Normalise(each).to(model.device) for each in scalers), actor)
    return Model(actor, value_based, level, history, int(model.num_timesteps))


def check_choices(model: "BaseAlgorithm", found: Model, rules: Rules) -> None:
    """Refuse a model that, asked in any of the library's ways, would not choose as `found` does."""
    from gfbf_env.learn.export.sb3_wrappers import normalisers

    rows, masks = check_positions(rules, found.observation)
    seen: Any = rows.astype(model.observation_space.dtype)
    for wrapper in normalisers(model.get_env()):
        seen = wrapper.normalize_obs(seen)
    try:
        with modules.evaluating(nn.ModuleList([model.policy, found.actor])):
            scores = found.actor(torch.tensor(rows, device=model.device).float()).cpu().numpy()
            gaps = _gaps(model, found.value_based, scores, seen, masks)
    except Exception as error:  # the policy may be the user's own code
        raise ValueError(
            f"cannot export the policy {type(model.policy).__name__}: {describe(error)}"
        ) from error
    for method, gap in gaps.items():
        if not gap <= modules.TOLERANCE:
            raise ValueError(
                f"cannot export the policy {type(model.policy).__name__}: the bot would differ "
                f"from its {method}() by {gap:.2g}. Export a torch module that gives its logits"
            )


def _gaps(
    model: Any, value_based: bool, scores: Array, seen: Array, masks: Array
) -> dict[str, float]:
    policy, inputs = model.policy, torch.tensor(seen, device=model.device)
    masking = {"action_masks": masks.astype(bool)} if _is_masked(model) else {}
    masks = masks if masking else np.ones_like(masks)
    best = np.eye(ACTIONS)[model.predict(seen, deterministic=True, **masking)[0]]
    gaps = {"predict": modules.difference(best, scores, masks, greedy=True)}
    if value_based:
        return gaps
    own = policy.get_distribution(inputs, **masking).distribution.probs.cpu().numpy()
    actions, _, logs = (each.cpu().numpy() for each in policy(inputs, **masking))
    drawn = own[np.arange(len(own)), actions]
    return {
        "get_distribution": modules.difference(own, scores, masks, greedy=False),
        "forward": np.abs(np.exp(logs) - drawn).max(),
        **gaps,
    }


def _is_masked(model: "BaseAlgorithm") -> bool:
    return is_from_sb3(model.policy, "MaskableActorCriticPolicy")


def _actor(model: "BaseAlgorithm") -> tuple[nn.Module, bool]:
    """The module, and whether it gives action values."""
    policy: Any = model.policy
    if hasattr(policy, "lstm_actor"):
        raise ValueError(f"cannot export a {type(model).__name__}: its policy {RECURRENT}")
    if hasattr(policy, "quantile_net"):
        network = policy.quantile_net
        *hidden, last = network.quantile_net
        return nn.Sequential(
            _plain(network.features_extractor), *hidden, mean_of_quantiles(last)
        ), True
    if hasattr(policy, "q_net"):
        network = policy.q_net
        if _is_stock(network):
            network = nn.Sequential(_plain(network.features_extractor), network.q_net)
        return network, True
    if not hasattr(policy, "action_dist"):
        raise ValueError(
            f"cannot export a {type(model).__name__}: its policy has neither an action "
            "distribution, as PPO's has, nor action values, as DQN's has"
        )
    if _is_stock(policy) and _is_stock(policy.mlp_extractor):
        return nn.Sequential(*map(_plain, actor_of(model))), False
    return _OwnLogits(policy), False


def _is_stock(part: nn.Module) -> bool:
    return type(part).__module__.startswith(_LIBRARIES)


def _plain(layer: nn.Module) -> nn.Module:
    from stable_baselines3.common.torch_layers import FlattenExtractor

    return layer.flatten if type(layer) is FlattenExtractor else layer


def _history(model: "BaseAlgorithm", value_based: bool, scalers: list["VecNormalize"]) -> History:
    """Refuses a model whose last observations were not the game's, wherever it saw them."""
    env, space = model.get_env(), model.observation_space
    last: Any = model._last_obs  # None until it has played in its present environment
    original: Any = model._last_original_obs
    if scalers:
        last = None if last is None else getattr(scalers[0], "old_obs", None)
    elif model.get_vec_normalize_env() is None and was_normalised(last, original, value_based):
        raise ValueError("the model was trained under VecNormalize: load it with that as its env")
    if last is not None and not are_raw(last):
        raise ValueError(
            "cannot export the model: its last observations are not the game's own, so a wrapper "
            f"or its environment transforms them. {MOVE_IT_INSIDE}"
        )
    noted = getattr(space, RULES_ATTRIBUTE, None)
    bounds = getattr(space, "high", None), upper_bounds(space.shape[0])  # type: ignore[index]
    if env is None and not np.array_equal(*bounds):  # type: ignore[arg-type]
        warn(
            "the model has no environment to check, and its observation space is not the game's. "
            "If a wrapper transformed its observations, the bot differs from the model"
        )
    has_rules = env is not None and env.has_attr("rules")
    present = env.get_attr("rules") if env is not None and has_rules else []
    present = [each for each in dict.fromkeys(present) if isinstance(each, Rules)]
    history = read_history(present, noted, last)
    if present and model._last_obs is None and model.num_timesteps:
        # It was trained elsewhere, so these rules count only if nothing else is known.
        first = history.first or present[0]
        if first not in present:
            warn(f"the model was made for the rules {first}, and is yet to play under {present[0]}")
        return History(first=first)
    return history
