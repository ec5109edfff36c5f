"""Simulators whose steps are tensors."""

import itertools
import math
import sys
from pathlib import Path

import keel
import numpy as np
import pytest
import torch
import yaml
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from toys import command, network, onnx_actions, weights

COUNT = 16
SHORT = {"sampler.batch_steps": 16 * COUNT, "total_steps": 64 * COUNT}


class Points:
    """An rsl_rl VecEnv that pays for an action near its observation, and reuses its buffers."""

    num_actions = 2
    max_episode_length = 5

    def __init__(self, num_envs=COUNT, change=lambda env, result: result):
        self.num_envs, self.change, self.steps = num_envs, change, 0
        self.episode_length_buf = torch.zeros(num_envs, dtype=torch.long)
        self.point = torch.zeros(num_envs, 2)
        self.secret = torch.zeros(num_envs, 3)

    def get_observations(self):
        return {"actor": self.point, "critic": self.secret}

    def step(self, actions):
        assert actions.isfinite().all()
        self.steps += 1
        rewards = -(actions - self.point).square().sum(1)
        self.episode_length_buf += 1
        ended = self.episode_length_buf >= self.max_episode_length
        self.episode_length_buf[ended] = 0
        self.point.uniform_(-1, 1)
        self.secret.copy_(torch.cat([self.point, self.episode_length_buf[:, None]], 1))
        log = {"Reward/one": torch.tensor(1.0)} if self.steps % 2 else {"half": 0.5}
        extras = {"time_outs": ended, "log": log, "big": (actions[:, 0] > 0).float()}
        return self.change(self, (self.get_observations(), rewards, ended.long(), extras))


class Ages(VectorEnv):
    """Observes and pays each episode's age. Even rows terminate at 3, and odd ones are cut at 4."""

    num_envs = COUNT
    single_observation_space = spaces.Box(0, 9, (1,))
    single_action_space = spaces.Discrete(3, start=-1)

    def __init__(self, mode):
        self.metadata = {"autoreset_mode": mode}
        self.age = torch.zeros(COUNT)
        self.ended = torch.zeros(COUNT, dtype=torch.bool)

    def reset(self, *, seed=None, options=None):
        self.age[torch.as_tensor(options["reset_mask"]) if options else slice(None)] = 0
        self.ended = torch.zeros(COUNT, dtype=torch.bool)
        return self.age[:, None], {}

    def step(self, actions):
        assert actions.dtype == torch.int64 and actions.shape == (COUNT,)
        assert set(actions.tolist()) <= {-1, 0, 1}
        mode = self.metadata["autoreset_mode"]
        self.age += 1
        self.age[self.ended] = 0
        is_odd = torch.arange(COUNT) % 2 == 1
        terminated, truncated = ~is_odd & (self.age == 3), is_odd & (self.age == 4)
        rewards, info = self.age.clone(), {}
        if mode == AutoresetMode.SAME_STEP:
            info["final_obs"] = self.age[:, None].clone()
            self.age[terminated | truncated] = 0
        elif mode == AutoresetMode.NEXT_STEP:
            self.ended = terminated | truncated
        return self.age[:, None], rewards, terminated, truncated, info


def epochs(task, options=SHORT, algorithm="trpo", **others):
    return list(keel.Trainer(algorithm, task, options, **others))


def test_a_vec_env_trains_and_its_policy_loads_and_exports():
    run = keel.train("trpo", Points(64), {"total_steps": 100_000}, out="run", quiet=True)
    policy = keel.load(run)
    points = np.float32([[0.5, -0.5], [-0.7, 0.1]])
    assert policy(points) == pytest.approx(points, abs=0.15)
    policy.export("policy.onnx")
    assert onnx_actions("policy.onnx", observation=points) == pytest.approx(
        policy(points), abs=1e-5
    )
    score = keel.evaluate(policy, Points(), 40)
    assert (score["episodes"], score["length_mean"]) == (40, 5)
    assert score["return_mean"] > -0.3
    assert "with keel.evaluate" in command("eval", run, status=2).stderr


def test_logs_and_keys_become_metrics():
    last = epochs(Points(), SHORT | {"env.info": ["big"]})[-1]
    assert (last["log/Reward/one"], last["log/half"]) == (1, 0.5)
    assert last["episode_length_mean"] == 5
    assert 0 < last["info/big"] < 5
    assert last["reward_mean"] == pytest.approx(last["return_mean"] / 5, rel=0.2)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_every_autoreset_mode_gives_the_true_values(mode):
    options = {"sampler": {"batch_steps": 1024, "normalize_rewards": False}, "total_steps": 16_384}
    tuned = {"algo": {"discount": 0.5}, "value_function.learning_rate": 0.01}
    trainer = keel.Trainer("trpo", Ages(mode), options | tuned)
    last = list(trainer)[-1]
    assert 3.3 < last["episode_length_mean"] < 3.5
    assert last["return_mean"] == pytest.approx(4 * last["episode_length_mean"] - 6)
    # At age 3 only a time limit follows, which is worth the reward and half of age 4's value.
    three, four = trainer.policy.value(np.float32([[3], [4]])).tolist()
    assert three == pytest.approx(4 + four / 2, abs=0.3)
    assert keel.evaluate(trainer.policy, Ages(mode), 2 * COUNT)["return_mean"] == 8


