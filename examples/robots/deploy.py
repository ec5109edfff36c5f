"""Walks an exported policy on plain MuJoCo, from the export's own description and without Keel.

    python deploy.py policy.onnx quadruped.xml 0.8 0 0.3

It prints the robot's mean velocity, to compare with that command. It has the readings and formulas
that the quadruped needs. On a real robot, `read` would ask the sensors.
"""

import ast
import json
import operator
import sys
from typing import Any

import mujoco
import numpy as np
import onnxruntime
from numpy.typing import NDArray

Vector = NDArray[np.float64]
FUNCTIONS: dict[str, Any] = {"sin": np.sin, "cos": np.cos, "norm": np.linalg.norm, "clip": np.clip}
OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Gt: operator.gt,
}

session = onnxruntime.InferenceSession(sys.argv[1])
robot = json.loads(session.get_modelmeta().custom_metadata_map["keel"])
model = mujoco.MjModel.from_xml_path(sys.argv[2])
data = mujoco.MjData(model)
known: dict[str, Any] = {"pi": np.pi, "action": np.zeros(len(robot["controls"]))}
known[next(iter(robot["commands"]))] = np.array(sys.argv[3:], dtype=float)


def read(kind: str, name: str, frame: str) -> Vector:
    if kind.startswith("joint_"):
        return np.array(
            data.joint(name).qpos if kind == "joint_position" else data.joint(name).qvel
        )
    twist = np.zeros(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, model.body(name).id, twist, 0)
    up = data.body(name).xmat[2::3]
    world = {"body_angular_velocity": twist[:3], "body_velocity": twist[3:], "body_up": up}[kind]
    return np.array(data.body(frame).xmat.reshape(3, 3).T @ world)


def compute(node: ast.expr) -> Any:
    match node:
        case ast.Name(name):
            return known[name] if name in known else value_of(robot["signals"][name])
        case ast.List(items):
            return np.hstack([compute(item) for item in items])
        case ast.Call(ast.Name(name), arguments):
            return FUNCTIONS[name](*map(compute, arguments))
        case ast.Subscript(vector, index):
            return compute(vector)[compute(index)]
        case ast.Slice(ast.expr() as first, ast.expr() as end):
            return slice(compute(first), compute(end))
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            return OPERATORS[type(sign)](compute(left), compute(right))
    return ast.literal_eval(node)


def value_of(entry: dict[str, Any]) -> Vector:
    if "value" in entry:
        return np.ravel(compute(ast.parse(entry["value"].replace("^", "**"), mode="eval").body))
    frame = entry.get("frame", {"body": "world"})["body"]
    parts = [read(entry["read"], name, frame)[entry.get("axes", ...)] for name in entry["of"]]
    return np.array(np.hstack(parts) - entry.get("subtract", 0))


data.qpos = robot["start_qpos"]
observation = np.zeros(session.get_inputs()[0].shape[1], np.float32)
velocities = []
for step in range(round(10 / robot["control_period"])):
    mujoco.mj_forward(model, data)
    known["time"] = step * robot["control_period"]
    for entry in robot["inputs"]:
        history = observation[entry["start"] :][: entry["size"] * entry["history"]]
        newest = value_of(entry).clip(*entry["clip"])
        older = history[: -entry["size"]] if step > 0 else np.tile(newest, entry["history"] - 1)
        history[:] = np.hstack([newest, older])
    known["action"] = session.run(None, {"observation": observation[None]})[0][0]
    for control, action in zip(robot["controls"], known["action"], strict=True):
        target = control["offset"] + control["scale"] * action
        data.actuator(control["actuator"]).ctrl = np.clip(target, *control["range"])
    mujoco.mj_step(model, data, robot["frame_skip"])
    trunk = model.body(1).name
    spin = read("body_angular_velocity", trunk, trunk)
    velocities.append([*read("body_velocity", trunk, trunk)[:2], spin[2]])
print(*np.mean(velocities[50:], axis=0).round(3))
