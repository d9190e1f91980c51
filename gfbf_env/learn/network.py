"""The policy and value network, and where it runs."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gfbf_env.cards import ACTIONS
from gfbf_env.checks import brief

# Finite, so that an illegal action's probability times its logarithm is 0 and not NaN.
ILLEGAL_LOGIT = -1e9


class PolicyNetwork(nn.Module):
    """Observations [n, D] to logits [n, 7] and the acting player's value [n]."""

    def __init__(self, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        # skip_init leaves torch's global generator alone.
        self.layers = nn.ModuleList(
            nn.utils.skip_init(nn.Linear, *pair) for pair in itertools.pairwise(sizes)
        )
        self.head = nn.utils.skip_init(nn.Linear, sizes[-1], ACTIONS + 1)

    def initialise(self, generator: torch.Generator) -> "PolicyNetwork":
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                gain = 0.01 if layer is self.head else math.sqrt(2)
                nn.init.orthogonal_(layer.weight, gain, generator)  # type: ignore[arg-type]
                nn.init.zeros_(layer.bias)
        return self

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = observations
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        output = self.head(hidden).float()
        return output[:, :ACTIONS], output[:, ACTIONS]


def run_network(network: nn.Module, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    """Log-probabilities [7, n] and values [n], computed in the observations' precision.

    Actions come first, because torch is far quicker across long rows than along short ones.
    """
    reduced = observations.dtype == torch.bfloat16
    with torch.autocast(observations.device.type, torch.bfloat16, enabled=reduced):
        logits, values = network(observations)
    return logits.T.contiguous().masked_fill(masks == 0, ILLEGAL_LOGIT).log_softmax(0), values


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
