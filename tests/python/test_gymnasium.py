"""Every built-in task, stepped beside the real Gymnasium package."""

import json
import re

import gymnasium as gym
import numpy as np
import pytest
import yaml
from support import BUILD, run

MUJOCO = (
    "InvertedPendulum InvertedDoublePendulum Reacher Pusher Swimmer Hopper Walker2d HalfCheetah "
    "Ant Humanoid HumanoidStandup"
)
TASKS = [f"{name}-v5" for name in MUJOCO.split()] + ["CartPole-v1", "Pendulum-v1"]
TERMINATING = {
    "InvertedPendulum",
    "InvertedDoublePendulum",
    "Hopper",
    "Walker2d",
    "Ant",
    "Humanoid",
    "CartPole",
}
RUNNING = {
    "forward_reward_weight": 2,
    "ctrl_cost_weight": 0.3,
    "exclude_current_positions_from_observation": False,
}
HEALTH = {"healthy_reward": 3, "terminate_when_unhealthy": False, "healthy_z_range": [0.6, 1.22]}
OTHER_OPTIONS = {
    "InvertedDoublePendulum-v5": {"healthy_reward": 4},
    "Reacher-v5": {"reward_dist_weight": 2, "reward_control_weight": 3},
    "Pusher-v5": {"reward_near_weight": 4, "reward_dist_weight": 2, "reward_control_weight": 3},
    "Swimmer-v5": RUNNING,
    "HalfCheetah-v5": RUNNING,
    "Hopper-v5": RUNNING
    | HEALTH
    | {"healthy_state_range": [-4, 4], "healthy_angle_range": [-1, 1]},
    "Walker2d-v5": RUNNING | HEALTH | {"healthy_angle_range": [-0.1, 0.3]},
    "Ant-v5": RUNNING
    | HEALTH
    | {
        "contact_cost_weight": 0.01,
        "contact_force_range": [-3, 2],
        "include_cfrc_ext_in_observation": False,
    },
    "Humanoid-v5": RUNNING
    | HEALTH
    | {
        "contact_cost_weight": 1e-4,
        "contact_cost_range": [1, 3],
        "include_cinert_in_observation": False,
        "include_cvel_in_observation": False,
    },
    "HumanoidStandup-v5": {
        "impact_cost_weight": 1e-4,
        "impact_cost_range": [1, 3],
        "include_qfrc_actuator_in_observation": False,
        "include_cfrc_ext_in_observation": False,
    },
    "CartPole-v1": {"sutton_barto_reward": True},
    "Pendulum-v1": {"g": 3.0},
}


def trace(task, episodes, steps, options=None):
    text = yaml.safe_dump(options or {})
    lines = run(BUILD / "bin/keel_trace", task, text, episodes, steps).stdout.splitlines()
    return json.loads(lines[0]), [json.loads(line) for line in lines[1:]]


def start_from(env, physics):
    env.reset(seed=0)
    task = env.unwrapped
    if not hasattr(task, "model"):
        task.state = np.array(physics)
        return
    nq, nv = task.model.nq, task.model.nv
    task.set_state(np.array(physics[1 : 1 + nq]), np.array(physics[1 + nq : 1 + nq + nv]))


def unrounded(env):
    """Gymnasium's observation, before the classic tasks round it to float32."""
    task = env.unwrapped
    if hasattr(task, "model"):
        return task._get_obs()
    if len(task.state) == 4:
        return task.state
    return [np.cos(task.state[0]), np.sin(task.state[0]), task.state[1]]


def replay(task, episodes, options):
    """Returns how many steps terminated, were truncated, and touched something."""
    env = gym.make(task, disable_env_checker=True, **options)
    counts = np.zeros(3)
    for episode in episodes:
        start_from(env, episode["physics"])
        np.testing.assert_allclose(episode["observation"], unrounded(env), rtol=0, atol=1e-9)
        for action, observation, reward, terminated, truncated, info in episode["steps"]:
            discrete = isinstance(env.action_space, gym.spaces.Discrete)
            _, expected, *flags, terms = env.step(int(action[0]) if discrete else np.array(action))
            wanted = ("reward_.*", ".*_penalty", "[xy]_velocity")
            terms = {k: v for k, v in terms.items() if re.fullmatch("|".join(wanted), k)}
            assert info == pytest.approx(terms, rel=0, abs=1e-9)
            np.testing.assert_allclose(observation, unrounded(env), rtol=0, atol=1e-9)
            assert abs(reward - expected) <= 1e-9
            assert [terminated, truncated] == flags
            counts += [*flags, hasattr(env.unwrapped, "data") and env.unwrapped.data.ncon > 0]
    return counts


@pytest.mark.parametrize("task", TASKS)
def test_steps_agree(task):
    name = task.split("-")[0]
    terminated, truncated, contacts = replay(
        task, trace(task, 12 if name in TERMINATING else 4, 1000)[1], {}
    )
    assert terminated > 0 if name in TERMINATING else truncated == 4
    if name in {
        "Hopper",
        "Walker2d",
        "HalfCheetah",
        "Ant",
        "Humanoid",
        "HumanoidStandup",
        "Pusher",
    }:
        assert contacts > 0


@pytest.mark.parametrize("task", OTHER_OPTIONS)
def test_options_mean_the_same(task):
    episodes = trace(task, 3, 100, OTHER_OPTIONS[task])[1]
    assert sum(len(episode["steps"]) for episode in episodes) > 10
    replay(task, episodes, OTHER_OPTIONS[task])


@pytest.mark.parametrize("task", TASKS)
def test_spaces_agree(task):
    spaces, _ = trace(task, 0, 0)
    env = gym.make(task)
    assert spaces["limit"] == env.spec.max_episode_steps
    assert spaces["choices"] == getattr(env.action_space, "n", 0)
    for name, space in (("observation", env.observation_space), ("action", env.action_space)):
        if isinstance(space, gym.spaces.Box):
            bounds = np.array(spaces[name], dtype=float).astype(space.dtype)
            np.testing.assert_array_equal(bounds, [space.low, space.high])


@pytest.mark.parametrize(
    ("task", "options"),
    [(task, {}) for task in TASKS] + [("Hopper-v5", {"reset_noise_scale": 0.05})],
)
def test_resets_have_the_same_distribution(task, options):
    count = 4000
    env = gym.make(task, **options).unwrapped
    theirs = []
    for seed in range(count):
        env.reset(seed=seed)
        theirs.append(env.state_vector() if hasattr(env, "model") else env.state)
    first = 1 if hasattr(env, "model") else 0
    ours = [e["physics"][first : first + len(theirs[0])] for e in trace(task, count, 0, options)[1]]
    for a, b in zip(np.sort(ours, axis=0).T, np.sort(theirs, axis=0).T, strict=True):
        # Kolmogorov and Smirnov's distance. Equal distributions exceed 0.055 once in 100,000 times.
        points = np.concatenate([a, b])
        gap = np.searchsorted(a, points, "right") - np.searchsorted(b, points, "right")
        assert np.abs(gap).max() / count < 0.055
        assert a.std() == pytest.approx(b.std(), rel=0.08, abs=1e-12)
