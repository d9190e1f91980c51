"""SOAP (Vyas et al., 2024): Adam's rule along the principal axes of each layer's gradients.

An observation's entries are strongly correlated, which plain Adam copes with badly.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_SELF_PLAY_MOMENTUM = 0.5  # more makes self-play overshoot, and so cycle
_SQUARES_DECAY = 0.99
_COVARIANCE_DECAY = 0.99
_WARM_UP = 30
_ROTATE_EVERY = 40
_FIRST_ROTATIONS = (1, 3, 6, 10, 20)


class Soap(nn.Module):
    """A module, so that its state is saved and checked as a network's is."""

    def __init__(self, layers: Iterable[nn.Module], momentum: float = _SELF_PLAY_MOMENTUM) -> None:
        super().__init__()
        self._momentum = momentum
        self._layers = [layer for layer in layers if isinstance(layer, nn.Linear)]
        self.moments = nn.ModuleList(_Moments(layer) for layer in self._layers)
        self.steps = nn.Buffer(torch.tensor(0))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Follow the layers' gradients, and clear them."""
        steps = int(self.steps.add_(1))
        rate *= min(1, steps / _WARM_UP)
        rate *= math.sqrt(1 - _SQUARES_DECAY**steps) / (1 - self._momentum**steps)
        rotate = steps % _ROTATE_EVERY == 0 or steps in _FIRST_ROTATIONS
        for layer, moments in zip(self._layers, self.moments, strict=True):
            assert layer.weight.grad is not None and layer.bias.grad is not None
            gradient = torch.column_stack([layer.weight.grad, layer.bias.grad])
            direction = moments(gradient, self._momentum, rotate)
            layer.weight.sub_(direction[:, :-1], alpha=rate)
            layer.bias.sub_(direction[:, -1], alpha=rate)
            layer.zero_grad()


class _Moments(nn.Module):
    """One layer's averages, with the bias as a column. `mean` and `squares` are on the axes.

    The two `spread` buffers are the gradient's covariances, whose eigenvectors are the axes.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        rows, columns = layer.out_features, layer.in_features + 1
        self.mean, self.squares = _buffer(rows, columns), _buffer(rows, columns)
        self.left_spread, self.right_spread = _buffer(rows, rows), _buffer(columns, columns)
        self.left, self.right = _buffer(rows, rows), _buffer(columns, columns)

    def forward(self, gradient: Tensor, momentum: float, rotate: bool) -> Tensor:
        self.left_spread.addmm_(gradient, gradient.T, beta=_COVARIANCE_DECAY)
        self.right_spread.addmm_(gradient.T, gradient, beta=_COVARIANCE_DECAY)
        if rotate:
            self._rotate_axes()
        gradient = self.left.T @ gradient @ self.right
        self.mean.lerp_(gradient, 1 - momentum)
        self.squares.lerp_(gradient.square(), 1 - _SQUARES_DECAY)
        return self.left @ (self.mean / self.squares.sqrt().add_(1e-9)) @ self.right.T

    def _rotate_axes(self) -> None:
        left, right = _axes(self.left_spread), _axes(self.right_spread)
        from_left, from_right = left.T @ self.left, self.right.T @ right
        self.mean.copy_(from_left @ self.mean @ from_right)
        self.squares.copy_(from_left.square() @ self.squares @ from_right.square())
        self.left.copy_(left)
        self.right.copy_(right)


def _buffer(rows: int, columns: int) -> Tensor:
    return nn.Parameter(torch.zeros(rows, columns), requires_grad=False)


def _axes(covariance: Tensor) -> Tensor:
    if not covariance.isfinite().all():
        raise ValueError("training diverged: a gradient is not finite. Lower the learning rates")
    # In float32 the solver can fail to converge, since dead units leave many equal values.
    # Apple's GPUs have no float64, so this is done on the CPU.
    scaled = covariance.cpu().double() / (covariance.trace().cpu() + 1e-30)
    scaled.diagonal().add_(1e-7)
    return torch.linalg.eigh(scaled)[1].float().to(covariance.device)
