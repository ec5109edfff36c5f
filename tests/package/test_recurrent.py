"""Policies with memory: learning, their state in every front end, and a user's own module."""

import ctypes
import pickle
import subprocess
from functools import partial
from pathlib import Path

import gymnasium
import keel
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from torch import nn
from toys import SMALL, command

LENGTH = 6
MEMORY = {"policy.recurrent": 8, "sampler.batch_steps": 512, "total_steps": 12_000}


class Recall(gymnasium.Env):
    """Shows one of three choices at the start, which pays at every step. One other is masked."""

    observation_space = spaces.Box(-3, 3, (4,))
    action_space = spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.age = self.np_random.integers(3), 0
        return self.observe(), {}

    def observe(self):
        self.shut = self.np_random.integers(3, 5)
        shown = np.eye(3)[self.cue] * (self.age == 0)
        return np.float32([*shown, self.np_random.uniform(-1, 1)])

    def step(self, action):
        assert action != self.shut
        self.age += 1
        return self.observe(), float(action == self.cue), self.age == LENGTH, False, {}

    def action_masks(self):
        return np.arange(5) != self.shut


class Recalls(VectorEnv):
    """The same in tensors, with no masks, and with resets that take a step."""

    num_envs = 32
    single_observation_space = spaces.Box(0, 1, (3,))
    single_action_space = spaces.Discrete(3)

    def __init__(self, mode):
        self.metadata = {"autoreset_mode": mode}
        self.last = LENGTH + (mode == AutoresetMode.NEXT_STEP)

    def reset(self, *, seed=None, options=None):
        self.age, self.cue = torch.zeros(32), torch.randint(3, (32,))
        return self.observe(), {}

    def observe(self):
        return torch.eye(3)[self.cue] * (self.age == 0)[:, None]

    def step(self, actions):
        rewards = ((actions == self.cue) & (self.age < LENGTH)).float()
        self.age += 1
        ended, restarts = self.age == LENGTH, self.age == self.last
        self.age[restarts] = 0
        self.cue = torch.randint(3, (32,)).where(restarts, self.cue)
        return self.observe(), rewards, ended, torch.zeros_like(ended), {}


class Cell(nn.Module):
    state_size = 8

    def __init__(self, outputs=5):
        super().__init__()
        torch.manual_seed(0)
        self.scale, self.gru, self.head = keel.Normalize(4), nn.GRUCell(4, 8), nn.Linear(8, outputs)

    def forward(self, observations, state):
        state = self.gru(self.scale(observations), state)
        return self.head(state), state


def train(task, options, algorithm="trpo", **others):
    trainer = keel.Trainer(algorithm, task, options, **others)
    list(trainer)
    return trainer


def episodes(policy, count=20):
    """Each step's observation and mask, the action and next state, and whether it is a first."""
    env = Recall()
    for seed in range(count):
        observation, state = env.reset(seed=seed)[0], None
        for age in range(LENGTH):
            action, state = policy.step(observation, state, env.action_masks())
            yield observation, env.action_masks(), action, state, age == 0
            observation = env.step(action)[0]


def assert_onnx_agrees(file, policy):
    session = onnxruntime.InferenceSession(file)
    assert [port.name for port in session.get_inputs()] == ["observation", "action_mask", "state"]
    for observation, mask, action, state, is_first in episodes(policy):
        if is_first:
            own = np.zeros((1, 8), np.float32)
        inputs = {"observation": observation[None], "action_mask": mask[None], "state": own}
        chosen, own = session.run(["action", "next_state"], inputs)
        assert chosen[0] == action
        assert own[0] == pytest.approx(state, abs=1e-5)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return keel.train("trpo", Recall, MEMORY, out=tmp_path_factory.mktemp("run"), quiet=True)


def test_it_learns_what_no_policy_without_memory_can(run):
    assert keel.evaluate(keel.load(run), Recall, 100)["return_mean"] == LENGTH


def test_onnx_and_the_header_give_its_actions_over_whole_episodes(run):
    policy = keel.load(run)
    command("export", run, "--onnx", "policy.onnx", "--header", "policy.h")
    assert_onnx_agrees("policy.onnx", policy)
    wrapper = "void act(float* o, unsigned char* m, float* s, float* a) { policy_act(o, m, s, a); }"
    Path("act.c").write_text(f'#include "policy.h"\n{wrapper}\nint size = policy_state_size;')
    flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "act.c", "-o", "act.so"], check=True)
    library, chosen = ctypes.CDLL(Path("act.so").absolute()), np.zeros(1, np.float32)
    for observation, mask, action, state, is_first in episodes(policy):
        if is_first:
            own = np.zeros(ctypes.c_int.in_dll(library, "size").value, np.float32)
        library.act(observation.ctypes, mask.ctypes, own.ctypes, chosen.ctypes)
        assert chosen[0] == action
        assert own == pytest.approx(state, abs=1e-5)


def test_step_takes_batches_and_leaves_the_given_state_alone(run):
    policy = pickle.loads(pickle.dumps(keel.load(run)))
    observations, masks, actions, states, _ = map(np.array, zip(*episodes(policy, 1), strict=True))
    before = np.concatenate([np.zeros((1, 8), np.float32), states[:-1]])
    given = before.copy()
    together, after = policy.step(observations, given, masks)
    assert (together == actions).all() and (after == states).all() and (given == before).all()
    assert (policy.distribution(observations, masks, state=before).mode.numpy() == actions).all()
    values = policy.value(observations, episode=True)
    assert values[:3] == pytest.approx(policy.value(observations[:3], episode=True), abs=1e-4)
    assert values[0] > values[-1] + 2, "only memory tells it how many steps are left"


