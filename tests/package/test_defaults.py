"""With no option set, a user's task is learned as it is."""

from pathlib import Path

import gymnasium
import keel
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from safetensors.numpy import load_file
from toys import SMALL, Counter, Fixed, Recorder, command

CONSTANT = spaces.Box(0, 0, (1,))


class Insurer(gymnasium.Env):
    """Selling pays 1, but once in 400 times costs 1,200."""

    observation_space = CONSTANT
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        paid = -1200 if self.np_random.random() < 1 / 400 else 1
        return np.zeros(1, np.float32), paid * action, True, False, {}


@pytest.mark.parametrize("algorithm", ["trpo", "ppo", "vpg"])
def test_a_bet_that_loses_on_average_is_declined(algorithm):
    run = keel.train(algorithm, Insurer, {"total_steps": 160_000}, quiet=True)
    policy, noise = keel.load(run), np.random.default_rng(0)
    assert np.mean([policy([0], noise=noise) for _ in range(500)]) < 0.2


@pytest.mark.parametrize(
    ("low", "high", "best"), [(0, 500, 400), (-400, 400, -250), (0, 1e-3, 2e-4)]
)
def test_an_action_is_learned_loaded_and_exported_in_its_own_units(low, high, best):
    space = spaces.Box(low, high, (1,))
    options = SMALL | {"total_steps": 10_000}
    run = keel.train("trpo", lambda: Fixed(CONSTANT, space, best), options, quiet=True)
    action = keel.load(run)([0])
    assert action == pytest.approx([best], abs=0.05 * (high - low))
    command("export", run, "--onnx", "policy.onnx")
    inputs = {"observation": np.zeros((1, 1), np.float32)}
    assert onnxruntime.InferenceSession("policy.onnx").run(None, inputs)[0][0] == pytest.approx(
        action, rel=1e-5
    )


def test_a_python_tasks_episodes_are_staggered_and_only_it_ends_them():
    options = {
        "sampler": {"envs": 8, "batch_steps": 1200},
        "total_steps": 36_000,
        "evaluation.every": 0,
    }
    trainer = keel.Trainer("vpg", lambda: Counter(1200), options)
    epochs = list(trainer)
    assert {epoch["episode_length_mean"] for epoch in epochs if epoch["episodes"]} == {1200}
    assert [epoch["episodes"] for epoch in epochs[-6:]] == [1] * 6
    assert trainer.evaluate(1)["return_mean"] == 1200


def test_an_endless_evaluation_stops_with_a_real_warning():
    trainer = keel.Trainer("trpo", lambda: Counter(np.inf), SMALL)
    with pytest.warns(RuntimeWarning, match="stopped 1 of 1 episode after 10,000 steps") as caught:
        assert trainer.evaluate(1)["unfinished"] == 1
    assert caught[0].filename == __file__


def test_a_large_vector_environment_gets_enough_steps_for_its_advantages():
    envs = gymnasium.make_vec("CartPole-v1", 1024)
    assert next(iter(keel.Trainer("vpg", envs, {"value_function.epochs": 1})))["steps"] == 32 * 1024


def test_a_nan_is_no_score_and_gives_no_action():
    class Broken(Counter):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, np.nan, *rest

    with pytest.raises(keel.Error, match="NaN"):
        keel.Trainer("trpo", Broken, SMALL).evaluate(1)
    with pytest.raises(keel.InputError, match="NaN"):
        keel.load(keel.train("trpo", "CartPole-v1", SMALL, quiet=True))([0, 0, np.nan, 0])


def test_arguments_arrive_as_given_also_from_the_stored_run():
    given = {
        "a": "1.10",
        "b": (1, "2", ()),
        "c": {1: 2, (3, "x.y"): None},
        "d": np.float32([1.5]),
        "e": "true",
        "f": [{"1": 1e-9}],
        "g": "",
        "h": -np.inf,
    }
    run = keel.train("trpo", Recorder, SMALL | {"env.kwargs": given}, quiet=True)
    assert Path("arguments").read_text() == repr(given)
    Path("arguments").unlink()
    with pytest.raises(keel.InputError, match='env.kwargs.e is true, but the run has "true"'):
        keel.train("trpo", Recorder, {"env.kwargs.e": True}, out=run, resume=True)
    command("eval", run, "--trust")
    assert Path("arguments").read_text() == repr(given)


def test_messages_name_what_to_do_in_python():
    with pytest.raises(keel.InputError, match="write gym:Acrobot-v1"):
        keel.Trainer("trpo", "Acrobot-v1")
    keel.train("trpo", Counter, SMALL, out="run", quiet=True)
    with pytest.raises(keel.InputError, match="resume=True, or choose another `out`"):
        keel.train("trpo", Counter, SMALL, out="run")


def test_a_resume_follows_the_stored_run():
    first = keel.train("trpo", Counter, SMALL | {"policy.hidden": [4]}, quiet=True)
    other = keel.train("trpo", Counter, SMALL | {"seed": 2}, quiet=True)
    keel.train("ppo", Counter, SMALL, init=first, out="run", quiet=True)
    for steps, init in [(1280, first), (1536, None)]:
        with pytest.warns(RuntimeWarning, match="episodes start again"):
            keel.train("ppo", Counter, {"total_steps": steps}, init=init, out="run", resume=True)
    assert load_file("run/checkpoints/epoch-000006.safetensors")["policy/layer0/bias"].shape == (4,)
    with pytest.raises(keel.InputError, match="did not start from"):
        keel.train("ppo", Counter, init=other, out="run", resume=True)
    with pytest.raises(keel.InputError, match="env.kwargs.length is 3, but the run has none"):
        keel.train("ppo", Counter, {"env.kwargs": {"length": 3}}, out="run", resume=True)


def test_a_stored_time_limit_does_not_cut_a_task_that_has_a_longer_one():
    def task(limit):
        return lambda: gymnasium.wrappers.TimeLimit(Counter(99), limit)

    keel.train("trpo", task(10), SMALL, out="run", quiet=True)
    with pytest.raises(keel.InputError, match="own time limit is 20, but the stored run has 10"):
        keel.train("trpo", task(20), {"total_steps": 2000}, out="run", resume=True)


def test_a_reward_that_white_noise_never_finds_is_found():
    trainer = keel.Trainer("trpo", "gym:MountainCarContinuous-v0", {"total_steps": 50_000})
    list(trainer)
    assert trainer.evaluate(10)["return_mean"] > 85
