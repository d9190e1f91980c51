"""The part of a live Stable-Baselines3 model that chooses its actions."""

import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from gfbf_env.bots.protocol import describe
from gfbf_env.cards import ACTIONS
from gfbf_env.envs.spaces import RULES_ATTRIBUTE
from gfbf_env.learn.export import modules, sb3_history
from gfbf_env.learn.export.graphs import is_unaltered
from gfbf_env.learn.export.sb3_history import History, check_observations, was_normalised
from gfbf_env.learn.export.writer import bot_file, check_positions
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecNormalize

_LIBRARIES = ("stable_baselines3.", "sb3_contrib.")


class Model(NamedTuple):
    actor: nn.Module  # float observations to logits, or to action values if it is `value_based`
    value_based: bool
    observation: str
    history: History
    moves: int
    live: "BaseAlgorithm | None" = None  # which is asked too, unless it was read from a file

    def file(self, level: str | None, notes: dict, greedy: bool, options: dict[str, Any]) -> bytes:
        """The bot file, for these arguments of `export_bot`."""
        own, size = self.observation, getattr(self.actor, "state_size", 0)
        if level not in (None, own):
            raise ValueError(f"the model takes {own!r} observations, not {brief(level)}")
        rules, greedy = sb3_history.choose_rules(self.history, options), greedy or self.value_based
        if self.live and not size:
            _check_choices(self.live, self, rules)
        notes = {"library": "stable-baselines3", "moves": self.moves} | notes
        return bot_file(self.actor, rules, own, notes, state_size=size, greedy=greedy, logits=True)


