"""What a user can put into a run from Python."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from numpy.typing import ArrayLike

from gfbf_env.bots.loading import OpponentSource
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.learn.common.trainer import Metrics
from gfbf_env.rollouts.rollout import Rollout
from gfbf_env.support.checks import brief

if TYPE_CHECKING:
    from torch import nn

Callback = Callable[[int, Metrics, LoadedBot], object]  # moves so far, metrics, the policy now
RewardShaper = Callable[[Rollout], ArrayLike]


class Hooks(NamedTuple):
    """`train`'s keywords of these names. All but `callback` need an open trainer."""

    network: "nn.Module | None" = None
    opponents: OpponentSource | None = None
    start_from: BotSource | None = None
    shape_rewards: RewardShaper | None = None
    callback: Callback | None = None

    def for_trainer(self) -> list[str]:
        """The names of those given that change what is learned."""
        given = [name for name, value in self._asdict().items() if value is not None]
        return [name for name in given if name != "callback"]

    def checked(self) -> "Hooks":
        for name in ("shape_rewards", "callback"):
            if not ((value := getattr(self, name)) is None or callable(value)):
                raise ValueError(f"{name} must be a function, not {brief(value)}")
        if self.network is not None and self.start_from is not None:
            raise ValueError("give network or start_from: a network starts from its own weights")
        return self


NO_HOOKS = Hooks()
