"""Python's tasks: their spaces, endings and channels."""

import gc
import itertools
import json
import sys
from copy import deepcopy
from functools import partial
from pathlib import Path

import gymnasium
import keel
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit
from keel import _spaces
from keel._sources import NO_LIMIT
from keel._tasks import Tasks
from safetensors.numpy import load_file
from toys import SMALL, Counter, Fixed, command

from simulators import Reusing, Sparse, play, source_of, started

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
    command("eval", "run", "--trust", "--episodes", 2, "--record", "steps.safetensors")
    steps = load_file("steps.safetensors")
    assert steps["next_observations"][steps["truncated"]].tolist() == [[30], [30]]
    assert not steps["terminated"].any()


@pytest.mark.parametrize(
    ("task", "limit"),
    [
        (Counter, NO_LIMIT),
        (lambda: gymnasium.make("Counter-v0").unwrapped, NO_LIMIT),
        (lambda: gymnasium.Wrapper(TimeLimit(Counter(), 1440)), 1440),
        (lambda: TimeLimit(gymnasium.Wrapper(TimeLimit(Counter(), 30)), 70), 30),
        (lambda: TimeLimit(gymnasium.make("Counter-v0"), 70), 20),
    ],
)
def test_the_time_limit_is_the_shortest_that_the_task_has(task, limit):
    assert source_of(task).describe()[1] == limit


def test_only_the_task_ends_its_episodes():
    result = keel.Trainer("trpo", lambda: Counter(1440), SMALL).evaluate(1)
    assert result["return_mean"] == 1440


@pytest.mark.parametrize("options", [{}, {"sampler.envs": 1}, {"env.subprocesses": 2}])
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: TimeLimit(env, 9)])
def test_one_object_is_refused_and_left_open(options, wrap):
    env, closed = Counter(), []
    env.close = lambda: closed.append(env)
    with pytest.raises(keel.InputError, match="must make a new environment"):
        keel.Trainer("trpo", lambda: wrap(env), SMALL | options)
    assert not closed


@pytest.mark.parametrize("workers", [0, 2])
def test_objects_that_come_round_again_are_refused(workers):
    with pytest.raises(keel.InputError, match="must make a new environment"):
        started(partial(next, itertools.cycle([Counter(), Counter()])), 4, workers=workers)


def test_a_task_that_cannot_be_open_twice_is_described():
    class Exclusive(Counter):
        def __init__(self):
            Path("lock").touch(exist_ok=False)

        def close(self):
            Path("lock").unlink()

    assert source_of(Exclusive).describe() == source_of(Counter).describe()
    assert not Path("lock").exists()


@pytest.mark.parametrize("workers", [0, 2])
def test_reused_arrays_give_the_true_final_observation(workers):
    simulator, _ = started(Reusing, 2, workers=workers)
    *_, last = play(simulator, 2, 3)
    assert last.truncated.all()
    assert last.final_observations.tolist() == [[3, 7, -3]] * 2
    assert last.observations.tolist() == [[0, 7, 0]] * 2


@pytest.mark.parametrize("workers", [0, 2])
def test_a_restart_resets_one_environment_and_its_time_limit(workers):
    simulator, first = started("gym:CartPole-v1", 3, workers=workers, limit=4)
    play(simulator, 3, 2)
    alone = gymnasium.make("CartPole-v1")
    assert first[2].tolist() == alone.reset(seed=2)[0].tolist()
    assert simulator.restart(2)[0].tolist() == alone.reset()[0].tolist()
    cuts = [outcome.truncated.tolist() for outcome in play(simulator, 3, 4)]
    assert (cuts[1], cuts[3]) == ([True, True, False], [False, False, True])


@pytest.mark.parametrize("workers", [0, 2])
def test_an_absent_key_adds_nothing(workers):
    simulator, _ = started(Sparse, 2, workers=workers, costs=["cost"], info=["is_success"])
    outcomes = play(simulator, 2, 5)
    assert [outcome.costs[1, 0] for outcome in outcomes] == [0, 0, 0, 2.5, 0]
    assert [outcome.info[1, 0] for outcome in outcomes] == [0, 0, 0, 0, 1]


