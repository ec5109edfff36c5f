"""What the extension module steps, whichever interface the simulator has."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from keel._errors import InputError
from keel._spaces import Description
from keel._tensors.logs import Logs
from keel._tensors.observations import Groups, Observations, leaves


class Step(NamedTuple):
    """As the simulator gave them."""

    observations: Any
    final: Any  # Or None
    rewards: Any
    terminated: Tensor
    truncated: Tensor
    extras: Mapping[str, Any]


class Simulator(ABC):
    resets_in_next_step = False

    def __init__(
        self, env: Any, first: Any, groups: Groups, action: Description, limit: int
    ) -> None:
        """`first` is any of its observations."""
        self.env = env
        self.name = f"tensors:{type(getattr(env, 'unwrapped', env)).__name__}"
        self.count = int(env.num_envs)
        self.groups = groups
        self.device: torch.device = next(leaves(groups.policy_part(first))).device
        self.action = action
        self.limit = limit
        self.keys: list[str] = []
        self._seen_keys: set[str] = set()
        self._logs = Logs()
        groups(first, self.count)

    @abstractmethod
    def begin(self, seed: int, stagger: bool) -> tuple[Any, Tensor]:
        """Its observations, and how many steps each episode has had."""

    @abstractmethod
    def advance(self, actions: Tensor) -> Step: ...

    def abandon(self, which: Tensor) -> None:  # noqa: B027
        """Ends those episodes soon, if it can."""

    def describe(self) -> tuple[str, int, int]:
        spaces = json.dumps({"observation": self.groups.policy_space, "action": self.action})
        return spaces, self.groups.critic_size, self.limit

    def prepare(
        self,
        count: int,
        limit: int,
        spaces: str,
        critic_size: int,
        costs: list[str],
        info: list[str],
    ) -> None:
        if (count, limit) != (self.count, self.limit):
            raise InputError(
                f"the simulator has {self.count} environments and a time limit of {self.limit}, "
                f"but the run has {count} and {limit}. Set those in the simulator, and not as "
                "sampler.envs, sampler.episode_steps or env.max_episode_steps"
            )
        if (json.loads(spaces), critic_size) != (
            json.loads(self.describe()[0]),
            self.groups.critic_size,
        ):
            raise InputError(
                f"the simulator has the spaces {self.describe()[0]} and {self.groups.critic_size} "
                f"observations for the critic, but the run was made for {spaces} and {critic_size}"
            )
        self.keys = costs + info

    def seed_torch(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)

    @torch.no_grad()
    def start(self, seed: int, stagger: bool) -> tuple[Observations, Tensor]:
        self.seed_torch(seed)  # Within an epoch, the CPU's generator is the run's own.
        observations, ages = self.begin(seed, stagger)
        return self.groups(observations, self.count), ages

    @torch.no_grad()
    def step(self, actions: Tensor) -> tuple[Observations, Observations | None, Tensor]:
        step = self.advance(actions.to(self.device, copy=True))  # The simulator may keep it.
        self._logs.add(step.extras.get("log", step.extras.get("episode")))
        final = None if step.final is None else self.groups(step.final, self.count)
        return self.groups(step.observations, self.count), final, self.figures(step)

    def figures(self, step: Step) -> Tensor:
        """For each environment: its reward, whether it is terminated or truncated, and its keys."""
        columns = [self.column(step.rewards, "the rewards"), step.terminated, step.truncated]
        for key in self.keys:
            if key in step.extras:
                self._seen_keys.add(key)
                columns.append(self.column(step.extras[key], f"extras[{key!r}]"))
            elif key in self._seen_keys:
                columns.append(torch.zeros_like(columns[0]))
            else:
                raise InputError(
                    f"env.costs or env.info names {key!r}, but the first step's extras have "
                    f"only {list(step.extras)}"
                )
        return torch.stack([it.float() for it in columns], 1)

    def column(self, values: Any, name: str) -> Tensor:
        try:
            return torch.as_tensor(values, device=self.device).reshape(self.count)
        except (RuntimeError, TypeError, ValueError):
            found = (
                f"the shape {tuple(values.shape)}"
                if hasattr(values, "shape")
                else f"{values!r:.99}"
            )
            raise InputError(
                f"{name} must have a number for each of {self.count} environments, not {found}"
            ) from None

    def take_logs(self) -> dict[str, float]:
        return self._logs.take()
