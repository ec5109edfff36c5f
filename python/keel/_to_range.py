"""A layer that gives a user's actions their units."""

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from keel._errors import InputError


class ToRange(nn.Module):
    """Maps -1 and 1 to the bounds of an action space, linearly.

    >>> policy = torch.nn.Sequential(torch.nn.Linear(3, 1), keel.ToRange(env.action_space))

    A new network's outputs are near 0 and change slowly, so it needs this to reach a wide range.
    """

    middle: Tensor
    reach: Tensor

    def __init__(self, space: Box) -> None:
        super().__init__()
        if not isinstance(space, Box) or not space.is_bounded():
            raise InputError(f"ToRange needs a Box with finite bounds, not {space}")
        low, high = (torch.tensor(end).float().flatten() for end in (space.low, space.high))
        self.register_buffer("middle", low / 2 + high / 2)
        self.register_buffer("reach", high / 2 - low / 2)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.middle + self.reach * inputs
