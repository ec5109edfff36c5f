"""Scores trained runs of the example robots: ./run exec python benchmarks/robots.py RUN...

It needs the test dependencies, which `./run install test` adds.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray
from safetensors.numpy import load_file

# Forward and sideways in m/s, and yaw rate in rad/s. Standing still is among them.
GRID = list(itertools.product([-1, -0.5, 0, 0.5, 1], [-0.5, 0, 0.5], [-0.8, 0, 0.8]))
SETTLING_STEPS = 50


def play(run: Path, episodes: int, *overrides: str) -> dict[str, NDArray[np.float64]]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "steps.safetensors"
        command = ["keel", "eval", str(run), "--episodes", str(episodes), "--record", str(file)]
        subprocess.run([*command, *overrides], check=True, capture_output=True)
        return load_file(file)


def score_quadruped(run: Path, events: list[dict[str, object]]) -> str:
    no_pushes = json.dumps([event for event in events if "every" not in event])
    squares = []
    falls = 0
    for seed, twist in enumerate(GRID):
        held = f"env.commands.twist.uniform={[[value, value] for value in twist]}"
        steps = play(run, 1, held, f"env.events={no_pushes}", f"seed={1000 + seed}")
        falls += int(steps["terminated"].sum())
        names = ("info/speed_error2", "info/turn_error2")
        squares.append([steps[name][SETTLING_STEPS:].mean() for name in names])
    speed, turn = np.sqrt(np.mean(squares, axis=0))
    pushed = int(play(run, 100)["terminated"].sum())
    return (
        f"RMS error {speed:.3f} m/s and {turn:.3f} rad/s, with {falls} falls on {len(GRID)} held "
        f"commands; {pushed} falls in 100 episodes with pushes"
    )


def score_arm(run: Path) -> str:
    steps = play(run, 200)
    return f"{steps['info/reached'].sum():.0f} of {steps['info/goals'].sum():.0f} goals within 2 cm"


def main() -> None:
    for run in map(Path, sys.argv[1:]):
        task = yaml.safe_load((run / "config.yaml").read_text())["env"]
        walks = "twist" in task["commands"]
        print(f"{run}: {score_quadruped(run, task['events']) if walks else score_arm(run)}")


if __name__ == "__main__":
    main()
