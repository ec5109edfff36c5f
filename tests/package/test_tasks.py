"""Python's tasks: their spaces, endings and channels."""

import gc
import json
import os
from copy import deepcopy
from pathlib import Path

import gymnasium
import keel
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from keel import _spaces
from safetensors.numpy import load_file
from toys import SMALL, Counter, Fixed, command

NESTED = spaces.Dict(
    b=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(0, 9, (2, 2), np.uint8)]),
    a=spaces.Box(-1, 1, ()),
)
SWITCHES = spaces.Dict(
    cell=spaces.MultiDiscrete([[4, 3], [2, 5]], start=[[0, -1], [7, 0]]),
    bumpers=spaces.MultiBinary([2, 3]),
)


@pytest.mark.parametrize("space", [NESTED, SWITCHES, spaces.MultiDiscrete([3])])
def test_observations_are_flattened_as_gymnasium_does(space):
    described = json.loads(_spaces.describe(space, spaces.Discrete(2)))["observation"]
    batch = gymnasium.vector.utils.batch_space(space, 5)
    batch.seed(0)
    values = batch.sample()
    singles = list(gymnasium.vector.utils.iterate(batch, values))
    expected = [spaces.flatten(space, one) for one in singles]
    np.testing.assert_array_equal(_spaces.flatten(described, values), expected)
    np.testing.assert_array_equal(_spaces.flatten(described, singles[0]), expected[0])
    assert _spaces.flat_size(described) == spaces.flatdim(space)


def test_spaces_have_the_text_that_stored_runs_hold():
    assert _spaces.describe(NESTED, spaces.Discrete(2)) == (
        '{"observation": {"type": "Dict", "parts": [["b", {"type": "Tuple", "parts": [[0, {"type": '
        '"Discrete", "n": 3, "start": -1}], [1, {"type": "Box", "shape": [2, 2]}]]}], ["a", '
        '{"type": "Box", "shape": []}]]}, "action": {"shape": [], "dtype": "int64", "counts": [2], '
        '"start": [0]}}'
    )


def test_a_policy_learns_from_switches():
    class Switched(Fixed):
        def reset(self, **arguments):
            observation, info = super().reset(**arguments)
            self.best = observation["bumpers"][1, 2] & (observation["cell"][1, 0] == 8)
            return observation, info

    def make():
        return Switched(deepcopy(SWITCHES), spaces.Discrete(2), 0)

    options = SMALL | {"total_steps": 8192, "algo.max_kl": 0.05, "policy.hidden": [8]}
    policy, env = keel.load(keel.train("trpo", make, options, quiet=True)), make()
    assert sum(env.step(policy(env.reset(seed=seed)[0]))[1] for seed in range(50)) >= -2


@pytest.mark.parametrize(
    ("space", "best"),
    [
        (spaces.Box(-2, 2, (2, 1)), [[0.5], [-1]]),
        (spaces.Discrete(4, start=3), 5),
        (spaces.MultiDiscrete([2, 5, 3], start=[0, -2, 1]), [1, 2, 1]),
        (spaces.MultiBinary([2, 2]), [[1, 0], [0, 1]]),
    ],
)
def test_every_kind_of_action_is_learned_loaded_and_exported(space, best):
    options = SMALL | {"total_steps": 10_000, "algo.max_kl": 0.05, "policy.hidden": [8]}
    run = keel.train("trpo", lambda: Fixed(deepcopy(NESTED), space, best), options, quiet=True)
    observation = Fixed(NESTED, space, best).reset(seed=0)[0]
    action = keel.load(run)(observation)
    assert action in space
    np.testing.assert_allclose(action, best, atol=0.2)
    command("export", run, "--onnx", "policy.onnx")
    row = spaces.flatten(NESTED, observation).astype(np.float32)[None]
    (exported,) = onnxruntime.InferenceSession("policy.onnx").run(None, {"observation": row})
    np.testing.assert_allclose(
        exported.ravel() + getattr(space, "start", 0), np.ravel(action), 1e-4
    )


def test_other_spaces_are_refused_by_name():
    with pytest.raises(keel.InputError, match="observe a Text"):
        keel.Trainer("trpo", lambda: Fixed(spaces.Tuple([spaces.Text(3)]), spaces.Discrete(2), 0))
    with pytest.raises(keel.InputError, match="act in a Dict"):
        keel.Trainer("trpo", lambda: Fixed(NESTED, NESTED, 0))


