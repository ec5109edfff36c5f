"""A robot's export, on plain MuJoCo and on a microcontroller's compiler; and its limits."""

import json
import os
import re
import runpy
import shutil
import sys
from pathlib import Path

import mujoco
import numpy as np
import onnx
import pytest
import yaml
from safetensors.numpy import load_file
from support import ROOT, SMALL, checkpoints, evaluate, keel, rows, run

EXAMPLES = ROOT / "examples/robots"
FIXTURES = ROOT / "tests/fixtures"
Robot = runpy.run_path(EXAMPLES / "deploy.py")["Robot"]
EXACT = ["env.reset_noise={position: 0, velocity: 0}", "env.events=[]"]
EVERY_FUNCTION = (
    "[sin(q), cos(9 * time), tanh(q), exp(-q^2), sqrt(abs(q)), floor(3 * goal), atan2(q, 0.3),"
    " (2 + q[0])^1.5, clip(q, -0.1, 0.5) / 2, where(q > 0.31, 1, -q), min(q), max(q), mean(q),"
    " previous(previous(q))[1:3], time_since(goal[1] < 0), goal[0] <= 0.3, goal[0] >= 0.4,"
    " time == 0, time != 0, progress]"
)


def export(source):
    keel("export", source, "--header", "policy.h", "--model", "robot.xml", "--onnx", "policy.onnx")
    onnx.checker.check_model("policy.onnx")
    return json.loads(onnx.load("policy.onnx").metadata_props[0].value)


def train_arm(*settings):
    task = yaml.safe_load((EXAMPLES / "arm.yaml").read_text())["env"]
    plain = [{k: v for k, v in it.items() if k != "noise"} for it in task["observations"]]
    more = [f"env.observations={json.dumps(plain)}", "env.max_episode_steps=150", *settings]
    keel("train", EXAMPLES / "arm.yaml", *SMALL, *EXACT, "total_steps=2048", *more, "--out", "run")


def largest_difference(interface, episodes=2):
    """Of the header's controls from Keel's, each on a simulation of its own."""
    keel("eval", "run", "--episodes", episodes, "--record", "steps.safetensors")
    steps, robot = load_file("steps.safetensors"), Robot(Path("policy.h"), Path("robot.xml"))
    offset, scale, delta, ranges, delays = (
        np.array([it[key] for it in interface["controls"]])
        for key in ("offset", "scale", "delta", "range", "delay")
    )
    goal = next(it["start"] for it in interface["inputs"] if it["name"] == "goal")
    late, largest = round(delays[0, 0] / interface["timestep"]), 0
    assert steps["actions"].std(0).min() > 1e-3
    for episode in range(episodes):
        robot.reset()
        target, own = offset, steps["episodes"] == episode
        for seen, action in zip(steps["observations"][own], steps["actions"][own], strict=True):
            controls, _ = robot.control(seen[goal : goal + 3])
            target = np.clip(np.where(delta, target, offset) + scale * action, *ranges.T)
            largest = max(largest, abs(controls - target).max())
            for frame in range(robot.frame_skip):
                if frame == late:
                    robot.data.ctrl = controls
                mujoco.mj_step(robot.model, robot.data)
    return largest


def test_the_header_drives_the_arm_as_keel_does():
    train_arm("env.actions=[{scale: 0.7, clip: 3, delay: 0.0045}]")
    interface = export("run")
    assert largest_difference(interface) < 1e-4
    assert [it["joint"] for it in interface["joints"]] == ["waist", "shoulder", "elbow", "wrist"]
    assert [it["start"] for it in interface["joints"]] == [[0], [0.4], [1.4], [0.2]]
    stated = {key: interface["controls"][2][key] for key in ("joint", "kp", "kv", "force_range")}
    assert stated == {"joint": "elbow", "kp": 60, "kv": 5, "force_range": [-15, 15]}
    assert (interface["controls"][2]["delay"], interface["control_period"]) == ([0.004] * 2, 0.02)


def test_the_header_has_every_function_history_changes_and_memory():
    observations = [
        {"value": "goal"},
        {"value": "q", "history": 3, "clip": [-0.2, 0.1]},
        {"value": EVERY_FUNCTION},
        {"read": "target", "of": ["wrist", "waist"]},
        {"read": "action", "of": "elbow", "history": 2},
    ]
    train_arm(
        "env.signals.q={read: joint_position, relative_to: start}",
        f"env.observations={json.dumps(observations)}",
        "env.actions=[{scale: 0.7}, {of: [waist, wrist], scale: 0.02, delta: true}]",
        "policy.recurrent=5",
    )
    assert largest_difference(export("run")) < 1e-4
    warnings = ["-Wall", "-Wextra", "-Wdouble-promotion", "-Werror", "-fsyntax-only", "policy.h"]
    run(os.environ["CC"], "-std=c99", "-Wpedantic", *warnings)
    run(os.environ["CXX"], "-xc++", *warnings)


