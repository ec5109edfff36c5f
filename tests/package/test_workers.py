"""env.subprocesses: the same results, each worker's random streams, errors, signals and ends."""

import gc
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import keel
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toys import SMALL, Counter, python

from simulators import play, source_of, started

SHARED = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def no_worker_outlives_its_test():
    gc.collect()
    yield
    gc.collect()
    assert not multiprocessing.active_children()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_any_number_of_subprocesses_gives_the_same_run():
    def last_epoch(count):
        options = {"sampler": {"envs": 5, "batch_steps": 200}, "total_steps": 600}
        *_, last = keel.Trainer("trpo", "gym:CartPole-v1", options | {"env.subprocesses": count})
        return [last[name] for name in ("return_mean", "kl", "value_loss")]

    assert last_epoch(0) == last_epoch(2) == last_epoch(9)


class Drawing(Counter):
    """Observes a draw from when it was made, and one from each generator."""

    observation_space = spaces.Box(0, 1, (5,), np.float64)

    def __init__(self):
        self.layout = np.random.rand()

    def reset(self, **arguments):
        draws = [np.random.rand(), random.random(), torch.rand(()).item(), SHARED.random()]
        return np.array([self.layout, *draws]), {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


def draws(workers, seed):
    simulator, first = started(Drawing, 4, workers=workers, seed=seed)
    return np.array([first, play(simulator, 4, 1)[0].observations])


def test_each_worker_has_its_own_streams_which_the_seed_fixes():
    first, again, other = draws(2, 0), draws(2, 0), draws(2, 100)
    np.testing.assert_array_equal(first, again)
    assert len(np.unique([first, other])) == 2 * 4 * (1 + 2 * 4)


def test_the_seed_fixes_global_draws_in_this_process_and_spares_the_programs():
    np.testing.assert_array_equal(draws(0, 0)[..., :3], draws(0, 0)[..., :3])
    assert len(np.unique([draws(0, 0)[..., 1:3], draws(0, 100)[..., 1:3]])) == 2 * 2 * 4 * 2
    simulator, _ = started(Drawing, 2)
    np.random.seed(7)
    random.seed(7)
    play(simulator, 2, 1)
    assert np.random.rand() == np.random.RandomState(7).rand()
    assert random.random() == random.Random(7).random()


class Several(Exception):
    def __init__(self, joint, angle):
        super().__init__(f"{joint} is at {angle}")
        self.angle = angle


class Prefixed(Exception):
    def __init__(self, joint):
        super().__init__(f"bad {joint}")


class Locked(Exception):
    def __init__(self):
        super().__init__("held", threading.Lock())

    def __str__(self):
        return str(self.args[0])


def local_error():
    class Local(Exception):
        pass

    return Local("nameless")


@pytest.mark.parametrize(
    ("make", "kind", "text"),
    [
        (lambda: Several("knee", 3), Several, "knee is at 3"),
        (lambda: Prefixed("knee"), Prefixed, "bad knee"),
        (Locked, Locked, "held"),
        (local_error, keel.Error, "Local: nameless"),
        (lambda: OSError(2, "gone", "map"), FileNotFoundError, "[Errno 2] gone: 'map'"),
        (lambda: SystemExit(3), SystemExit, "3"),
    ],
)
def test_a_workers_error_comes_out_with_its_traceback(make, kind, text):
    class Failing(Counter):
        def step(self, action):
            raise make()

    simulator, _ = started(Failing, 2, workers=2)
    with pytest.raises(kind) as caught:
        play(simulator, 2, 1)
    assert str(caught.value) == text
    assert "in step\n    raise make()" in caught.value.__notes__[-1]
    assert not multiprocessing.active_children()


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


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "USR1", "USR2", "XCPU", "WINCH"])
def test_workers_outlive_a_signal_from_birth_and_run_no_handler_of_the_parent(name):
    number, source = signal.Signals[f"SIG{name}"], source_of(Counter)
    usual = signal.signal(number, lambda *_: Path("ran").touch())
    try:
        simulator = source.simulator(2, 9, source.describe()[0], False, [], [], 2)
    finally:
        signal.signal(number, usual)
    for _ in range(2):
        for worker in multiprocessing.active_children():
            os.kill(worker.pid, number)
        simulator.reset([0, 1])
    assert play(simulator, 2, 1)[0].observations.tolist() == [[1], [1]]
    assert not Path("ran").exists()


def test_workers_outlive_the_thread_that_started_them():
    made = []
    thread = threading.Thread(target=lambda: made.append(started(Counter, 2, workers=2)[0]))
    thread.start()
    thread.join()
    assert play(made[0], 2, 1)[0].observations.tolist() == [[1], [1]]


def test_a_task_can_start_and_stop_processes():
    def serve(ready):
        ready.set()
        time.sleep(60)

    class Starting(Counter):
        def step(self, action):
            context = multiprocessing.get_context("fork")
            fork = context.Process(target=serve, args=(ready := context.Event(),))
            fork.start()
            program = subprocess.Popen(["sleep", "60"])
            ready.wait()
            fork.terminate()
            program.terminate()
            fork.join()
            return [0], fork.exitcode + program.wait(), False, False, {}

    simulator, _ = started(Starting, 2, workers=2)
    assert play(simulator, 2, 1)[0].rewards.tolist() == [-2 * signal.SIGTERM] * 2


def test_a_script_needs_no_main_guard_and_exits_with_its_workers_open():
    Path("script.py").write_text("""
import multiprocessing, keel, toys
for method in ("forkserver", "spawn"):
    multiprocessing.set_start_method(method, force=True)
    trainer = keel.Trainer("trpo", lambda: toys.Counter(), toys.SMALL | {"env.subprocesses": 2})
    print(list(trainer)[-1]["return_mean"])
""")
    assert python("script.py").stdout.split() == ["5.0", "5.0"]


HANGING = """
import ctypes, os, pathlib, subprocess, keel, toys
parent = os.getpid()

class Hanging(toys.Counter):
    def step(self, action):
        if os.getpid() != parent:
            child = subprocess.Popen(["sleep", "600"])
            pathlib.Path(f"pids-{os.getpid()}-{child.pid}").touch()
            ctypes.PyDLL(None).sleep(600)  # It keeps the GIL.
        return super().step(action)

keel.train("trpo", Hanging, toys.SMALL | {"env.subprocesses": 2}, out="run")
"""


@pytest.mark.parametrize("signals", [[signal.SIGINT] * 2, [signal.SIGKILL]])
def test_hung_workers_and_their_processes_end_with_the_parent(signals):
    command = [sys.executable, "-c", HANGING]
    job = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: len(list(Path().glob("pids-*"))) == 2)
        for number in signals:
            os.killpg(job.pid, number)
            time.sleep(0.3)
        assert job.wait(30) != 0
        pids = [pid for path in Path().glob("pids-*") for pid in path.name.split("-")[1:]]
        wait_until(lambda: not any(map(is_running, pids)))
    finally:
        job.kill()
