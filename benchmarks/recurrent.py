"""Recurrent TRPO: its scores, its speed beside sb3-contrib's RecurrentPPO, and how it scales."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import gymnasium
import keel
import numpy as np
import torch

Make = Callable[[], gymnasium.Env[Any, Any]]
WIDTH = 64
POPGYM = ["RepeatFirstEasy", "RepeatPreviousEasy", "PositionOnlyCartPoleHard"]


def blind_pendulum() -> gymnasium.Env[Any, Any]:
    """As RL Zoo's PendulumNoVel-v1: the velocity reads 0."""
    shown = np.array([1, 1, 0], np.float32)
    env = gymnasium.make("Pendulum-v1")
    return gymnasium.wrappers.TransformObservation(env, lambda seen: seen * shown, None)


def scores(given: argparse.Namespace) -> None:
    for name in given.tasks:
        make: Make = blind_pendulum
        if name != "Pendulum":
            make = partial(gymnasium.make, f"popgym:popgym-{name}-v0")
        for width in (WIDTH, 0):
            results = []
            for seed in given.seeds:
                steps = 100_000 if name == "Pendulum" else 1_000_000
                # Whole epochs, so that no run passes those steps.
                options = {"seed": seed, "total_steps": steps - steps % 4096, "threads": 1}
                trainer = keel.Trainer("trpo", make, options | {"policy.recurrent": width})
                list(trainer)
                results.append(f"{trainer.evaluate(200)['return_mean']:.3f}")
            print(f"{name}, width {width}: {' / '.join(results)}", flush=True)


def keel_speed(task: str) -> float:
    trainer = keel.Trainer("trpo", task, {"policy.recurrent": WIDTH, "total_steps": 100_000})
    start = time.perf_counter()
    return list(trainer)[-1]["steps"] / (time.perf_counter() - start)


def peer_speed(envs: int, batch_size: int, threads: int) -> float:
    from sb3_contrib import RecurrentPPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(threads)
    model = RecurrentPPO(
        "MlpLstmPolicy",
        make_vec_env("Pendulum-v1", envs),
        batch_size=batch_size,
        policy_kwargs={"lstm_hidden_size": WIDTH},
    ).learn(128 * envs)
    start = time.perf_counter()
    model.learn(4096)
    return 4096 / (time.perf_counter() - start)


def speed(_: argparse.Namespace) -> None:
    setups = [(envs, 128, threads) for envs in (1, 16) for threads in (1, 2)]
    for name, setup in (
        ("its defaults", max(setups, key=lambda it: peer_speed(*it))),
        ("Keel's batches", (16, 256, 1)),
    ):
        rounds = [
            (peer_speed(*setup), keel_speed("Pendulum-v1"), keel_speed("gym:Pendulum-v1"))
            for _ in range(3)
        ]
        print(f"RecurrentPPO with {name} {setup}: {median(it[0] for it in rounds):,.0f} steps/s")
        for index, task in enumerate(["built-in", "Gymnasium's"], 1):
            own, ratio = (
                median(it[index] for it in rounds),
                median(it[index] / it[0] for it in rounds),
            )
            print(f"  Keel on the {task} task: {own:,.0f} steps/s, {ratio:.1f}x", flush=True)


def update_cost(method: str, steps: int) -> tuple[float, float]:
    options = {
        "policy.recurrent": WIDTH,
        "sampler": {"envs": 16, "batch_steps": 16 * steps},
        "algo": {"fisher": method, "cg_tolerance": 0},
        "total_steps": 4 * 16 * steps,
        "evaluation.every": 0,
        "threads": 1,
    }
    epochs = list(keel.Trainer("trpo", "Pendulum-v1", options))[1:]
    return median(it["update_seconds"] for it in epochs), epochs[-1]["memory_peak"]


def scaling(_: argparse.Namespace) -> None:
    for method in ("closed_form", "autograd"):
        for steps in (16, 64):
            pairs = [
                (update_cost(method, steps), update_cost(method, 10 * steps)) for _ in range(3)
            ]
            seconds, peak = (median(b[i] / a[i] for a, b in pairs) for i in (0, 1))
            print(f"{method}, {steps} steps, times 10: time {seconds:.1f}x, peak {peak:.1f}x")


def main() -> None:
    parts = {part.__name__: part for part in (scores, speed, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--tasks", nargs="+", default=[*POPGYM, "Pendulum"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    given = parser.parse_args()
    parts[given.part](given)


if __name__ == "__main__":
    main()