@pytest.mark.parametrize("flag", ["-O0", "-ffast-math"])
def test_a_nan_gives_an_error_and_safe_controls_and_names_stay_text(flag):
    names = "[{name: '*/ ??/ @', value: goal, history: 2}, {name: /*, value: '1 / goal[0]'}]"
    motor = "[{of: [waist, shoulder, elbow], kp: 60}, {of: wrist, type: motor}]"
    train = [f"env.observations={names}", f"env.actuators={motor}", "total_steps=256"]
    keel("train", EXAMPLES / "arm.yaml", *SMALL, *train, "--out", "run")
    keel("export", "run", "--header", "arm.h")
    Path("main.c").write_text(
        """#include <stdio.h>
#include <stdlib.h>
#include "arm.h"
int main(int count, char** words) {
  arm_controller controller;
  float sensors[arm_sensor_size] = {0}, c[arm_action_size];
  const float action[] = {0, 1, 3, -1};
  int fault = arm_controls(action, c);
  printf("%d %g %g %g %g\\n", arm_input____start, c[0], c[1], c[2], c[3]);
  arm_reset(&controller);
  for (int i = 1; i < count; ++i) {
    sensors[arm_sensor_goal_start] = strtof(words[i], NULL);
    fault = arm_step(&controller, sensors, c);
    printf("%d %g %g %g %g\\n", fault, c[0], c[1], c[2], c[3]);
  }
}
"""
    )
    run(os.environ["CC"], "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", flag, "main.c")
    given = ["nan", 0.3, "inf", "nan", 0.4]
    mapped, first, good, *bad, later = np.loadtxt(run("./a.out", *given).stdout.splitlines())
    assert mapped.tolist() == [6, 0, 1.1, 2.6, -0.7]
    assert first.tolist() == [1, 0, 0.4, 1.4, 0]
    assert good[0] == 0 and good[4] != 0
    assert all(row.tolist() == [1, *good[1:4], 0] for row in bad)
    assert (np.loadtxt(run("./a.out", 0.3, 0.4).stdout.splitlines())[2] == later).all()
    if flag == "-O0":
        assert run("./a.out", 0).stdout.splitlines()[1] == "1 0 0.4 1.4 0"


@pytest.mark.skipif(not shutil.which("clang-22") and not shutil.which("clang"), reason="no clang")
def test_a_cortex_m4f_needs_no_routine_for_doubles():
    export(FIXTURES / "format-2-quadruped")
    Path("use.c").write_text(
        '#include "policy.h"\nint use(policy_controller* c, float* s, float* u) {\n'
        "  policy_reset(c);\n  return policy_step(c, s, u);\n}\n"
    )
    target = "--target=thumbv7em-none-eabihf -mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -ffreestanding"
    for level in ("-O0", "-O2"):
        compiler = shutil.which("clang-22") or "clang"
        assembly = run(compiler, *target.split(), level, "-S", "-o-", "use.c").stdout
        called = set(re.findall(r"\tbl\t(?!policy_|__aeabi_mem)(\w+)", assembly))
        assert called == {"sinf", "cosf", "sqrtf"}
        assert "vmul.f32" in assembly and ".f64" not in assembly


@pytest.mark.parametrize("command", [(0.8, 0, 0), (-0.4, 0.3, 0.6)])
def test_a_stored_quadruped_walks_on_plain_mujoco(command):
    export(FIXTURES / "format-2-quadruped")
    said = run(sys.executable, EXAMPLES / "deploy.py", "policy.h", "robot.xml", *command).stdout
    means = {name: list(map(float, values)) for name, *values in map(str.split, said.splitlines())}
    assert [*means["velocity"][:2], means["spin"][2]] == pytest.approx(command, abs=0.1)


