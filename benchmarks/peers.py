"""One timed run of a peer, at matched work. bench.py starts it in the peers' environment.

    peers.py sb3|sb3-processes|tianshou|envpool TASK ENVS THREADS EPOCHS
    peers.py fastest sb3|tianshou TASK CORES
    peers.py solve TASK ENVS THREADS SEED

It prints one JSON value. Each peer is imported only if it runs, so that its memory is its own.
"""

import functools
import json
import sys
import time
from typing import Any

import torch

BATCH_STEPS = 2048
SOLVED = 9100
Timings = dict[str, list[float]]


def make_sb3(task: str, envs: int, processes: bool = False, seed: int = 1) -> Any:
    from sb3_contrib import TRPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

    kind = SubprocVecEnv if processes else DummyVecEnv
    env = VecNormalize(make_vec_env(task, envs, seed=seed, vec_env_cls=kind))
    return TRPO("MlpPolicy", env, n_steps=BATCH_STEPS // envs, seed=seed, device="cpu")


def time_sb3(task: str, envs: int, epochs: int, processes: bool) -> Timings:
    model = make_sb3(task, envs, processes)
    train = model.train
    timings: Timings = {"epoch_seconds": [], "update_seconds": []}
    last = time.perf_counter()

    def timed_train() -> None:
        nonlocal last
        sampled = time.perf_counter()
        train()
        now = time.perf_counter()
        timings["update_seconds"].append(now - sampled)
        timings["epoch_seconds"].append(now - last)
        last = now

    model.train = timed_train
    model.learn(epochs * BATCH_STEPS)
    model.env.close()
    return timings


def make_tianshou(env: Any) -> Any:
    from tianshou.algorithm import TRPO
    from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
    from tianshou.algorithm.optim import AdamOptimizerFactory
    from tianshou.utils.net.common import Net
    from tianshou.utils.net.continuous import ContinuousActorProbabilistic, ContinuousCritic

    def body() -> Any:
        shape = env.observation_space.shape
        return Net(state_shape=shape, hidden_sizes=[64, 64], activation=torch.nn.Tanh)

    actor = ContinuousActorProbabilistic(
        preprocess_net=body(), action_shape=env.action_space.shape, unbounded=True
    )
    policy = ProbabilisticActorPolicy(
        actor=actor,
        dist_fn=lambda pair: torch.distributions.Independent(torch.distributions.Normal(*pair), 1),
        action_space=env.action_space,
    )
    # It cannot match in two ways, both of which save it work: CG is fixed at 10 iterations, and
    # each pass of the critic is one step on the whole batch.
    return TRPO(
        policy=policy,
        critic=ContinuousCritic(preprocess_net=body()),
        optim=AdamOptimizerFactory(lr=1e-3),
        optim_critic_iters=10,
        return_scaling=True,
        max_batchsize=BATCH_STEPS,
    )


def time_tianshou(task: str, envs: int, epochs: int) -> Timings:
    import envpool
    from tianshou.data import Collector, VectorReplayBuffer
    from tianshou.env import VectorEnvNormObs
    from tianshou.utils.torch_utils import policy_within_training_step

    pool = envpool.make_gymnasium(task, num_envs=envs, seed=1)
    algorithm = make_tianshou(pool)
    collector = Collector(algorithm, VectorEnvNormObs(pool), VectorReplayBuffer(BATCH_STEPS, envs))
    collector.reset()
    timings: Timings = {"epoch_seconds": [], "update_seconds": []}
    for _ in range(epochs):
        start = time.perf_counter()
        with policy_within_training_step(algorithm.policy):
            collector.collect(n_step=BATCH_STEPS)
            sampled = time.perf_counter()
            algorithm.update(buffer=collector.buffer, batch_size=None, repeat=1)
        collector.reset_buffer(keep_statistics=True)
        timings["update_seconds"].append(time.perf_counter() - sampled)
        timings["epoch_seconds"].append(time.perf_counter() - start)
    return timings


def time_envpool(task: str, envs: int, epochs: int) -> Timings:
    """A bare loop, with actions like a new policy's."""
    import envpool

    # With nothing else to do, the kernel may leave all of its workers on one core.
    pool = envpool.make_gymnasium(task, num_envs=envs, seed=1, thread_affinity_offset=0)
    pool.reset()
    seconds = []
    for _ in range(epochs):
        batch = torch.randn(BATCH_STEPS // envs, envs, *pool.action_space.shape).clamp(-1, 1)
        actions = batch.double().numpy()
        start = time.perf_counter()
        for action in actions:
            pool.step(action)
        seconds.append(time.perf_counter() - start)
    return {"epoch_seconds": seconds, "update_seconds": [0.0] * epochs}


def solve_with_sb3(task: str, envs: int, seed: int) -> dict[str, int]:
    """Trains until 10 episodes average 9,100, and looks every third epoch."""
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import sync_envs_normalization

    model = make_sb3(task, envs, seed=seed)
    judge = make_sb3(task, 10, seed=seed + 1000).env
    judge.training = judge.norm_reward = False
    while model.num_timesteps < 1_000_000:
        model.learn(3 * BATCH_STEPS, reset_num_timesteps=False)
        sync_envs_normalization(model.env, judge)
        if evaluate_policy(model, judge, n_eval_episodes=10)[0] >= SOLVED:
            return {"steps": model.num_timesteps}
    raise SystemExit("sb3-contrib did not solve the task")


def fastest(peer: str, task: str, cores: int) -> tuple[str, int, int]:
    """The way to run a peer, its environments and its LibTorch threads that win a short trial."""
    setups = [(peer, 64, 1), (peer, 256, 1), (peer, 64, cores), (peer, 256, cores)]
    if peer == "sb3":
        setups.append(("sb3-processes", 2 * cores, 1))

    @functools.cache
    def seconds(setup: tuple[str, int, int]) -> float:
        kind, envs, threads = setup
        timings: Timings = run(kind, task, envs, threads, 3)
        return sum(timings["epoch_seconds"][1:])

    kind, envs, threads = min(setups, key=seconds)
    # From there it doubles the environments for as long as that helps, up to one for each row.
    while 256 <= envs < BATCH_STEPS:
        if seconds((kind, 2 * envs, threads)) >= seconds((kind, envs, threads)):
            break
        envs *= 2
    return kind, envs, threads


def run(peer: str, task: str, envs: int, threads: int, count: int) -> Any:
    torch.set_num_threads(threads)
    if peer == "solve":
        return solve_with_sb3(task, envs, count)
    if peer == "tianshou":
        return time_tianshou(task, envs, count)
    if peer == "envpool":
        return time_envpool(task, envs, count)
    return time_sb3(task, envs, count, peer == "sb3-processes")


if __name__ == "__main__":
    if sys.argv[1] == "fastest":
        print(json.dumps(fastest(sys.argv[2], sys.argv[3], int(sys.argv[4]))))
    else:
        print(json.dumps(run(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:6]))))