def test_the_critic_sees_its_own_group():
    critic = network((torch.nn.Linear, 3, 1))
    before = critic[0].weight.clone()
    epochs(Points(), value_function=critic, policy=network((torch.nn.Linear, 2, 2)))
    assert (critic[0].weight != before).all()


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e30])
@pytest.mark.parametrize("place", ["actor", "critic", "reward", "big"])
def test_one_environments_nan_is_counted_and_never_reaches_the_weights(place, value):
    def spoil(env, result):
        if env.steps == 20:
            (result[0] | result[3] | {"reward": result[1]})[place][3] = value
        return result

    options = SHORT | {"env.costs": ["big"], "algo.limits.big": 4}
    rows = epochs(Points(change=spoil), options, "cpo", out="run", quiet=True)
    assert [row["divergences"] for row in rows] == [0, 1, 0, 0]
    assert all(row["refused"] == 0 and -30 < row["return_mean"] < 0 for row in rows)
    assert np.abs(keel.load("run")(np.float32([[1, 1]]))).max() < 3


def test_an_environment_that_always_fails_misleads_no_limit():
    def spoil(env, result):
        result[1][5] = math.nan
        result[3]["big"].fill_(1)
        return result

    options = SHORT | {"env.costs": ["big"], "algo.limits.big": 9}
    last = epochs(Points(change=spoil), options, "cpo")[-1]
    assert last["divergences"] > 0
    assert last["cost/big"] == last["cost_estimate/big"] == 5


def test_a_nan_in_an_episodes_last_step_spares_the_next():
    def spoil(env, result):
        result[1][:4][result[2][:4] > 0] = math.nan
        return result

    for row in epochs(Points(change=spoil)):
        assert row["divergences"] > 0 and row["episode_length_mean"] == 5


def test_a_nan_in_what_is_only_logged_is_left_out():
    def last_only(env, result):
        result[3]["big"] = torch.where(result[2] > 0, 1.0, math.nan)
        return result

    options = {"env.info": ["big"]}
    trainer = keel.Trainer("trpo", Points(change=last_only), SHORT | options)
    for row in [*trainer, keel.evaluate(trainer.policy, Points(change=last_only), options=options)]:
        assert (row["divergences"], row["info/big"]) == (0, 1)


def test_a_seed_repeats_and_a_run_resumes():
    for name in "ab":
        keel.train("ppo", Points(), SHORT, out=name, quiet=True)
    assert weights("a") == weights("b")
    with pytest.warns(RuntimeWarning, match="episodes start again"):
        rows = epochs(Points(), SHORT | {"total_steps": 96 * COUNT}, "ppo", out="a", resume=True)
    assert [row["epoch"] for row in rows] == [5, 6]
    with pytest.raises(keel.InputError, match="sampler.envs"):
        epochs(Points(8), SHORT, "ppo", out="b", resume=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda env, result: (*result, {}), "must return .observations, rewards, dones, extras"),
        (lambda env, result: (result[0], result[1][:3], *result[2:]), "rewards must have a number"),
        (lambda env, result: ({"actor": env.point}, *result[1:]), "lacks a tensor"),
        (lambda env, result: (result[0] | {"actor": env.secret}, *result[1:]), "has the shape"),
    ],
)
def test_a_faulty_step_is_named(change, message):
    with pytest.raises(keel.Error, match=message):
        epochs(Points(change=change))


def test_it_runs_beside_any_mujoco_package():
    epochs("InvertedPendulum-v5", {"total_steps": 1})
    import mujoco

    loaded = {
        line.split()[-1]
        for line in Path("/proc/self/maps").read_text().splitlines()
        if "/libmujoco.so" in line
    }
    assert len(loaded) == 2 and any(
        path.startswith(str(Path(sys.modules["keel"].__file__).parent)) for path in loaded
    )
    model = mujoco.MjModel.from_xml_string("<mujoco><worldbody/></mujoco>")
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data)
    assert data.time == model.opt.timestep
    assert epochs("InvertedPendulum-v5", {"total_steps": 1})[0]["episodes"] > 0


def test_defaults_follow_the_batch(tmp_path):
    def config(count, options=None):
        run = tmp_path / f"{count}{bool(options)}"
        next(iter(keel.Trainer("trpo", Points(count), options, out=run, quiet=True)))
        return yaml.safe_load((run / "config.yaml").read_text())

    small, large = config(16), config(4096)
    assert (small["value_function"]["minibatch"], small["algo"]["fisher_stride"]) == (128, 1)
    assert (large["value_function"]["minibatch"], large["algo"]["fisher_stride"]) == (682, 16)
    assert large["total_steps"] == 120 * large["sampler"]["batch_steps"]
    assert small["policy"]["cancel_drift"]
    assert config(256, {"algo.max_kl": 0.001})["algo"]["max_kl"] == 0.001


@pytest.mark.parametrize("cancels", [True, False])
def test_a_drifting_normaliser_does_not_move_the_policy(cancels):
    def move(env, result):
        env.point += 3 * (env.steps >= 64)
        return result

    options = SHORT | {"total_steps": 1e4, "algo.decay_steps": 1024, "algo.decay_floor": 1e-9}
    trainer = keel.Trainer("trpo", Points(change=move), options | {"policy.cancel_drift": cancels})
    actions = [trainer.policy(np.float32([3, 3])) for _ in itertools.islice(trainer, 5)]
    assert (abs(actions[4] - actions[3]).max() < 0.01) == cancels


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")
@pytest.mark.filterwarnings("error:no CUDA graph")
@pytest.mark.parametrize("algorithm", ["trpo", "ppo"])
def test_graphs_on_a_gpu(algorithm):
    rows = epochs(Points(), SHORT | {"device": "cuda", "cuda_graphs": True}, algorithm)
    assert rows[-1]["memory_allocated"] == rows[1]["memory_allocated"]