def test_an_exported_model_holds_its_meshes_and_terrain():
    shutil.copytree(FIXTURES / "format-1-robot/model/meshes", "source")
    heights = np.random.default_rng(0).random((3, 4), np.float32)
    Path("source/land.bin").write_bytes(np.int32(heights.shape).tobytes() + heights.tobytes())
    Path("source/scene.xml").write_text(
        """<mujoco><asset><mesh file="hook.obj" scale="1 2 -3" refpos="0.01 0 0"/>
        <texture file="paint.png" type="2d"/><material name="m" texture="paint"/>
        <hfield file="land.bin" size="2 2 0.1234567891 1"/></asset><worldbody>
        <geom type="hfield" hfield="land"/><body name="top" pos="0.3 0.2 1" euler="10 20 30">
        <geom type="mesh" mesh="hook" material="m"/><body><joint name="j" range="-9 9"/>
        <geom size="0.01"/></body></body></worldbody></mujoco>"""
    )
    task = {
        "model": "source/scene.xml",
        "timestep": 0.001,
        "free_joint": "top",
        "actuators": [{"kp": 0.001}],
        "observations": [{"read": "joint_position"}],
        "rewards": [{"value": 1}],
    }
    Path("task.yaml").write_text(json.dumps({"env": task, "algo": {"name": "trpo"}}))
    keel("train", "task.yaml", *SMALL, "total_steps=1", "--out", "run")
    keel("export", "run", "--model", "robot.xml")
    keel("export", "run", "--model", "robot.mjb")
    assert (
        "may be your own" in keel("export", "run", "--model", "source/scene.xml", status=2).stderr
    )
    assert ".xml or .mjb" in keel("export", "run", "--model", "robot.urdf", status=2).stderr
    keel("export", "run", "--model", "robot.xml")
    shutil.rmtree("source"), shutil.rmtree("run")
    written, exact = (
        mujoco.MjSpec.from_file("robot.xml").compile(),
        mujoco.MjModel.from_binary_path("robot.mjb"),
    )
    assert (written.opt.timestep, written.nu, written.nq) == (0.001, 1, 8)
    for name in ("body_mass", "body_inertia", "body_ipos", "hfield_data", "geom_rbound", "qpos0"):
        np.testing.assert_allclose(getattr(written, name), getattr(exact, name), 1e-5, 1e-8)
    assert (written.hfield_size == exact.hfield_size).all()
    keel("train", "trpo", "Hopper-v5", "total_steps=1", "--out", "hopper")
    assert "for a robot" in keel("export", "hopper", "--model", "other.xml", status=2).stderr


@pytest.mark.parametrize("algorithm", ["cpo", "trpo_lagrangian"])
def test_a_share_of_steps_is_kept_and_eval_reports_it(algorithm):
    Path("servo.xml").write_text(
        """<mujoco><option gravity="0 0 0"/><worldbody><body><joint name="j" damping="1.5"
        armature="0.005"/><geom size="0.03"/></body></worldbody><actuator>
        <position joint="j" kp="35" ctrlrange="-0.5 0.5"/></actuator></mujoco>"""
    )
    task = {
        "model": "servo.xml",
        "frame_skip": 10,
        "signals": {"torque": {"read": "joint_torque"}, "speed": {"read": "joint_velocity"}},
        "observations": [{"read": "joint_position"}],
        "rewards": [{"value": "abs(speed)"}],
        "costs": [{"name": "torque", "value": "max(abs(torque) - 10, 0)"}],
        "info": [{"name": "progress", "value": "progress"}],
    }
    Path("task.yaml").write_text(json.dumps({"env": task, "algo": {"name": algorithm}}))
    limit = ["algo.limits.torque=5%", "total_steps=25600", "evaluation.every=100"]
    said = keel("train", "task.yaml", *SMALL, *limit, "--out", "run").stderr
    log = rows("run")
    assert float(log[0]["cost_share/torque"]) > 0.3 and log[0]["limit_share/torque"] == "0.05"
    assert np.mean([float(row["cost_share/torque"]) for row in log[-20:]]) < 0.05
    assert max(float(row["cost_share/torque"]) for row in log[-20:]) > 0, "it must not just stop"
    assert "its limit of 5.00%" in said
    shares = [float(row["info/progress"]) / 100 for row in log if row["info/progress"]]
    assert shares == sorted(shares) and shares[0] < 0.02 and 0.97 < shares[-1] < 1

    score = evaluate("run", "--stochastic", "--record", "steps.safetensors")
    costs = load_file("steps.safetensors")["cost/torque"]
    assert (score["cost_share/torque"], score["cost_peak/torque"]) == (
        (costs > 0).mean(),
        costs.max(),
    )
    assert score["info/progress"] == 100
    keel("resume", "run", "total_steps=25856", "algo.tightening_steps=1e7")
    aim = load_file(checkpoints("run")[-1])["algo/costs/torque/aim"]
    assert aim == pytest.approx(0.04), "a longer run must not loosen it"
    refused = keel("train", "task.yaml", "algo.limits.torque=101%", status=2).stderr
    assert "from 0% to 100%" in refused
