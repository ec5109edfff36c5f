"""Algorithms in Python."""

import enum
import random
import runpy
import threading
from collections import deque, namedtuple
from pathlib import Path

import keel
import numpy as np
import pytest
import torch
from torch import nn
from toys import SMALL, Counter, command, network, weights

EXAMPLE = Path(__file__).parents[2] / "examples/trpo.py"
Trpo = runpy.run_path(str(EXAMPLE))["Trpo"]


class Average:
    value = 0.0


class Clipped(keel.Algorithm):
    """PPO, with state of many kinds."""

    clip = 0.2
    passes = 3
    fit_value_first = False

    def __init__(self):
        self.adam = torch.optim.Adam([self.parameters], 3e-3)
        self.schedule = torch.optim.lr_scheduler.ExponentialLR(self.adam, 0.99)
        self.random = np.random.default_rng(0)
        self.losses = deque(maxlen=2)
        self.average = Average()
        self.add_critic("steps")

    def update(self, batch):
        advantages, _ = self.estimate_advantages(batch)
        self.estimate_advantages(batch, torch.ones(len(batch)), "steps", discount=0.5)
        old = self.distribution(batch).log_prob(batch.actions).detach()
        for _ in range(self.passes):
            for rows in torch.randperm(len(batch)).chunk(4):
                ratio = (
                    self.distribution(batch[rows]).log_prob(batch.actions[rows]) - old[rows]
                ).exp()
                clipped = ratio.clamp(1 - self.clip, 1 + self.clip)
                loss = -torch.minimum(ratio * advantages[rows], clipped * advantages[rows]).mean()
                self.adam.zero_grad()
                (loss * (1 + self.random.random() + sum(self.losses) ** 2)).backward()
                self.adam.step()
        self.schedule.step()
        self.losses.append(loss.item())
        self.average.value += 1
        self.last = loss.detach()
        return {
            "loss": loss,
            "count": self.average.value,
            "steps_left": self.value(batch, "steps").mean(),
        }


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("Ant-v5", {}),
        ("Hopper-v5", {"policy.log_std_steps": "100%"}),
        ("CartPole-v1", {"algo": {"fisher": "autograd", "fit_value_first": False, "max_kl": 0.05}}),
        ("gym:Taxi-v4", SMALL | {"algo.entropy_bonus": 0}),
    ],
)
def test_the_example_gives_the_built_in_bits(task, options):
    options = options | {"total_steps": 1024 if task == "gym:Taxi-v4" else 10_000}
    runs = [keel.train(it, task, options, quiet=True) for it in (Trpo, "trpo")]
    assert weights(runs[0]) == weights(runs[1])
    assert len(EXAMPLE.read_text().splitlines()) <= 30


@pytest.mark.parametrize(
    ("task", "values"),
    [("Hopper-v5", (0.05, 0.01, 0.13, 0)), ("gym:Taxi-v4", (0.02, 0.1, None, 0))],
)
def test_its_options_are_the_values_in_use(task, values):
    trainer = keel.Trainer(Trpo, task, SMALL)
    own = trainer.algorithm.options
    assert (own.max_kl, own.cg_damping, own.cg_max_curvature, own.entropy_bonus) == values


def test_its_pieces_work_on_a_module():
    def trained(algorithm):
        module = network((nn.Linear, 4, 8), (nn.Tanh,), (nn.Linear, 8, 2))
        list(keel.Trainer(algorithm, "CartPole-v1", SMALL, policy=module))
        return module[0].weight

    assert trained(Trpo).equal(trained("trpo"))


def test_one_with_its_own_loss_learns():
    trainer = keel.Trainer(
        Clipped, "CartPole-v1", {"sampler.batch_steps": 1024, "total_steps": 30_000}
    )
    *_, last = trainer
    assert trainer.evaluate(5)["return_mean"] > 300
    assert last["steps_left"] == pytest.approx(2, rel=0.1)
    assert trainer.algorithm.average.value == last["epoch"]


def test_it_resumes_exactly_with_its_attributes_and_options():
    options = SMALL | {"total_steps": 2048, "algo.clip": 0.1}
    whole = keel.train(Clipped, "CartPole-v1", options, quiet=True)
    for metrics in keel.Trainer(Clipped, "CartPole-v1", options, out="run", quiet=True):
        if metrics["epoch"] == 3:
            break
    resumed = keel.Trainer(Clipped, "CartPole-v1", out="run", resume=True, quiet=True)
    assert [metrics["count"] for metrics in resumed] == [4, 5, 6, 7, 8]
    assert resumed.algorithm.clip == 0.1
    kinds = ("policy/", "value_function/", "critics/")
    assert weights("run", kinds) == weights(whole, kinds)
    assert "which only its program has" in command("resume", "run", status=2).stderr
    assert "return" in command("eval", "run", "--episodes", 1).stdout
    with pytest.raises(keel.InputError, match="algo.cl"):
        keel.Trainer(Trpo, "CartPole-v1", out="run", resume=True)


def test_what_cannot_be_saved_is_named():
    class Locked(Trpo):
        def __init__(self):
            self.lock = threading.Lock()

    with pytest.warns(RuntimeWarning, match="self.lock is a lock"):
        keel.train(Locked, "CartPole-v1", SMALL, quiet=True)


