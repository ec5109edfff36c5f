import csv
import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KEEL_BUILD", ROOT / "build"))
KEEL = BUILD / "bin/keel"
TEST_LAUNCHER = BUILD / "bin/keel_test_launcher"
ODD_TASK = "<b>&*/ Offset"
SMALL = [
    "sampler={envs: 4, batch_steps: 256}",
    "policy.hidden=[16]",
    "value_function={hidden: [16], epochs: 2}",
    "evaluation={every: 3, episodes: 2}",
    "env.max_episode_steps=100",
]
# Schedules of a fixed length, and an evaluation in every epoch, give a longer run the same past.
FIXED = [
    "algo.decay_steps=4000",
    "policy.log_std_steps=4000",
    "sampler.correlation_steps=2000",
    "evaluation.every=1",
]
needs_mpi = pytest.mark.skipif(not (BUILD / "lib/libkeel_mpi.so").exists(), reason="no MPI")


def run(*command, status=0, timeout=900, **options):
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=timeout, **options
    )
    assert result.returncode == status, result.stdout[-3000:] + result.stderr[-3000:]
    return result


def keel(*arguments, **options):
    return run(KEEL, *arguments, **options)


def mpirun(ranks):
    sharing = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    one_host = ["--mca", "pml", "ob1", "--mca", "btl", "self,sm"]  # Probing networks takes 1 s.
    return ["mpirun", "--allow-run-as-root", *sharing, *one_host, "-n", ranks]


def start(*command):
    return subprocess.Popen([str(word) for word in command], stderr=subprocess.PIPE, text=True)


def evaluate(source, *arguments, program=KEEL):
    return json.loads(run(program, "eval", source, "--json", *arguments).stdout)


def rows(folder):
    with (Path(folder) / "progress.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def stable_rows(folder):
    """progress.csv without timings, peaks, resident memory and the heap."""
    noisy = ("seconds", "memory_peak", "rss", "heap")
    return [{k: v for k, v in row.items() if not k.endswith(noisy)} for row in rows(folder)]


def checkpoints(folder):
    return sorted(Path(folder).glob("checkpoints/epoch-*.safetensors"))


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in Path(folder).rglob("*")}


def arrays(file):
    return {name: value.tobytes() for name, value in load_file(file).items()}


def assert_same_run(actual, expected):
    assert arrays(checkpoints(actual)[-1]) == arrays(checkpoints(expected)[-1])
    assert stable_rows(actual) == stable_rows(expected)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
