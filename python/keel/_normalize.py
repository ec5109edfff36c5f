"""A layer that standardises a user's observations."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from keel._errors import InputError

CLIP = 10.0


class Normalize(nn.Module):
    """Standardises its input by running statistics, and clips it to ±10.

    >>> policy = torch.nn.Sequential(keel.Normalize(3), torch.nn.Linear(3, 1))

    `shape` is that of one input. Keel updates the statistics between epochs. Until Keel has the
    module, so does each batch that you train it on, as in cloning an expert. They are buffers, so
    the module acts alike in Keel and when called by itself.
    """

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, shape: int | Sequence[int]) -> None:
        super().__init__()
        self.in_keel = False
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(shape, dtype=torch.float64))

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.shape[inputs.dim() - self.mean.dim() :] != self.mean.shape:
            raise InputError(
                f"Normalize has the shape {list(self.mean.shape)}, but got {list(inputs.shape)}"
            )
        is_trained_on = self.training and torch.is_grad_enabled() and not self.in_keel
        if is_trained_on and inputs.numel() > self.mean.numel():
            self.update(inputs)
        # Nothing has been learned about a value that never changed, so none of a change is shown.
        deviation = self.variance.sqrt()
        varies = deviation > torch.finfo(torch.float32).eps * self.mean.abs()
        scale = torch.where(varies, 1 / deviation, 0)
        return ((inputs - self.mean) * scale).clamp(-CLIP, CLIP).float()

    @torch.no_grad()
    def update(self, inputs: Tensor, shared: Callable[[Tensor], Tensor] = lambda own: own) -> None:
        """Takes in a batch. `shared` averages over processes."""
        rows = inputs.double().reshape(-1, *self.mean.shape)
        mean = shared(rows.mean(0))
        variance = shared((rows - mean).square().mean(0))
        self.count.add_(len(rows))
        share, shift = len(rows) / self.count, mean - self.mean
        self.variance.lerp_(variance, share).add_(share * (1 - share) * shift.square())
        self.mean.add_(share * shift)