def test_awkward_state_resumes_exactly():
    Phase = enum.Enum("Phase", "EARLY LATE")
    Record = namedtuple("Record", "step reward")

    class Awkward(keel.Algorithm):
        def __init__(self):
            self.phase, self.best, self.records = Phase.EARLY, None, deque(maxlen=3)
            self.table = np.zeros(4)
            self.view = self.table[:2]
            self.first = self.second = torch.zeros(2)
            self.start = self.parameters.detach()

        def update(self, batch):
            rows = np.random.permutation(len(batch))[:50]
            self.distribution(batch[rows]).entropy().mean().backward()  # It adds up.
            with torch.no_grad():
                self.parameters += 0.01 * (self.parameters.grad + self.start)
            self.start = self.parameters.detach() / 2
            self.phase, self.best = Phase.LATE, self.best or Average()
            self.best.value += random.random()
            self.records.append(Record(batch.steps_before, np.float32(0.1)))
            self.view += 1
            self.first = self.first + 1
            numbers = self.best.value, self.records[0].step, self.table.sum(), self.second.sum()
            return dict(zip("abcd", numbers, strict=True))

    whole = list(keel.Trainer(Awkward, "CartPole-v1", SMALL, out="whole", quiet=True))
    for metrics in keel.Trainer(Awkward, "CartPole-v1", SMALL, out="run", quiet=True):
        if metrics["epoch"] == 2:
            break
    resumed = keel.Trainer(Awkward, "CartPole-v1", out="run", resume=True, quiet=True)
    assert (resumed.algorithm.phase, Phase.EARLY.value) == (Phase.LATE, 1)
    *_, last = resumed
    assert [last[key] for key in "abcd"] == [whole[-1][key] for key in "abcd"]
    assert weights("run") == weights("whole")


def test_parameters_that_are_given_new_data_reach_the_policy():
    class Zeroing(keel.Algorithm):
        def update(self, batch):
            nn.utils.vector_to_parameters(torch.zeros_like(self.parameters), [self.parameters])

    trainer = keel.Trainer(Zeroing, Counter, SMALL)
    list(trainer)
    assert trainer.policy.distribution([3]).stddev == 1


def test_the_guard_names_its_leak():
    class Leaking(Trpo):
        def __init__(self):
            self.history = []

        def update(self, batch):
            self.history.append(self.distribution(batch).entropy().mean())
            return super().update(batch)

    with pytest.raises(keel.MemoryGrew, match=r"(?s)`history`.*self.history.append"):
        keel.train(Leaking, "CartPole-v1", SMALL | {"total_steps": 4096}, quiet=True)


def test_a_refused_batch_is_skipped():
    class Spoiled(keel.Algorithm):
        def update(self, batch):
            self.estimate_advantages(batch, batch.rewards / (batch.steps_before - 256))

    assert [it["refused"] for it in keel.Trainer(Spoiled, Counter, SMALL)] == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("update", "message"),
    [
        (lambda self, batch: batch.rewards, "must return a dict of numbers, not a Tensor"),
        (lambda self, batch: {"a": batch.rewards}, "the metric a must be one number"),
        (lambda self, batch: self.surrogate(batch.rewards[:, None]), r"shape \[256\]"),
        (lambda self, batch: self.estimate_advantages(batch, discout=1), "did you mean discount"),
        (lambda self, batch: self.value(batch, "other"), "constructor"),
        (lambda self, batch: self.estimate_advantages(batch[:5]), "the whole batch"),
        (
            lambda self, batch: [self.estimate_advantages(batch, it) for it in (None, batch.times)],
            "one kind",
        ),
        (lambda self, batch: self.distribution(batch, torch.ones(3)), r"shape .*, not \[3\]"),
        (
            lambda self, batch: {
                "a": vars(self).setdefault("old", self.surrogate(batch.rewards)).entropy()
            },
            "only during its update",
        ),
    ],
)
def test_a_mistake_is_named(update, message):
    with pytest.raises(keel.Error, match=message):
        list(keel.Trainer(type("Mine", (keel.Algorithm,), {"update": update}), Counter, SMALL))


def test_a_bad_option_or_class_is_named():
    with pytest.raises(keel.InputError, match="algo.clip is 'wide'"):
        keel.Trainer(Clipped, Counter, {"algo.clip": "wide"})
    with pytest.raises(keel.InputError, match="did you mean (algo.)?passes"):
        keel.Trainer(Clipped, Counter, {"algo.pases": 1})
    with pytest.raises(keel.InputError, match="subclass of keel.Algorithm"):
        keel.Trainer(Trpo(), Counter)


def test_a_piece_that_outlives_its_trainer_says_so():
    kept = []

    class Keeping(keel.Algorithm):
        def update(self, batch):
            kept[:] = self, batch, self.surrogate(batch.rewards)

    list(keel.Trainer(Keeping, Counter, SMALL))
    algorithm, batch, surrogate = kept
    assert batch.rewards.isfinite().all()
    with pytest.raises(keel.Error, match="only during its update"):
        surrogate.gradient()
    with pytest.raises(keel.Error, match="trainer is gone"):
        algorithm.distribution(batch)
