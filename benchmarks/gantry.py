"""A tensor task with ten limits, behind rsl_rl's VecEnv interface."""

from typing import Any

import torch
from tensordict import TensorDict
from torch import Tensor

AXES = 5
COSTS = [f"{kind}{axis}" for kind in ("speed", "force") for axis in range(AXES)]


class Gantry:
    """Moves a damped mass to a random point, along five coupled axes.

    A step pays up to 1, by its distance from the point. An axis that passes its speed or its force
    costs 1.
    """

    num_actions = AXES
    max_episode_length = 100
    step_seconds = 0.05

    def __init__(self, num_envs: int, device: str = "cpu") -> None:
        self.num_envs, self.device = num_envs, device
        self.cfg: dict[str, Any] = {}
        self.episode_length_buf = torch.zeros(num_envs, dtype=torch.long, device=device)
        self.error = torch.rand(num_envs, AXES, device=device) * 2 - 1
        self.velocity = torch.zeros_like(self.error)
        own = torch.eye(AXES, device=device)
        self.coupling = 4 * own + own.roll(1, 1)

    def get_observations(self) -> TensorDict:
        return TensorDict({"policy": torch.cat([self.error, self.velocity], 1)}, [self.num_envs])

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        force = actions.clamp(-1, 1)
        self.velocity = self.velocity + self.step_seconds * (force @ self.coupling - self.velocity)
        self.error = self.error + self.step_seconds * self.velocity
        rewards = (-self.error.norm(dim=1)).exp()
        excesses = torch.cat([self.velocity.abs() > 0.8, force.abs() > 0.8], 1).float()

        self.episode_length_buf += 1
        ended = self.episode_length_buf >= self.max_episode_length
        self.episode_length_buf.masked_fill_(ended, 0)
        self.error = self.error.where(~ended[:, None], torch.rand_like(self.error) * 2 - 1)
        self.velocity = self.velocity.masked_fill(ended[:, None], 0)
        extras = dict(zip(COSTS, excesses.T, strict=True), time_outs=ended)
        return self.get_observations(), rewards, ended, extras
