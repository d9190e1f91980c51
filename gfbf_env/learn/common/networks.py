"""The policy and value network, and where it runs."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gfbf_env.cards import ACTIONS
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.learn.common.columns import Columns
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief

# Below the best legal logit: enough to mean never, while exp() stays off its slow path.
ILLEGAL_LOGIT = -60.0
CRITIC_WIDTH = 64


class Network(nn.Module):
    """A policy on what a player sees, and a value that may also use the hidden cards.

    It computes in the precision of its inputs, and keeps its weights in float32.
    """

    columns: Columns

    def forward(
        self, obs: Tensor, masks: Tensor, privileged_obs: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Log-probabilities [7, n], and values [n] if `privileged_obs` is given.

        `obs` and `privileged_obs` have a row for each position, and only the network's `columns`.
        Actions come first, because torch is far quicker across long rows than along short ones.
        """
        raise NotImplementedError

    def on_whole_observations(self, size: int) -> nn.Module:
        """A copy of the policy, on the CPU: float observations [n, size] to logits [n, 7]."""
        raise NotImplementedError

    @torch.no_grad()
    def move_toward(self, other: "Network", rate: float) -> None:
        """Polyak averaging of the weights that the other learns. A rate of 1 copies them."""
        for own, theirs in zip(self.parameters(), other.parameters(), strict=True):
            if theirs.requires_grad:
                own.lerp_(theirs, rate)


class PolicyNetwork(Network):
    """An MLP with a policy head, and a value head that also reads the hidden cards."""

    def __init__(self, columns: Columns, hidden: Sequence[int], tanh: bool = False) -> None:
        super().__init__()
        self.columns = columns
        self.widths, self.tanh = list(hidden), tanh
        sizes = [len(columns.obs), *hidden]
        self.layers = nn.ModuleList(_linear(*pair) for pair in itertools.pairwise(sizes))
        self.head = _linear(sizes[-1], ACTIONS)
        self.critic = _linear(sizes[-1], CRITIC_WIDTH)
        # The critic's weights on the privileged columns. Checkpoints hold them under this name.
        self.secrets = nn.Parameter(torch.zeros(len(columns.privileged_obs), CRITIC_WIDTH))
        self.value = _linear(CRITIC_WIDTH, 1)

    @property
    def policy_layers(self) -> list[nn.Linear]:
        return cast(list[nn.Linear], [*self.layers, self.head])

    def initialise(self, generator: torch.Generator) -> "PolicyNetwork":
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                gain = {self.head: 0.01, self.value: 0.1}.get(layer, math.sqrt(2))
                nn.init.orthogonal_(layer.weight, gain, generator)  # type: ignore[arg-type]
                nn.init.zeros_(layer.bias)
        nn.init.normal_(self.secrets, std=0.1, generator=generator)
        return self

    def forward(
        self, obs: Tensor, masks: Tensor, privileged_obs: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        rows, hidden = len(obs), _padded(obs)
        for layer in self.policy_layers[:-1]:
            hidden = _apply(layer, hidden)
            hidden = hidden.tanh_() if self.tanh else hidden.relu_()
        logits = _apply(self.head, hidden)[:rows].T.contiguous().float()
        log_policy = masked_log_softmax(logits, masks)
        if privileged_obs is None:
            return log_policy, None
        cards, weights = _padded(privileged_obs.to(obs.dtype)), self.secrets.to(obs.dtype)
        features = _apply(self.critic, hidden).addmm_(cards, weights).relu_()
        return log_policy, (features.float() @ self.value.weight[0] + self.value.bias)[:rows]

    @torch.no_grad()
    def on_whole_observations(self, size: int) -> nn.Sequential:
        parts: list[nn.Module] = []
        for layer in self.policy_layers:
            copy = _linear(layer.in_features if parts else size, layer.out_features)
            copy.weight.zero_()[:, slice(None) if parts else self.columns.obs] = layer.weight.cpu()
            copy.bias.copy_(layer.bias)
            parts += [copy, nn.Tanh() if self.tanh else nn.ReLU()]
        return nn.Sequential(*parts[:-1])

    def load_policy(self, layers: Sequence[tuple[Array, Array]], rules: Rules, level: str) -> None:
        """Copy weights and biases that read whole observations, of this level or a shorter one."""
        # Any observation will do: it gives the entries that never change, which go into the bias.
        observation = BatchEnv(1, rules=rules, observation=level, seed=0).reset().observation[0]
        (weight, bias), *later = layers
        weight = np.pad(weight, ((0, 0), (0, len(observation) - weight.shape[1])))
        constant = np.setdiff1d(np.arange(len(observation)), self.columns.obs)
        first = weight[:, self.columns.obs], bias + weight[:, constant] @ observation[constant]
        for layer, (weight, bias) in zip(self.policy_layers, (first, *later), strict=True):
            layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})


def masked_log_softmax(logits: Tensor, masks: Tensor) -> Tensor:
    """Logits [7, n] of any size and masks [n, 7] to log-probabilities [7, n]."""
    illegal = masks.T == 0
    best = logits.detach().masked_fill(illegal, -torch.inf).amax(0)
    return (logits - best).masked_fill_(illegal, ILLEGAL_LOGIT).log_softmax(0)


def plain_network(sizes: Sequence[int], generator: torch.Generator) -> nn.Sequential:
    """Layers with ReLU between them, whose outputs start near zero."""
    parts: list[nn.Module] = []
    for place, pair in enumerate(itertools.pairwise(sizes), 2):
        layer, gain = _linear(*pair), 0.05 if place == len(sizes) else 1
        nn.init.orthogonal_(layer.weight, gain, generator)  # type: ignore[arg-type]
        nn.init.zeros_(layer.bias)
        parts += [layer, nn.ReLU(inplace=True)]
    return nn.Sequential(*parts[:-1])


def numpy_layers(parts: Iterable[nn.Module]) -> list[tuple[Array, Array]]:
    """The weight and the bias of each linear part."""
    linear = [part for part in parts if isinstance(part, nn.Linear)]
    return [(part.weight.numpy(force=True), part.bias.numpy(force=True)) for part in linear]


def _linear(inputs: int, outputs: int) -> nn.Linear:
    # skip_init leaves torch's global generator alone.
    return nn.utils.skip_init(nn.Linear, inputs, outputs)


def _padded(inputs: Tensor) -> Tensor:
    """oneDNN builds and keeps a kernel for each shape, so the shapes must be few."""
    missing = -len(inputs) % 64
    return functional.pad(inputs, (0, 0, 0, missing)) if missing else inputs


def _apply(layer: nn.Linear, inputs: Tensor) -> Tensor:
    return functional.linear(inputs, layer.weight.to(inputs.dtype), layer.bias.to(inputs.dtype))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # each backend fails in its own way
        reason = str(error).partition("\n")[0][:160]
        raise ValueError(f"device {brief(name)} cannot be used: {reason}") from None
    return device


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    if name != "auto":
        return getattr(torch, name)
    capabilities: dict[str, bool] = getattr(torch.cpu, "get_capabilities", dict)()
    native = capabilities.get("amx_bf16") or capabilities.get("avx512_bf16")
    return torch.bfloat16 if device.type == "cpu" and native else torch.float32
