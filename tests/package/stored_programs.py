"""The Python programs behind the stored runs of format 3, as arguments of `keel.Trainer`."""

import gymnasium
import keel
import numpy as np
import torch
from toys import Pixels


class Momentum(keel.Algorithm):
    def __init__(self):
        self.adam = torch.optim.Adam([self.parameters], 3e-3)
        self.random = np.random.default_rng(0)
        self.add_critic("steps")

    def update(self, batch):
        advantages, _ = self.estimate_advantages(batch)
        self.estimate_advantages(batch, torch.ones(len(batch)), "steps", discount=0.5)
        rows = self.random.permutation(len(batch))[:100]
        likelihood = self.distribution(batch[rows]).log_prob(batch.actions[rows])
        self.adam.zero_grad()
        (-likelihood * advantages[rows]).mean().backward()
        self.adam.step()
        return {"weight_norm": self.parameters.norm().item()}


def network():
    layers = torch.nn.Linear(3, 8), torch.nn.ELU(), torch.nn.Linear(8, 1)
    return torch.nn.Sequential(keel.Normalize(3), *layers)


def arguments(name):
    if name == "module":
        modules = {"policy": network(), "value_function": network()}
        return ("trpo", lambda: gymnasium.make("Pendulum-v1")), modules
    others = {
        "algorithm": (Momentum, "CartPole-v1"),
        "images": ("trpo", Pixels),
        "masks": ("trpo", "gym:Taxi-v4"),
    }
    return others[name], {}
