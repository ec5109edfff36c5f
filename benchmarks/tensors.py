"""Keel beside rsl_rl's PPO on a tensor task, and what ten limits cost there."""

import argparse
import contextlib
import io
import time
from dataclasses import dataclass
from itertools import accumulate
from statistics import mean, median
from typing import Any

import keel
import torch
from gantry import COSTS, Gantry
from rsl_rl.runners import OnPolicyRunner
from torch import Tensor

STEPS = 24
NETWORK = {"class_name": "MLPModel", "hidden_dims": [64, 64], "activation": "tanh"}
LIMITS = {name: 3 if name.startswith("speed") else 6 for name in COSTS}


@dataclass(frozen=True)
class Epoch:
    reward: float  # For a step, with the action noise
    collect_seconds: float
    seconds: float


class Metered(Gantry):
    total: Tensor | float = 0.0

    def step(self, actions: Tensor) -> Any:
        result = super().step(actions)
        self.total += result[1].mean()
        return result

    def take_reward(self) -> float:
        total, self.total = self.total, 0.0
        return float(total) / STEPS


def peer_config() -> dict[str, Any]:
    """PPO has the settings that are usual for legged robots."""
    noise = {"class_name": "GaussianDistribution", "init_std": 1.0}
    return {
        "num_steps_per_env": STEPS,
        "save_interval": 1,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "actor": NETWORK | {"distribution_cfg": noise},
        "critic": dict(NETWORK),
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": 5,
            "num_mini_batches": 4,
            "learning_rate": 1e-3,
            "schedule": "adaptive",
            "desired_kl": 0.01,
            "entropy_coef": 0.005,
        },
    }


def train_peer(given: argparse.Namespace, seed: int) -> list[Epoch]:
    torch.manual_seed(seed)
    task = Metered(given.envs, given.device)
    epochs: list[Epoch] = []

    def log(collect_time: float, learn_time: float, **_: Any) -> None:
        epochs.append(Epoch(task.take_reward(), collect_time, collect_time + learn_time))

    with contextlib.redirect_stdout(io.StringIO()):
        runner = OnPolicyRunner(task, peer_config(), None, given.device)
    runner.logger.log = log
    runner.learn(given.epochs, init_at_random_ep_len=True)
    return epochs


def train_keel(
    given: argparse.Namespace, seed: int, algorithm: str
) -> tuple[list[Epoch], keel.Policy]:
    task = Metered(given.envs, given.device)
    rows = given.envs * STEPS
    options = {"seed": seed, "sampler.batch_steps": rows, "total_steps": rows * given.epochs}
    limits = {} if algorithm == "trpo" else {"env.costs": COSTS, "algo.limits": LIMITS}
    epochs = []
    start = time.perf_counter()
    trainer = keel.Trainer(algorithm, task, options | limits)
    for metrics in trainer:
        start, before = time.perf_counter(), start
        epochs.append(Epoch(task.take_reward(), metrics["sample_seconds"], start - before))
    return epochs, trainer.policy


def beside_peer(given: argparse.Namespace, seed: int) -> None:
    theirs, (ours, _) = train_peer(given, seed), train_keel(given, seed, "trpo")
    final, total = mean(it.reward for it in theirs[-5:]), sum(it.seconds for it in theirs)
    collects = [1000 * median(it.collect_seconds for it in run) for run in (theirs, ours)]
    print(f"seed {seed}: Keel collects {collects[0] / collects[1]:.2f} times as fast")
    for name, run, collect in zip(["rsl_rl", "Keel"], [theirs, ours], collects, strict=True):
        times = list(accumulate(it.seconds for it in run))
        last = mean(it.reward for it in run[-5:])
        print(f"  {name} collects in {collect:.0f} ms, and ends at {last:.4f} in {times[-1]:.1f} s")
        for i in [i for i, it in enumerate(run) if it.reward >= final][:1]:
            share = f"{times[i] / total:.2f} of rsl_rl's time"
            print(f"    it has {final:.4f} in epoch {i + 1}, after {times[i]:.1f} s: {share}")


def under_limits(given: argparse.Namespace, seed: int) -> None:
    seconds = {}
    for algorithm in ("trpo", "cpo", "trpo_lagrangian"):
        epochs, policy = train_keel(given, seed, algorithm)
        seconds[algorithm] = mean(it.seconds for it in epochs)
        task = Gantry(given.envs, given.device)
        score = keel.evaluate(
            policy, task, given.envs, stochastic=True, options={"env.costs": COSTS}
        )
        shares = [score[f"cost/{name}"] / limit for name, limit in LIMITS.items()]
        print(
            f"seed {seed}, {algorithm}: return {score['return_mean']:.1f}, "
            f"costs at {min(shares):.2f} to {max(shares):.2f} of their limits, "
            f"{1000 * seconds[algorithm]:.0f} ms an epoch, "
            f"or {seconds[algorithm] / seconds['trpo']:.2f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["peer", "limits"])
    parser.add_argument("--envs", type=int, default=4096)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    given = parser.parse_args()
    for seed in given.seeds:
        (beside_peer if given.part == "peer" else under_limits)(given, seed)


if __name__ == "__main__":
    main()