@pytest.mark.parametrize("option", ["env.costs", "env.info"])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_key_that_never_comes_is_reported_after_a_short_run(option, workers):
    options = SMALL | {"total_steps": 1, option: ["cost", "sucess"], "env.subprocesses": workers}
    with pytest.warns(
        RuntimeWarning, match=rf"{option} names 'sucess'.*\['cost', 'is_success'\]"
    ) as w:
        keel.train("trpo", Sparse, options, quiet=True)
        gc.collect()
    assert len([warning for warning in w if "names" in str(warning.message)]) == 1


def test_a_key_that_never_comes_is_reported_during_a_long_run():
    simulator, _ = started(Sparse, 50, costs=["kost"])
    with pytest.warns(
        RuntimeWarning, match="'kost', but none of 10,000 steps.*limit on it has not"
    ):
        play(simulator, 50, 200)


def test_a_key_that_never_comes_is_reported_when_asked():
    tasks = Tasks(Sparse)
    source = tasks.source(tasks.given_name, {})
    simulator = source.simulator(1, NO_LIMIT, source.describe()[0], False, ["kost"], [], 0)
    simulator.reset([0])
    play(simulator, 1, 3)
    with pytest.warns(RuntimeWarning, match="'kost', but none of 3 steps"):
        tasks.report_absent_keys()


def test_a_source_imports_and_makes_nothing():
    for name in ("python:this:s", "gym:this:Task-v0"):
        Tasks().source(name, {})
    assert "this" not in sys.modules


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


def giving(space=Counter.observation_space, **results):
    """A task whose methods return these results."""
    methods = {name: lambda *_, result=result, **__: result for name, result in results.items()}
    return type("Faulty", (Counter,), methods | {"observation_space": space})


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("gym:CartPol-v1", {}, "Did you mean: `CartPole`"),
        ("gym:none:Task-v0", {}, "No module named 'none'"),
        ("python:toys:none", {}, "python:MODULE:FUNCTION"),
        ("gym:CartPole-v1", {"algo.maxkl": 1}, "did you mean max_kl"),
        ("gym:CartPole-v1", {"env.kwargs": {"a": object()}}, "cannot store"),
        (Counter, {"env.info": ["note"]}, r"info\[.note.\] must be one number.*text"),
        (Counter(), {}, "give a function"),
        (lambda: 3, {}, "not a gymnasium.Env"),
        (limited(AutoresetMode.NEXT_STEP), {"sampler.envs": 8}, "fixes sampler.envs"),
        (limited(AutoresetMode.NEXT_STEP), {"env.info": ["note"]}, "note.. must be one number"),
        (giving(step=(np.zeros(2), 0, False, False, {})), {}, r"shape \(2,\).*for \(1,\)"),
        (giving(step=(0.0, 0, False, False, {})), {}, r"observation has the shape \(\)"),
        (giving(reset=(np.zeros((1, 1)), {})), {}, r"observation has the shape \(1, 1\)"),
        (giving(step=([0], np.ones(1), False, False, {})), {}, r"reward.*shape \(1,\)"),
        (giving(step=([0], None, False, False, {})), {}, "reward must be one number.*None"),
        (giving(step=([0], 0, False, {})), {}, "five values.*returned 4"),
        (giving(reset=np.zeros(2)), {}, r"reset must return the pair \(observation, info\)"),
        (giving(reset=None), {}, "reset must return the pair"),
        (giving(NESTED, reset=({"a": 0}, {})), {}, r"must have the parts \['b', 'a'\]"),
        (giving(NESTED, reset=({"b": (0, 0)}, {})), {}, r"observation\['b'\]\[1\] has the shape"),
        (giving(spaces.Discrete(2), reset=(2, {})), {}, "is 2, which is outside its space"),
        (giving(spaces.MultiDiscrete([2, 3]), reset=([2, 0], {})), {}, "outside its space"),
        (giving(spaces.Dict(mission=spaces.Text(9))), {}, "'mission'.*Filter.*ImgObsWrapper"),
    ],
)
def test_bad_input_names_its_cause(task, options, cause):
    with pytest.raises(keel.InputError, match=cause):
        next(iter(keel.Trainer("trpo", task, options)))
