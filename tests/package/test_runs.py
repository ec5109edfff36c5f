"""Runs from Python: their folders, errors, interrupts and memory."""

import csv
import ctypes
import gc
import json
import os
import re
import signal
import threading
import traceback
from pathlib import Path

import gymnasium
import keel
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from toys import SMALL, Counter, command, network, python

ROOT = Path(__file__).resolve().parents[2]


def epochs(run):
    with Path(run, "progress.csv").open() as file:
        return [int(row["epoch"]) for row in csv.DictReader(file)]


def newest(run):
    return sorted(Path(run).glob("checkpoints/epoch-*"))[-1]


def test_every_command_works_on_a_python_run():
    run = keel.train("trpo", "gym:CartPole-v1", SMALL)
    assert "episodes start again" in command("resume", run, "total_steps=1536").stderr
    assert epochs(run) == [1, 2, 3, 4, 5, 6]
    assert load_file(newest(run))["value_function/adam/updates"] == 6 * 2 * 2
    assert json.loads(command("eval", run, "--json").stdout)["episodes"] == 20
    command("plot", run, "--out", "plot.svg")
    sweep = ["sweep", "ppo", "gym:CartPole-v1", "total_steps=1", "--seeds", "1,2", "--init", run]
    assert "interquartile mean" in command(*sweep, "--out", "sweep").stdout
    assert "No problems found" in command("check", "python:toys:Counter").stdout
    assert "Did you mean" in command("train", "trpo", "gym:CartPol-v1", status=2).stderr
    assert "gym:ID" in command("list").stdout


def test_a_built_in_task_and_a_file_train_as_in_the_launcher():
    for task in ["Pendulum-v1", ROOT / "examples/robots/scuttler.yaml"]:
        run = keel.train("trpo", task, SMALL, quiet=True)
        command("train", run / "config.yaml", "--out", f"{run}-again")
        first, second = (load_file(newest(name)) for name in (run, f"{run}-again"))
        np.testing.assert_array_equal(first["policy/log_std"], second["policy/log_std"])
        command("eval", run, "--episodes", 1, "--record", "steps.safetensors")
        steps = load_file("steps.safetensors")
        np.testing.assert_array_equal(keel.load(run)(steps["observations"]), steps["actions"])


def test_an_exception_comes_out_as_itself_and_the_epoch_before_is_saved():
    class BrokenError(Exception):
        pass

    class Breaking(Counter):
        steps = 0

        def step(self, action):
            Breaking.steps += 1
            if Breaking.steps == 256 * 3 + 50:
                raise BrokenError("the belt snapped")
            return super().step(action)

    options = SMALL | {"evaluation.every": 0}
    with pytest.raises(BrokenError) as caught:
        keel.train("trpo", Breaking, options, out="run")
    assert traceback.extract_tb(caught.tb)[-1].line == 'raise BrokenError("the belt snapped")'
    assert newest("run").name == "epoch-000002.safetensors"
    assert "must give it again" in command("resume", "run", status=2).stderr
    keel.train("trpo", Breaking, options, out="run", resume=True)
    assert epochs("run") == [1, 2, 3, 4]


def test_ctrl_c_saves_and_raises():
    class Interrupted(Counter):
        steps = 0

        def step(self, action):
            Interrupted.steps += 1
            if Interrupted.steps == 256 * 2 + 50:
                os.kill(os.getpid(), signal.SIGINT)
            return super().step(action)

    with pytest.raises(KeyboardInterrupt):
        keel.train("trpo", Interrupted, SMALL, out="run")
    assert newest("run").name == "epoch-000002.safetensors"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    for _ in keel.Trainer("trpo", Interrupted, SMALL, out="run", resume=True):
        break
    assert newest("run").name == "epoch-000003.safetensors"


def test_other_threads_run_while_cpp_works():
    trainer = iter(keel.Trainer("trpo", "Hopper-v5", {"sampler.batch_steps": 8192}))
    next(trainer)
    worker = threading.Thread(target=next, args=(trainer,))
    worker.start()
    turns = 0
    while worker.is_alive():
        worker.join(0.001)
        turns += 1
    assert turns > 20


