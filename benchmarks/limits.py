"""Checks a quadruped's limits on plain MuJoCo: ./run exec python benchmarks/limits.py RUN

The run has the costs `torque` and `speed` of docs/robots.md. The exported header drives
the exported model through a grid of commands, and every physics step is read. `keel eval` plays the
same episodes: with no noise and no events, since an export has neither.
"""

import json
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
import yaml
from robots import GRID

DEPLOY = Path(__file__).resolve().parents[1] / "examples/robots/deploy.py"
THRESHOLDS = {"torque": 20, "speed": 15}


def keel(*words: object) -> str:
    command = ["keel", *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def in_keel(run: Path, task: dict[str, Any], twist: tuple[float, ...]) -> dict[str, float]:
    quiet = [entry | {"noise": 0} for entry in task["observations"]]
    changes = {
        "observations": [{k: v for k, v in it.items() if k != "clip"} for it in quiet],
        "events": [],
        "reset_noise": {"position": 0, "velocity": 0},
        "commands": {"twist": {"uniform": [[value, value] for value in twist]}},
    }
    said = keel("eval", run, "--json", "--episodes", 1, f"env={json.dumps(changes)}")
    return dict(json.loads(said))


def in_mujoco(robot: Any, steps: int, twist: tuple[float, ...]) -> list[list[float]]:
    """The highest torque and joint speed in each physics step."""
    robot.reset()
    data, readings = robot.data, []
    for _ in range(steps):
        data.ctrl = robot.control(twist)[0]
        for _ in range(robot.frame_skip):
            mujoco.mj_step(robot.model, data)
            readings.append([abs(data.qfrc_actuator[6:]).max(), abs(data.qvel[6:]).max()])
    return readings


def main() -> None:
    run = Path(sys.argv[1])
    task = yaml.safe_load((run / "config.yaml").read_text())["env"]
    with tempfile.TemporaryDirectory() as folder:
        header, model = Path(folder, "policy.h"), Path(folder, "robot.xml")
        keel("export", run, "--header", header, "--model", model)
        robot = runpy.run_path(str(DEPLOY))["Robot"](header, model)
    scores = [in_keel(run, task, twist) for twist in GRID]
    readings = np.array([in_mujoco(robot, task["max_episode_steps"], twist) for twist in GRID])
    for index, (name, threshold) in enumerate(THRESHOLDS.items()):
        excess = (readings[..., index] - threshold).clip(0).reshape(-1, robot.frame_skip)
        share = np.mean([score[f"cost_share/{name}"] for score in scores])
        peak = max(score[f"cost_peak/{name}"] for score in scores)
        print(
            f"{name} over {threshold}: in {(excess > 0).mean():.3%} of physics steps and "
            f"{(excess > 0).any(1).mean():.3%} of actions, by up to {excess.max():.3f}. "
            f"eval gives {share:.3%} and {peak:.3f}"
        )


if __name__ == "__main__":
    main()
