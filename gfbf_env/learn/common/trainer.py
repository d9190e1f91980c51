"""All that the runner knows of an algorithm."""

from typing import TYPE_CHECKING, Protocol

from gfbf_env.support.arrays import Array

if TYPE_CHECKING:
    from torch import nn

StateDict = dict[str, Array]
Metrics = dict[str, float]


class LearnedTable(Protocol):
    def over_network(self, network: bytes) -> bytes:
        """A bot file that plays from the table where it can, and elsewhere as this one does."""


class Trainer(Protocol):
    """If it has a `table` that is not None, its bot is that LearnedTable over its policy."""

    @property
    def moves(self) -> int:
        """How far the run has come. It ends when this reaches the config's `moves`."""

    def update(self) -> Metrics:
        """Play and learn a little, which raises `moves`. Returns values to log, by tag."""

    def policy(self) -> "nn.Module":
        """The module to export: float32 observations [n, D] to logits [n, 7]."""

    def state_dict(self) -> StateDict:
        """Everything that the rest of the run depends on, as plain arrays."""

    def load_state_dict(self, state: StateDict) -> None:
        """Continue from a `state_dict` of a trainer with the same config."""