def test_a_call_without_the_state_is_refused(run):
    policy, observation, mask = keel.load(run), np.zeros(4), np.ones(5)
    for call in (policy, policy.distribution):
        with pytest.raises(keel.InputError, match=r"needs its state: call .* policy\.step"):
            call(observation, mask)
    with pytest.raises(keel.InputError, match="episode=True"):
        policy.value(observation)
    with pytest.raises(keel.InputError, match=r"not \[3, 2\]"):
        policy.value(np.zeros((3, 2, 4)), episode=True)
    for state in (np.zeros(7), np.zeros((1, 8)), np.full(8, np.nan), "none"):
        with pytest.raises(keel.InputError, match=r"finite numbers of the shape \(8,\)"):
            policy.step(observation, state, mask)


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP])
def test_it_learns_on_vectors_of_arrays_and_of_tensors(mode):
    policy = train(SyncVectorEnv([Recall] * 8, autoreset_mode=mode), MEMORY).policy
    assert keel.evaluate(policy, Recall)["return_mean"] == LENGTH
    policy = train(Recalls(mode), MEMORY).policy
    assert keel.evaluate(policy, Recalls(mode), 96)["return_mean"] == LENGTH


def test_a_recurrent_module_learns_and_is_the_whole_policy():
    module, options = Cell(), {"sampler": {"envs": 32, "batch_steps": 256}, "total_steps": 5000}
    trainer = train(Recall, options, policy=module)
    assert keel.evaluate(module, Recall) == trainer.evaluate()
    assert trainer.evaluate()["return_mean"] == LENGTH
    trainer.policy.export("module.onnx")
    assert_onnx_agrees("module.onnx", trainer.policy)


def test_a_critic_module_may_have_memory_or_not():
    options = SMALL | {"policy.recurrent": 4, "total_steps": 512, "value_function.epochs": 1}
    remembers = train(Recall, options, "vpg", value_function=Cell(1)).policy
    assert remembers.value(np.zeros((2, 4)), episode=True).diff() != 0
    forgets = train(Recall, options, "vpg", value_function=nn.Linear(4, 1)).policy
    assert forgets.value(np.zeros((2, 4))).diff() == 0


def variant(forward, **attributes):
    return type("Variant", (Cell,), {"forward": forward, **attributes})()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (partial(nn.GRUCell, 4, 5), "is a GRUCell"),
        (partial(nn.LSTM, 4, 5), "is a LSTM"),
        (
            partial(variant, Cell.forward, state_size=0),
            r"no state_size, and .* \(observations, state",
        ),
        (partial(variant, Cell.forward, state_size=(2, 8)), r"state_size is \(2, 8\)"),
        (partial(variant, lambda self, x, h, c: x), r"a state_size, and .* takes \(x, h, c\)"),
        (partial(variant, lambda self, x, h: self.head(h)), r"returns \(Tensor\)"),
        (partial(variant, lambda self, x, h: (self.head(h), (h, h))), r"\(Tensor, tuple\)"),
        (partial(variant, lambda self, x, h: (self.head(h), h[None])), r"state of \[1, 16, 8\]"),
        (partial(variant, lambda self, x, h: (self.head(h), h.cumsum(0))), "across the batch"),
        (
            partial(variant, lambda self, x, h=None: self.head(self.gru(x, h)), state_size=0),
            r"takes \(x, h\)",
        ),
    ],
)
def test_any_other_form_of_recurrence_is_refused_with_the_right_one(make, message):
    with pytest.raises(keel.InputError, match=message + ".*A recurrent module has"):
        keel.Trainer("trpo", Recall, SMALL, policy=make())


def test_a_module_may_call_its_observations_size_state_size():
    module = variant(lambda self, x: self.head(self.gru(x)), state_size=4)
    assert keel.Trainer("trpo", Recall, SMALL, policy=module).policy.state_size == 0


@pytest.mark.parametrize("algorithm", ["trpo", "ppo", "vpg"])
def test_each_environment_has_128_rows(algorithm):
    for more, steps in (({}, 2048), ({"sampler.envs": 32}, 4096)):
        trainer = keel.Trainer(algorithm, Recall, {"policy.recurrent": 1} | more)
        assert next(iter(trainer))["steps"] == steps


def test_a_module_without_memory_is_refused_the_option():
    with pytest.raises(keel.InputError, match=r"policy\.recurrent is 8, .* no state_size"):
        keel.Trainer("trpo", Recall, MEMORY, policy=nn.Linear(4, 5))


def test_an_algorithm_in_python_gets_the_right_states_for_any_rows():
    class Looks(keel.Algorithm):
        def update(self, batch):
            if batch.steps_before == 0:  # A simulator's is normalised anew after it is collected.
                return {"looked": 0}
            logits, values = self.distribution(batch).probs, self.value(batch)
            for rows in (torch.randperm(len(batch)), slice(5, 101), slice(None, None, 3)):
                torch.testing.assert_close(self.distribution(batch[rows]).probs, logits[rows])
                torch.testing.assert_close(self.value(batch[rows]), values[rows])
            goes_on = ~(batch.terminated | batch.truncated)
            following = self.value(batch.next_states)[goes_on]
            torch.testing.assert_close(following, values.roll(-1)[goes_on])
            slopes = [
                torch.autograd.grad(self.distribution(it).probs[-1, 0], self.parameters)[0]
                for it in (batch, batch[-LENGTH:], batch[[0, *range(-LENGTH, 0)]])
            ]
            torch.testing.assert_close(slopes[1:], slopes[:2])
            return {"looked": 1}

    for task in (Recall, Recalls(AutoresetMode.SAME_STEP)):
        rows = keel.Trainer(Looks, task, MEMORY | {"total_steps": 1024})
        assert [row["looked"] for row in rows] == [0, 1]
