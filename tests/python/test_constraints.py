"""Speed limits and the constrained algorithms, through the launcher."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import (
    SMALL,
    TEST_LAUNCHER,
    assert_same_run,
    checkpoints,
    keel,
    mpirun,
    needs_mpi,
    rows,
    run,
)

ALGORITHMS = ["cpo", "trpo_lagrangian"]
THRESHOLDS = {
    "Hopper-v5": 0.7402,
    "HalfCheetah-v5": 3.2096,
    "Walker2d-v5": 2.3415,
    "Swimmer-v5": 0.2282,
    "Ant-v5": 2.6222,
    "Humanoid-v5": 1.4149,
}


@pytest.mark.parametrize("task", THRESHOLDS)
def test_a_step_above_the_speed_limit_costs_1(task):
    for algorithm in ALGORITHMS:
        keel("train", algorithm, task, *SMALL, "total_steps=1", "--out", algorithm)
        config = Path(algorithm, "config.yaml").read_text()
        assert f"speed_limit: {THRESHOLDS[task]}\n" in config
        assert rows(algorithm)[0]["limit/speed"] == "25"
    keel("eval", "cpo", "env.speed_limit=0.1", "--stochastic", "--record", "steps.safetensors")
    steps = load_file("steps.safetensors")
    speed = steps["info/x_velocity"]
    if task in ("Ant-v5", "Humanoid-v5"):
        speed = np.hypot(speed, steps["info/y_velocity"])
    np.testing.assert_array_equal(steps["cost/speed"], speed > 0.1)
    assert 0 < steps["cost/speed"].mean() < 1


def test_a_step_at_the_limit_is_free(hopper):
    def record(*settings):
        keel("eval", hopper, "--episodes", 1, "--record", "steps.safetensors", *settings)
        return load_file("steps.safetensors")

    second = float(np.sort(record()["info/x_velocity"])[-2])
    assert record(f"env.speed_limit={second!r}")["cost/speed"].sum() == 1


def test_plot_draws_the_limit():
    keel("train", "cpo", "Hopper-v5", *SMALL, "total_steps=1024", "--out", "run")
    for metric in ("return_mean", "cost/speed"):
        keel("plot", "run", "--metric", metric, "--out", "plot.svg")
        assert "limit 25" in {element.text for element in ElementTree.parse("plot.svg").iter()}


def test_a_run_that_never_keeps_its_limit_says_so_and_has_no_best():
    settings = [*SMALL, "total_steps=1024", "env.speed_limit=-10", "algo.limits.speed=1"]
    said = keel("train", "cpo", "Hopper-v5", *settings, "--out", "run").stderr
    assert "above its limit of 1" in said
    assert "no evaluation kept the limits" in said
    assert not Path("run/checkpoints/best.safetensors").exists()


def walk(algorithm, epochs, *more, ranks=()):
    limits = ["algo.limits={effort: 3, far: 3}", "env.max_episode_steps=9"]
    steps = f"total_steps={256 * epochs}"
    run(*ranks, TEST_LAUNCHER, "train", algorithm, "walker", *SMALL, *limits, steps, *more)


def test_a_resume_cannot_change_the_limits():
    walk("cpo", 1, "algo.limits.far=null", "--out", "run")
    for change in ("algo.limits.effort=4", "algo.limits.far=4", "algo.limits.effort=null"):
        assert "the run has" in run(TEST_LAUNCHER, "resume", "run", change, status=2).stderr


@needs_mpi
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_ranks_agree_and_resume(algorithm):
    # Ranks shuffle differently, and a longer run has the same past only on a fixed schedule.
    same = ["value_function.minibatch=256", "algo.decay_steps=4000", "evaluation.every=1"]
    walk(algorithm, 1, *same, "--out", "one")
    walk(algorithm, 1, *same, "--out", "two", ranks=mpirun(2))
    one, two = (load_file(checkpoints(name)[-1]) for name in ("one", "two"))
    for name in one:
        if name.startswith(("policy/", "critics/", "algo/")):
            np.testing.assert_allclose(two[name], one[name], rtol=1e-3, atol=1e-4, err_msg=name)

    run(*mpirun(2), TEST_LAUNCHER, "resume", "two", "total_steps=1280")
    walk(algorithm, 5, *same, "--out", "whole", ranks=mpirun(2))
    assert_same_run("two", "whole")