class Recurrent(nn.Module):
    """RecurrentPPO's actor, a turn at a time. The state is each layer's h, then each one's c."""

    def __init__(self, before: nn.Module, lstm: nn.LSTM, after: nn.Module) -> None:
        super().__init__()
        self.before, self.lstm, self.after = before, lstm, after
        self.state_size = 2 * lstm.num_layers * lstm.hidden_size

    def forward(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        parts, features = list(state.split(self.lstm.hidden_size, 1)), self.before(observations)
        for layer, weights in enumerate(self.lstm.all_weights):
            own = slice(layer, None, self.lstm.num_layers)
            parts[own] = torch.lstm_cell(features, parts[own], *weights)
            features = parts[layer]
        return self.after(features), torch.cat(parts, 1)


class _Normalise(nn.Module):
    """What `VecNormalize` does to an observation."""

    def __init__(self, wrapper: "VecNormalize") -> None:
        super().__init__()
        statistics, self.limit = wrapper.obs_rms, float(wrapper.clip_obs)
        assert not isinstance(statistics, dict)  # the observation is one array
        self.mean: Tensor = nn.Buffer(torch.tensor(statistics.mean).float())
        variance = torch.tensor(statistics.var + wrapper.epsilon)
        self.spread: Tensor = nn.Buffer(variance.sqrt().float())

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


def _is_from_sb3(source: object, name: str) -> bool:
    """Whether it has this base class. By name, since importing Stable-Baselines3 takes seconds."""
    bases = (each for each in type(source).__mro__ if each.__name__ == name)
    return any(each.__module__.startswith(_LIBRARIES) for each in bases)


def refuse_a_part(module: nn.Module, greedy: bool) -> None:
    """A part of a model that would not play as the model does."""
    if _is_from_sb3(module, "QNetwork") and not greedy:
        raise ValueError("a QNetwork gives action values: export its model, or add greedy=True")
    if _is_from_sb3(module, "BasePolicy") and not _is_from_sb3(module, "QNetwork"):
        raise ValueError("this is a Stable-Baselines3 policy: export the model that holds it")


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


def read(model: "BaseAlgorithm") -> Model:
    if not _is_from_sb3(model, "BaseAlgorithm"):
        raise ValueError(
            "can export a torch module, a run's folder or a Stable-Baselines3 model, "
            f"not {brief(model)}"
        )
    from gfbf_env.learn.export.sb3_wrappers import check_wrappers, normalisers

    if model.action_space != spaces.Discrete(ACTIONS):
        raise ValueError(f"the model's actions are {model.action_space}, not Discrete({ACTIONS})")
    level, env = sb3_history.level_of(model.observation_space.shape), model.get_env()
    scalers = normalisers(env)
    scaling = [_Normalise(each).to(model.device) for each in scalers]
    layers, value_based = _actor(model)
    if env is not None:
        check_wrappers(env, _is_masked(model))
    history = _history(model, value_based, scalers)
    actor: nn.Module = nn.Sequential(*scaling, *layers)
    if lstm := getattr(model.policy, "lstm_actor", None):
        actor = Recurrent(nn.Sequential(*scaling, layers[0]), lstm, nn.Sequential(*layers[1:]))
    return Model(actor, value_based, level, history, int(model.num_timesteps), model)


def _check_choices(model: "BaseAlgorithm", found: Model, rules: Rules) -> None:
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
    return _is_from_sb3(model.policy, "MaskableActorCriticPolicy")


def _actor(model: "BaseAlgorithm") -> tuple[list[nn.Module], bool]:
    """The layers, and whether they give action values."""
    policy: Any = model.policy
    if hasattr(policy, "quantile_net") and _is_stock(network := policy.quantile_net):
        *hidden, last = network.quantile_net
        return [_plain(network.features_extractor), *hidden, mean_of_quantiles(last)], True
    if hasattr(policy, "q_net"):
        network = policy.q_net
        layers = [_plain(network.features_extractor), network.q_net]
        return layers if _is_stock(network) else [network], True
    if not hasattr(policy, "action_dist"):
        raise ValueError(
            f"cannot export a {type(model).__name__}: its policy has neither an action "
            "distribution, as PPO's has, nor action values from a stock network, as DQN's has"
        )
    lstm = getattr(policy, "lstm_actor", None)
    if all(map(_is_stock, filter(None, [policy, policy.mlp_extractor, lstm]))):
        return list(map(_plain, actor_of(model))), False
    if lstm:
        raise ValueError(
            f"cannot export the recurrent policy {type(policy).__name__}, which has code of its "
            "own. Export a module with forward(x, state), and give state_size"
        )
    return [_OwnLogits(policy)], False


def _is_stock(part: nn.Module) -> bool:
    return type(part).__module__.startswith((*_LIBRARIES, "torch.")) and is_unaltered(part)


def _plain(layer: nn.Module) -> nn.Module:
    from stable_baselines3.common.torch_layers import FlattenExtractor

    return layer.flatten if type(layer) is FlattenExtractor and _is_stock(layer) else layer


def _history(model: "BaseAlgorithm", value_based: bool, scalers: list["VecNormalize"]) -> History:
    """Refuses a model whose last observations were not the game's, wherever it saw them."""
    env, space = model.get_env(), model.observation_space
    last: Any = model._last_obs  # None until it has played in its present environment
    original: Any = model._last_original_obs
    if scalers and not value_based and not np.issubdtype(space.dtype, np.floating):
        raise ValueError(
            f"cannot export the model: it acts on VecNormalize's fractions, but learned from them "
            f"cut to {space.dtype}. Train it on with float32 observations"
        )
    if scalers:
        last = None if last is None else getattr(scalers[0], "old_obs", None)
    elif model.get_vec_normalize_env() is None and was_normalised(last, original, value_based):
        raise ValueError("the model was trained under VecNormalize: load it with that as its env")
    check_observations(last, getattr(space, "high", None) if env is None else None)
    noted = getattr(space, RULES_ATTRIBUTE, None)
    present = [] if env is None else list(dict.fromkeys(env.get_attr("rules")))
    history = sb3_history.read_history(present, noted, last)
    if present and model._last_obs is None and model.num_timesteps:
        # It was trained elsewhere, so these rules count only if nothing else is known.
        return History(first=history.first or present[0])
    return history