def limited(mode):
    return SyncVectorEnv([lambda: gymnasium.make("Counter-v0", length=99)] * 4, autoreset_mode=mode)


@pytest.mark.parametrize("mode", [*AutoresetMode, "processes"])
def test_a_time_limit_is_bootstrapped_from_the_final_observation(mode):
    """Were it an ending, or the next reset's observation, no critic could make every TD error 0."""
    options = {
        "sampler": {"envs": 4, "batch_steps": 240, "normalize_rewards": False},
        "value_function.type": "linear",
        "algo": {"discount": 0.5, "gae_lambda": 0},
        "env": {"costs": ["half"], "info": ["age"]},
        "total_steps": 240 * 20,
    }
    if mode == "processes":
        options |= {"env.subprocesses": 2, "env.kwargs": {"length": 99}}
    task = "gym:toys:Counter-v0" if mode == "processes" else limited(mode)
    *_, last = keel.Trainer("vpg", task, options)
    assert (last["return_mean"], last["cost/half"], last["info/age"]) == (20, 9.5, 210)
    assert last["value_loss"] < 1e-6


def test_a_recording_has_the_true_final_observation():
    train = ["train", "trpo", "gym:toys:Counter-v0", "env.kwargs={length: 99}", "total_steps=1"]
    command(*train, "env.max_episode_steps=30", "--out", "run")
    command("eval", "run", "--episodes", 2, "--record", "steps.safetensors")
    steps = load_file("steps.safetensors")
    assert steps["next_observations"][steps["truncated"]].tolist() == [[30], [30]]
    assert not steps["terminated"].any()


def test_any_number_of_subprocesses_gives_the_same_run():
    def last_epoch(count):
        options = {"sampler": {"envs": 5, "batch_steps": 200}, "total_steps": 600}
        *_, last = keel.Trainer("trpo", "gym:CartPole-v1", options | {"env.subprocesses": count})
        return [last[name] for name in ("return_mean", "kl", "value_loss")]

    assert last_epoch(0) == last_epoch(2) == last_epoch(9)


def test_a_subprocess_closes_its_environments_and_its_death_is_named():
    parent = os.getpid()

    class Closing(Counter):
        def close(self):
            if os.getpid() != parent:
                Path(f"closed-{os.getpid()}-{id(self)}").touch()

    class Dying(Counter):
        def step(self, action):
            return super().step(action) if os.getpid() == parent else os._exit(7)

    options = SMALL | {"sampler.envs": 4, "env.subprocesses": 2}
    next(iter(keel.Trainer("trpo", Closing, options)))
    gc.collect()
    assert len(list(Path().glob("closed-*"))) == 4
    with pytest.raises(RuntimeError, match="subprocess died, with exit code 7"):
        next(iter(keel.Trainer("trpo", Dying, options)))


def test_a_six_value_step_has_a_cost():
    class Careful(Counter):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward, 2.0, *rest

    trainer = keel.Trainer("trpo", Careful, SMALL | {"env.costs": "cost"})
    assert next(iter(trainer))["cost/cost"] == trainer.evaluate(2)["cost/cost"] == 10
    for algorithm in ("cpo", "trpo_lagrangian"):
        options = SMALL | {"env.costs": "cost", "algo.limits.cost": 5}
        metrics = next(iter(keel.Trainer(algorithm, Careful, options)))
        assert (metrics["cost_estimate/cost"], metrics["limit/cost"]) == (10, 5)


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("gym:CartPol-v1", {}, "Did you mean: `CartPole`"),
        ("gym:none:Task-v0", {}, "No module named 'none'"),
        ("python:toys:none", {}, "python:MODULE:FUNCTION"),
        ("gym:CartPole-v1", {"algo.maxkl": 1}, "did you mean max_kl"),
        ("gym:CartPole-v1", {"env.kwargs": {"a": object()}}, "cannot store"),
        (Counter, {"env.info": ["note"]}, "need a number for each of"),
        (Counter(), {}, "give a function"),
        (lambda: 3, {}, "not a gymnasium.Env"),
        (limited(AutoresetMode.NEXT_STEP), {"sampler.envs": 8}, "fixes sampler.envs"),
        (limited(AutoresetMode.NEXT_STEP), {"env.info": ["none"]}, "info lacks it"),
    ],
)
def test_bad_input_names_its_cause(task, options, cause):
    with pytest.raises(keel.InputError, match=cause):
        keel.Trainer("trpo", task, options)
