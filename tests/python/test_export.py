"""Exported policies, read by ONNX Runtime and by a C compiler."""

import ctypes
import os
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnx
import onnxruntime
import pytest
from support import ODD_TASK, TEST_LAUNCHER, evaluate, keel, run


def compiled(header, name):
    Path("use.c").write_text(
        f'#include "{header}"\nvoid act(const float* o, float* a) {{ {name}_act(o, a); }}\n'
    )
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -O1 -shared -fPIC"
    flags += " -nostdinc -nostdlib -Wl,--no-undefined"
    run(os.environ.get("CC", "cc"), *flags.split(), "use.c", "-o", "use.so")
    return ctypes.CDLL(str(Path("use.so").resolve())).act


@pytest.mark.parametrize(
    ("task", "size", "center", "settings"),
    [
        ("Hopper-v5", 11, 0, []),
        ("Ant-v5", 105, 0, ["policy.state_dependent_std=true", "policy.activation=relu"]),
        ("Ant-v5", 105, 0, ["sampler.spike_shrinkage=1.5"]),
        ("CartPole-v1", 4, 0, ["sampler.normalize_observations=false"]),
        (ODD_TASK, 1, 1000, ["policy.hidden=[]"]),
    ],
)
def test_both_exports_give_keels_actions(task, size, center, settings):
    run(
        TEST_LAUNCHER,
        "train",
        "trpo",
        task,
        "total_steps=8192",
        "evaluation.every=0",
        *settings,
        "--out",
        "run",
    )
    run(TEST_LAUNCHER, "export", "run", "--onnx", "policy.onnx", "--header", "7 my-policy.h")
    spread = np.geomspace(0.01, 30, 300)[:, None]  # Far enough out to meet both clips.
    inputs = (center + spread * np.random.default_rng(1).normal(size=(300, size))).astype(
        np.float32
    )
    text = "\n".join(" ".join(repr(float(value)) for value in row) for row in inputs)
    expected = np.loadtxt(run(TEST_LAUNCHER, "act", "run", input=text).stdout.splitlines(), ndmin=2)
    assert expected.std() > 0.01

    onnx.checker.check_model("policy.onnx", full_check=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load("policy.onnx")).graph
    types = {value.type.tensor_type.elem_type for value in graph.value_info}
    assert types | {constant.data_type for constant in graph.initializer} == {
        onnx.TensorProto.FLOAT
    }
    session = onnxruntime.InferenceSession("policy.onnx")
    assert [(port.type, port.shape) for port in session.get_inputs()] == [
        ("tensor(float)", ["batch", size])
    ]
    (actions,) = session.run(None, {"observation": inputs})
    np.testing.assert_allclose(actions.reshape(expected.shape), expected, rtol=0, atol=1e-5)

    act = compiled("7 my-policy.h", "policy_7_my_policy")
    actions = np.zeros(expected.shape, np.float32)
    for observation, action in zip(inputs, actions, strict=True):
        act(observation.ctypes, action.ctypes)
    np.testing.assert_allclose(actions, expected, rtol=0, atol=1e-5)


def test_an_export_scores_the_same_in_gymnasium(hopper):
    episodes = 40
    keel("export", hopper, "--onnx", "policy.onnx")
    session = onnxruntime.InferenceSession("policy.onnx")
    env = gym.make("Hopper-v5")
    returns = np.zeros(episodes)
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        ended = [False]
        while not any(ended):
            action = session.run(None, {"observation": observation[None].astype(np.float32)})[0][0]
            observation, reward, *ended, _ = env.step(action)
            returns[seed] += reward
    ours = evaluate(hopper, "--episodes", episodes)
    print(f"Gymnasium {returns.mean():.2f} ± {returns.std():.2f}, Keel {ours}")
    assert ours["return_mean"] > 150
    error = np.hypot(returns.std(), ours["return_std"]) / np.sqrt(episodes)
    assert abs(returns.mean() - ours["return_mean"]) < 4 * error
