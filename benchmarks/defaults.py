"""Scores with default settings, on tasks that have no preset. It resumes where it stopped."""

import argparse
import json
import multiprocessing
import os
import site
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from statistics import mean
from typing import Any

import keel
from measure import launch, row, table

PACKAGES = ["envpool==1.2.5", "box2d==2.3.10", "pygame-ce==2.5.9"]
MILLION = 1_000_000


@dataclass(frozen=True)
class Task:
    name: str
    steps: int = MILLION
    episodes: int = 20


def control(name: str) -> Task:
    return Task(f"envpool:{name}-v1")


def zoo(name: str, steps: int) -> Task:
    """RL Zoo's TRPO trains for those `steps`."""
    return Task(f"gym:{name}", steps, episodes=100)


SUITES = {
    "dm_control": [
        control("AcrobotSwingup"),
        control("BallInCupCatch"),
        control("CartpoleSwingup"),
        control("CheetahRun"),
        control("FingerSpin"),
        control("HopperStand"),
        control("PendulumSwingup"),
        control("ReacherHard"),
        control("WalkerWalk"),
    ],
    "gymnasium": [
        zoo("Acrobot-v1", 100_000),
        zoo("MountainCar-v0", 100_000),
        zoo("MountainCarContinuous-v0", 50_000),
        zoo("Pendulum-v1", 100_000),
        zoo("LunarLander-v3", 200_000),
        zoo("LunarLanderContinuous-v3", 200_000),
        zoo("BipedalWalker-v3", MILLION),
    ],
    "mujoco": [
        Task(f"{name}-v5") for name in ("Hopper", "Walker2d", "HalfCheetah", "Ant", "Swimmer")
    ],
}


@dataclass(frozen=True)
class Job:
    algorithm: str
    task: Task
    seed: int
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / f"{self.algorithm}-{self.task.name.replace(':', '-')}-{self.seed}.json"

    @property
    def score(self) -> float:
        return float(json.loads(self.file.read_text())["score"])

    def run(self) -> None:
        options: dict[str, Any] = {
            "preset": False,
            "seed": self.seed,
            "total_steps": self.task.steps,
            "threads": 1,
            "evaluation.every": 0,
        }
        if self.task.name.startswith("envpool:"):
            options["env.kwargs"] = {"num_threads": 1}
        start = time.perf_counter()
        trainer = keel.Trainer(self.algorithm, self.task.name, options)
        list(trainer)
        seconds = time.perf_counter() - start
        score = trainer.evaluate(self.task.episodes)["return_mean"]
        partial = self.file.with_suffix(".partial")
        partial.write_text(json.dumps({"score": score, "seconds": seconds}))
        partial.replace(self.file)
        print(f"{self.file.stem}: {score:,.0f} in {seconds:.0f} s", file=sys.stderr)


def install_tasks(folder: Path) -> None:
    """Python's own packages come first on the path, so Keel keeps its NumPy and Gymnasium."""
    stamp = folder / "packages.txt"
    if not stamp.exists() or stamp.read_text().split() != PACKAGES:
        print(f"Installing the tasks into {folder}", file=sys.stderr)
        launch(sys.executable, "-m", "pip", "install", "--upgrade", "--target", folder, *PACKAGES)
        stamp.write_text("\n".join(PACKAGES))
    site.addsitedir(str(folder))


def take_core(cores: "SimpleQueue[int]") -> None:
    os.sched_setaffinity(0, {cores.get()})


def run_all(jobs: list[Job]) -> None:
    """One at a time on each core."""
    context, cores = multiprocessing.get_context("fork"), os.sched_getaffinity(0)
    free: SimpleQueue[int] = context.SimpleQueue()
    for core in cores:
        free.put(core)
    with ProcessPoolExecutor(len(cores), context, take_core, (free,)) as pool:
        list(pool.map(Job.run, jobs))


def report(suite: str, jobs: list[list[Job]]) -> None:
    seeds = ", ".join(str(job.seed) for job in jobs[0])
    table(f"{suite}, without action noise", "Task", "Steps", "Mean", f"Seeds {seeds}")
    for own in jobs:
        scores = [job.score for job in own]
        each = " / ".join(f"{score:,.0f}" for score in scores)
        row(own[0].task.name, f"{own[0].task.steps:,}", f"{mean(scores):,.0f}", each)
    if suite == "dm_control":  # Only its tasks share a scale.
        row("Mean", "", f"{mean(job.score for own in jobs for job in own):,.0f}", "")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench defaults", description=__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="which to run [all]")
    parser.add_argument("--algorithm", default="trpo", choices=["trpo", "npg", "ppo", "vpg"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument(
        "--out", type=Path, default="runs/defaults", help="for the scores [runs/defaults]"
    )
    parser.add_argument("--packages", type=Path, required=True, help=argparse.SUPPRESS)
    given = parser.parse_args()
    install_tasks(given.packages)
    given.out.mkdir(parents=True, exist_ok=True)
    seeds = list(dict.fromkeys(given.seeds))
    suites = {
        suite: [
            [Job(given.algorithm, task, seed, given.out) for seed in seeds]
            for task in SUITES[suite]
        ]
        for suite in given.suites or SUITES
    }
    left = [job for jobs in suites.values() for own in jobs for job in own if not job.file.exists()]
    run_all(sorted(left, key=lambda job: job.seed))
    for suite, jobs in suites.items():
        report(suite, jobs)


if __name__ == "__main__":
    main()
