"""Runs Keel or a peer once, and reports what it took."""

import csv
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
BATCH_STEPS = 2048
# sb3-contrib's defaults, written out so that no change to Keel's own can alter the work.
MATCHED = [
    f"sampler={{envs: 8, batch_steps: {BATCH_STEPS}, spike_shrinkage: 0, episode_steps: 0}}",
    "sampler.correlation_steps=0",
    "policy={hidden: [64, 64], activation: tanh, initial_log_std: 0}",
    "policy={log_std_steps: 0, input_weight_scale: 1, cancel_drift: false}",
    "value_function={hidden: [64, 64], epochs: 10, minibatch: 128, learning_rate: 1e-3}",
    "algo={max_kl: 0.01, cg_iterations: 15, cg_damping: 0.1, cg_tolerance: 0, discount: 0.99}",
    "algo={fit_value_first: false, decay_steps: 0, fisher_stride: 1, entropy_bonus: 0}",
    "algo={gae_lambda: 0.95, value_target_lambda: null, saturation_penalty: 0}",
    "algo.cg_max_curvature=null",
    "preset=false",
    "evaluation.every=0",
    "checkpoint.every=0",
]


@dataclass(frozen=True)
class Outcome:
    seconds: float
    peak_bytes: int
    output: str


@dataclass(frozen=True)
class Speed:
    """The first epoch, which pays for lazy start-up, is left out of the timings."""

    steps_per_second: float
    update_seconds: float
    peak_bytes: int

    @staticmethod
    def of(epochs: list[float], updates: list[float], peak_bytes: int) -> "Speed":
        return Speed(BATCH_STEPS / mean(epochs[1:]), mean(updates[1:]), peak_bytes)


def row(*cells: object) -> None:
    print("|", " | ".join(str(cell) for cell in cells), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def launch(*command: object) -> Outcome:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise SystemExit(f"{command} failed:\n{errors.read()[-3000:]}")
        return Outcome(seconds, usage.ru_maxrss * 1024, output.read())


class Keel:
    def __init__(self, home: Path, *variables: str) -> None:
        """`home` is a build, or an environment that has the Python package.

        The launcher gets the `variables`, each as NAME=VALUE.
        """
        self.bin = home / "bin"
        self.launcher = ["env", *variables, self.bin / "keel"]

    def beside_floor(self, task: str, epochs: int, *settings: str) -> dict[str, list[float]]:
        output = launch(self.bin / "keel_bench", task, epochs, *settings).output
        timings: dict[str, list[float]] = json.loads(output)
        return timings

    def train(self, arguments: list[str], *before: object) -> tuple[Outcome, list[dict[str, str]]]:
        with tempfile.TemporaryDirectory() as run:
            outcome = launch(*before, *self.launcher, "train", *arguments, "--out", run)
            return outcome, list(csv.DictReader(Path(run, "progress.csv").read_text().splitlines()))

    def matched(
        self, task: str, epochs: int, *settings: str, threads: int = CORES, ranks: int = 1
    ) -> Speed:
        """The launcher itself, logs included."""
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", ranks]
        size = [f"total_steps={epochs * BATCH_STEPS}", f"threads={threads}"]
        outcome, rows = self.train(
            ["trpo", task, *MATCHED, *size, *settings], *mpirun * (ranks > 1)
        )
        ends = [float(row["seconds"]) for row in rows]
        lengths = [end - start for start, end in zip([0, *ends], ends, strict=False)]
        return Speed.of(lengths, [float(row["update_seconds"]) for row in rows], outcome.peak_bytes)


@functools.cache
def keel_beside_peers(environment: Path) -> Keel:
    """Builds the Python package there once, so that both sides step the same environments."""
    print("Building keel-rl in the peers' environment", file=sys.stderr)
    python = environment / "bin/python"
    launch(python, "-m", "pip", "install", "--force-reinstall", "--no-deps", HERE.parent)
    return Keel(environment)


class Peers:
    def __init__(self, environment: Path) -> None:
        self.python = environment / "bin/python"
        wanted = (HERE / "requirements.txt").read_text()
        stamp = environment / "requirements.txt"
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing the peers into {environment}", file=sys.stderr)
            launch(sys.executable, "-m", "venv", environment)
            launch(self.python, "-m", "pip", "install", "-r", HERE / "requirements.txt")
            stamp.write_text(wanted)

    def launch(self, *arguments: object) -> Outcome:
        # MuJoCo writes its warnings to a file in the working directory.
        return launch("env", "-C", self.python.parent, self.python, HERE / "peers.py", *arguments)

    def fastest(self, peer: str, task: str) -> tuple[str, int, int]:
        output = self.launch("fastest", peer, task, CORES).output
        kind, envs, threads = json.loads(output.splitlines()[-1])
        return kind, envs, threads

    def matched(self, setup: tuple[str, int, int], task: str, epochs: int) -> Speed:
        peer, envs, threads = setup
        outcome = self.launch(peer, task, envs, threads, epochs)
        timings = json.loads(outcome.output.splitlines()[-1])
        return Speed.of(timings["epoch_seconds"], timings["update_seconds"], outcome.peak_bytes)
