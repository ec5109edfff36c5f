"""Users' own vector environments, and EnvPool."""

import os
import signal
from contextlib import closing
from copy import deepcopy
from functools import partial

import gymnasium
import keel
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.wrappers import vector
from keel._sources import NO_LIMIT
from toys import Counter

from simulators import Reusing, Sparse, play, source_of, started

FORKED = partial(AsyncVectorEnv, context="fork")
each_mode = pytest.mark.parametrize("mode", AutoresetMode)
each_class = pytest.mark.parametrize("kind", [SyncVectorEnv, FORKED], ids=["sync", "async"])


class Costly(Counter):
    def __init__(self, cost):
        super().__init__(length=2)
        self.cost = cost

    def step(self, action):
        return *super().step(action)[:4], {"cost": self.cost}


@each_mode
@each_class
@pytest.mark.parametrize("first", [0, False, np.int8(0), np.float16(0), np.array(0), None])
def test_a_cost_is_not_cast_to_the_first_ones_type(kind, mode, first):
    makers = [partial(Costly, first), partial(Costly, 0.1)]
    with closing(kind(makers, autoreset_mode=mode)) as envs:
        simulator, _ = started(VectorWrapper(envs), 2, costs=["cost"])
        assert [step.costs.tolist() for step in play(simulator, 2, 2)] == [[[0], [0.1]]] * 2
        assert "_add_info" not in vars(envs)


@each_mode
@each_class
def test_an_absent_key_adds_nothing_nor_does_a_resets(kind, mode):
    with closing(kind([Sparse, partial(Sparse, 4)], autoreset_mode=mode)) as envs:
        simulator, _ = started(envs, 2, costs=["cost"], info=["is_success"])
        outcomes = play(simulator, 2, 7)
    assert sum(outcome.costs for outcome in outcomes).tolist() == [[2.5], [2.5]]
    assert sum(outcome.info for outcome in outcomes).tolist() == [[1], [0]]


@each_mode
def test_a_key_that_never_comes_is_reported(mode):
    envs = SyncVectorEnv([Sparse] * 2, autoreset_mode=mode)
    with pytest.warns(RuntimeWarning, match=r"'kost'.*\['cost', 'is_success'\]"):
        play(started(envs, 2, costs=["kost"])[0], 2, 5)


class Copying(Reusing):
    def observe(self, age):
        return deepcopy(super().observe(age))


@each_mode
@each_class
@pytest.mark.parametrize("task", [Reusing, Copying])
def test_the_final_observation_is_true_or_refused(kind, mode, task):
    with closing(kind([task] * 2, copy=False, autoreset_mode=mode)) as envs:
        simulator, _ = started(envs, 2)
        if (kind, mode, task) == (FORKED, AutoresetMode.SAME_STEP, Reusing):
            with pytest.raises(keel.InputError, match="reuses its observation array"):
                play(simulator, 2, 3)
        else:
            assert play(simulator, 2, 3)[-1].final_observations.tolist() == [[3, 7, -3]] * 2


class Batched(VectorEnv):
    """Is cut after each step, and gives as its final observations what it then resets."""

    num_envs = 2
    single_observation_space, single_action_space = Counter.observation_space, Counter.action_space
    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def reset(self, *, seed=None, options=None):
        self.state = np.zeros((2, 1))
        return self.state, {}

    def step(self, actions):
        return self.state, np.ones(2), [False] * 2, [True] * 2, {"final_obs": self.state}


def test_final_observations_in_the_batchs_own_array_are_refused():
    with pytest.raises(keel.InputError, match="reuses its observation array"):
        play(started(Batched(), 2)[0], 2, 1)


def test_the_autoreset_mode_is_not_guessed():
    envs = Batched()
    envs.metadata = {}
    with pytest.raises(keel.InputError, match="autoreset_mode"):
        keel.Trainer("trpo", envs)


def test_one_object_is_refused():
    env = Counter()
    with pytest.raises(keel.InputError, match="must make a new environment"):
        keel.Trainer("trpo", VectorWrapper(SyncVectorEnv([lambda: gymnasium.Wrapper(env)] * 2)))


def test_forked_workers_draw_their_own_numbers():
    class Drawing(Counter):
        def reset(self, **arguments):
            return np.float32([np.random.rand()]), {}

    with closing(FORKED([Drawing] * 2)) as envs:
        first, again = (started(envs, 2)[1].ravel().tolist() for _ in range(2))
    assert first == again and first[0] != first[1]


def test_forked_workers_outlive_ctrl_c():
    with closing(FORKED([Counter] * 2)) as envs:
        simulator, _ = started(envs, 2)
        for process in envs.processes:
            os.kill(process.pid, signal.SIGINT)
        assert play(simulator, 2, 2)[-1].observations.tolist() == [[2], [2]]


@each_mode
@each_class
def test_a_restart_resets_one_environment(kind, mode):
    with closing(kind([partial(Counter, 9)] * 3, autoreset_mode=mode)) as envs:
        simulator, _ = started(vector.ClipReward(vector.ClipAction(envs), 0, 1), 3)
        play(simulator, 3, 2)
        assert simulator.restart(1).tolist() == [[0]]
        assert play(simulator, 3, 1)[0].observations.tolist() == [[3], [1], [3]]


@pytest.mark.parametrize("wrapper", [vector.NormalizeReward, VectorWrapper])
def test_a_restart_changes_nothing_under_a_wrapper_that_may_have_state(wrapper):
    simulator, _ = started(wrapper(SyncVectorEnv([Counter] * 2)), 2)
    play(simulator, 2, 2)
    assert simulator.restart(1) is None
    assert play(simulator, 2, 1)[0].observations.tolist() == [[3], [3]]


def cells(outcomes):
    return [outcome.observations.argmax(1).tolist() for outcome in outcomes]


def test_an_endless_pool_has_no_limit_and_restarts():
    pytest.importorskip("envpool")
    assert source_of("envpool:CliffWalking-v0").describe()[1] == NO_LIMIT
    simulator, _ = started("envpool:CliffWalking-v0", 2)
    assert cells(play(simulator, 2, 2)) == [[24, 24], [12, 12]]
    assert simulator.restart(1).argmax() == 36
    assert cells(play(simulator, 2, 1)) == [[0, 24]]


@pytest.mark.parametrize("name", ["CliffWalking-v0", "CartPole-v1"])
def test_a_pool_is_cut_at_the_limit_whether_or_not_it_knows_one(name):
    pytest.importorskip("envpool")
    simulator, _ = started(f"envpool:{name}", 2, limit=2)
    outcomes = play(simulator, 2, 1)
    simulator.restart(1)
    outcomes += play(simulator, 2, 5)
    cuts = np.array([outcome.truncated for outcome in outcomes], dtype=int).T
    assert cuts.tolist() == [[0, 1, 0, 0, 1, 0], [0, 0, 1, 0, 0, 1]]
    if name == "CliffWalking-v0":
        assert [row[0] for row in cells(outcomes)] == [24, 12, 36, 24, 12, 36]
