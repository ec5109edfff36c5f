"""Drives a robot on plain MuJoCo through its exported C header, without Keel.

    keel export RUN --header policy.h --model trained.xml
    python deploy.py policy.h trained.xml 0.8 0 0.3

The numbers are the command. It plays 10 seconds, and prints each sensor's mean over the last 9.
On a real robot, `read` would ask the sensors.
"""

import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float64]
PROGRAM = """
static NAME_controller controller;
void reset(void) { NAME_reset(&controller); }
int step(const float* raw, float* controls) { return NAME_step(&controller, raw, controls); }
"""


def compile_header(header: Path) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(folder, "policy.c"), Path(folder, "policy.so")
        source.write_text(header.read_text() + PROGRAM.replace("NAME", header.stem))
        flags = ["-O2", "-shared", "-fPIC", "-o", str(library)]
        subprocess.run([os.environ.get("CC", "cc"), *flags, str(source), "-lm"], check=True)
        return ctypes.CDLL(library)


class Robot:
    def __init__(self, header: Path, model: Path) -> None:
        self.controller = compile_header(header)
        self.model = mujoco.MjModel.from_xml_path(str(model))
        self.data = mujoco.MjData(self.model)
        text = header.read_text()
        self.sensors = [json.loads(it) for it in re.findall(r" \* sensors\[\d+\]: (.*)", text)]
        self.frame_skip = int(re.findall(r" \* frame_skip: (\d+)", text)[0])
        self.reset()

    def reset(self) -> None:
        mujoco.mj_resetDataKeyframe(self.model, self.data, self.model.key("keel_start").id)
        self.controller.reset()

    def read(self, kind: str, name: str, frame: str) -> Vector:
        """It knows the readings that the examples have."""
        if kind in ("joint_position", "joint_velocity"):
            joint = self.data.joint(name)
            return np.array(joint.qpos if kind == "joint_position" else joint.qvel)
        body, origin, twist = self.data.body(name), self.data.body(frame), np.zeros(6)
        mujoco.mj_objectVelocity(
            self.model, self.data, mujoco.mjtObj.mjOBJ_XBODY, body.id, twist, 0
        )
        world = {
            "body_position": body.xpos - origin.xpos,
            "body_up": body.xmat[2::3],
            "body_angular_velocity": twist[:3],
            "body_velocity": twist[3:],
        }
        return np.array(origin.xmat.reshape(3, 3).T @ world[kind])

    def sense(self, sensor: dict[str, Any], command: ArrayLike) -> Vector:
        if "command" in sensor:
            return np.array(command, float)
        frame = sensor.get("frame", {"body": "world"})["body"]
        parts = [self.read(sensor["read"], name, frame) for name in sensor["of"]]
        return np.hstack([part[sensor.get("axes", ...)] for part in parts])

    def control(self, command: ArrayLike) -> tuple[NDArray[np.float32], dict[str, Vector]]:
        """The controls for the present state, and the sensors' values that they come from."""
        mujoco.mj_forward(self.model, self.data)
        values = {sensor["name"]: self.sense(sensor, command) for sensor in self.sensors}
        raw = np.hstack(list(values.values()), dtype=np.float32)
        controls = np.zeros(self.model.nu, np.float32)
        if self.controller.step(raw.ctypes, controls.ctypes) != 0:
            raise RuntimeError("a sensor gave NaN; the controls hold the last pose")
        return controls, values


def main() -> None:
    robot, seen = Robot(Path(sys.argv[1]), Path(sys.argv[2])), []
    while robot.data.time < 10:
        robot.data.ctrl, values = robot.control(sys.argv[3:])
        mujoco.mj_step(robot.model, robot.data, robot.frame_skip)
        if robot.data.time > 1:
            seen.append(values)
    for name in seen[0]:
        print(name, *np.mean([values[name] for values in seen], axis=0).round(3))


if __name__ == "__main__":
    main()