def test_memory_is_flat_over_a_thousand_epochs():
    options = {"sampler": {"envs": 2, "batch_steps": 32}, "total_steps": 32_000}
    options |= {"value_function.epochs": 1, "evaluation.episodes": 1, "memory.heap": "assert"}
    policy = network((torch.nn.Linear, 4, 2))
    options |= {"algo.cg_iterations": 2, "env.max_episode_steps": 20}
    readings = np.zeros((1000, 2))
    malloc_trim = ctypes.CDLL(None).malloc_trim
    for metrics in keel.Trainer("trpo", "gym:CartPole-v1", options, policy=policy):
        readings[int(metrics["epoch"]) - 1] = metrics["memory_allocated"], metrics["rss"]
        malloc_trim(0)  # Free pages that malloc happens to keep would count as resident.
    assert np.ptp(readings[2:, 0]) == 0
    assert readings[-1, 1] - readings[100, 1] < 1e6


def test_a_hundred_trainers_leave_nothing():
    closed = []

    class Closing(Counter):
        def close(self):
            closed.append(None)

    def use_one():
        options = {"sampler": {"envs": 2, "batch_steps": 16}, "total_steps": 1}
        list(keel.Trainer("trpo", Closing, options, policy=network((torch.nn.Linear, 1, 1))))

    gc.freeze()  # Or each trainer's collection would walk through all of torch.
    guard = keel.MemoryGuard(heap="assert", trace=False)
    heaps, threads = [], []
    for _ in range(100):
        use_one()
        heaps.append(guard.end_epoch()["heap"])
        threads.append(len(list(Path("/proc/self/task").iterdir())))
    gc.unfreeze()
    assert heaps[-1] - heaps[9] < 100e3
    assert threads[-1] <= threads[9]
    assert len(closed) == 100 * 6  # Two describe, one sets the scales, two train, one evaluates.


def test_another_torch_is_an_error_at_import():
    said = python("-c", "import torch; torch.__version__ = '2.9.1'; import keel", status=1).stderr
    assert "but torch 2.9.1 is installed" in said


def test_the_docs_examples_run():
    page = (ROOT / "docs/python.md").read_text() + (ROOT / "docs/recurrent.md").read_text()
    examples = re.findall(r"(?s)```python\n(.*?)```", page)
    assert len(examples) >= 4
    Path("examples.py").write_text("\n".join(examples))
    python("examples.py")
    env = gymnasium.make("Acrobot-v1")
    assert keel.load("runs/acrobot")(env.reset(seed=0)[0]) in env.action_space


def test_an_environment_that_holds_a_tensor_is_evaluated_without_an_alarm():
    class Holding(Counter):
        def __init__(self):
            super().__init__()
            self.model = torch.nn.Linear(1, 1)

    *_, last = keel.Trainer("trpo", Holding, SMALL | {"evaluation.every": 10})
    assert last["eval_return"] == 5


def test_a_resumed_trainer_evaluates_the_stored_weights_before_its_loop():
    first = keel.Trainer("trpo", "Pendulum-v1", SMALL, out="run")
    list(first)
    assert (
        keel.Trainer("trpo", "Pendulum-v1", out="run", resume=True).evaluate() == first.evaluate()
    )


def test_an_exception_in_an_evaluation_costs_no_epoch():
    class Breaking(Counter):
        def step(self, action):
            if self is made[-1] and len(made) == 6:  # The evaluation's
                raise OSError("the renderer is gone")
            return super().step(action)

    made = []

    def make():
        made.append(Breaking())
        return made[-1]

    with pytest.raises(OSError, match="renderer"):
        keel.train("trpo", make, SMALL | {"sampler.envs": 2, "evaluation.every": 3}, out="run")
    assert newest("run").name == "epoch-000003.safetensors"
