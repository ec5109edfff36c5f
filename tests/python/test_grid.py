"""Sweeps over settings."""

import json
import signal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import (
    KEEL,
    ROOT,
    SMALL,
    assert_same_run,
    checkpoints,
    contents,
    evaluate,
    keel,
    rows,
    start,
    wait_for,
)

TINY = ["sampler={envs: 4, batch_steps: 256}", "env.max_episode_steps=20", "evaluation.every=0"]


def sweep(*arguments, **options):
    return keel("sweep", "trpo", "Hopper-v5", *TINY, "--out", "sweep", *arguments, **options)


def legend(*runs):
    keel("plot", *runs, "--out", "plot.svg")
    return {"".join(element.itertext()) for element in ElementTree.parse("plot.svg").iter()}


def test_every_combination_runs_with_every_seed():
    grid = ["--grid", "algo.name=trpo,cpo", "--grid", "policy.hidden=[8, 8],[]"]
    arguments = [*grid, "--seeds", "1,2", "total_steps=512"]
    settings = json.loads(sweep(*arguments, "--json").stdout)["settings"]
    assert [list(setting["values"].values()) for setting in settings] == [
        [name, hidden] for name in ("trpo", "cpo") for hidden in ([8, 8], [])
    ]
    last = settings[-1]
    keel(
        "train", "cpo", "Hopper-v5", *TINY, "policy.hidden=[]", "total_steps=512", "--out", "alone"
    )
    assert_same_run(f"{last['folder']}/seed-1", "alone")
    scores = [evaluate(f"{last['folder']}/seed-{seed}") for seed in (1, 2)]
    returns = [score["return_mean"] for score in scores]
    assert [seed["return_mean"] for seed in last["seeds"]] == returns
    assert last["return_interval"] == pytest.approx(sorted(returns))
    assert last["cost/speed"] == np.mean([score["cost/speed"] for score in scores])

    table = [line.split() for line in sweep(*arguments).stdout.splitlines()]
    assert [line[-1] for line in table[:2]] == ["cost/speed", "-"]
    assert table[-1][:3] == ["algo.name=cpo", "policy.hidden=[]", f"{np.mean(returns):.2f}"]
    labels = {"trpo (2 seeds) policy.hidden=[8, 8]", "cpo (2 seeds) policy.hidden=[]"}
    assert labels <= legend("sweep")


def test_a_grid_continues_also_when_reordered_and_extended():
    settings = ["trpo", "Hopper-v5", *SMALL, "checkpoint.every=1", "--seeds", "1", "--out", "sweep"]
    grid = ["--grid", "algo.max_kl=0.01,0.02", "--grid", "algo.discount=0.9"]
    first = "sweep/algo.discount=0.9,algo.max_kl=0.01/seed-1"
    process = start(KEEL, "sweep", *settings, *grid, "total_steps=1e9", "--jobs", 1)
    wait_for(lambda: checkpoints(first))
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130

    epochs = len(rows(first)) + 1
    grid = ["--grid", "algo.discount=9e-1", "--grid", "algo.max_kl=0.03,0.02,0.01"]
    keel("sweep", *settings, *grid, f"total_steps={256 * epochs}")
    assert "from epoch" in Path(f"{first}.log").read_text()
    assert [len(rows(run)) for run in Path().glob("sweep/*/seed-1")] == [epochs] * 3


def test_a_failed_run_is_reported_and_the_others_finish():
    critic = ["value_function.activation=relu", "--grid", "value_function.learning_rate=1e6,0.001"]
    arguments = [*critic, "--seeds", "1", "total_steps=2048", "--jobs", "1"]
    result = sweep(*arguments, status=1)
    assert "seed 1 of value_function.learning_rate=1e6 failed with status 1" in result.stderr
    assert "1 of 1 failed" in result.stdout
    failed, finished = json.loads(sweep(*arguments, "--json", status=1).stdout)["settings"]
    assert (failed["failures"], "return_mean" in failed) == (1, False)
    assert finished["return_mean"] == evaluate(f"{finished['folder']}/seed-1")["return_mean"]


def test_curves_are_labelled_by_the_keys_that_differ():
    sweep("--grid", "total_steps=256,512", "--seeds", "1")
    assert {"trpo total_steps=256", "trpo total_steps=512"} <= legend("sweep")
    for name, limit in [("wide", 0.1), ("narrow", 0.001)]:
        settings = [*TINY, "total_steps=256", f"algo.max_kl={limit}"]
        keel("train", "trpo", "Hopper-v5", *settings, "--out", name)
    assert {"wide algo.max_kl=0.1", "narrow algo.max_kl=0.001"} <= legend("wide", "narrow")


def test_algorithms_with_keys_of_their_own_share_a_grid():
    grid = "algo={name: trpo},{name: cpo, limits: {speed: 5}},{name: cpo, limits: {speed: 50}}"
    arguments = ["--grid", grid, "--seeds", "1", "total_steps=1", "env.speed_limit=-100"]
    table = sweep(*arguments).stdout.splitlines()
    assert [line.endswith("(above 5)") for line in table[1:]] == [False, True, False]
    settings = json.loads(sweep(*arguments, "--json").stdout)["settings"]
    assert [setting["limit/speed"] for setting in settings] == [None, 5, 50]
    assert {"trpo", "cpo algo.limits.speed=5", "cpo algo.limits.speed=50"} <= legend("sweep")


def test_a_curve_is_labelled_by_a_key_that_the_other_lacks():
    grid = ["--grid", "algo.limits={fast: 9},{effort: 8}", "--seeds", "1", "--out", "sweep"]
    keel("sweep", ROOT / "examples/robots/arm.yaml", "algo.name=cpo", *TINY, "total_steps=1", *grid)
    assert {"cpo algo.limits.fast=9", "cpo algo.limits.effort=8"} <= legend("sweep")


def test_a_value_cannot_leave_the_sweeps_folder():
    body = "<worldbody><body><joint name='j'/><geom size='1' pos='1 0 0'/></body></worldbody>"
    motor = "<actuator><motor joint='j' ctrlrange='-1 1'/></actuator>"
    Path("models").mkdir()
    Path("models/a b.xml").write_text(f"<mujoco>{body}{motor}</mujoco>")
    terms = "observations: [{read: joint_position}], rewards: [{read: joint_velocity}]"
    Path("task.yaml").write_text(f"algo: {{name: trpo}}\nenv: {{{terms}}}")
    grid = ["--grid", "env.model=models/../models/a b.xml", "--seeds", "1"]
    keel("sweep", "task.yaml", *TINY, "total_steps=1", *grid, "--out", "sweep")
    assert len(rows("sweep/env.model=models%2F..%2Fmodels%2Fa%20b.xml/seed-1")) == 1


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        (["algo.max_kl=0.01,-1"], "with algo.max_kl=-1: algo.max_kl is -1"),
        (["algo.name=trpo,ppo", "algo.max_kl=0.01"], "with algo.name=ppo algo.max_kl=0.01"),
        (["algo.name=cpo", "env.speed_limit=1,null"], "the task has no costs"),
        (["algo.max_kl=0.01,1e-2"], "the same settings twice"),
        (["algo.max_kl=0.01", "algo.max_kl=0.02"], "given twice"),
        (["evaluation.every=1,2"], "given twice"),
        (["algo.max_kl"], "write KEY=A,B"),
        (["algo.max_kl= "], "write KEY=A,B"),
        (["algo.max_kl=0.01,,0.02"], "write KEY=A,B"),
        (["seed=1,2"], "from --seeds"),
        ([f"{key}={','.join(map(str, range(40)))}" for key in "ab"], "1,000 combinations"),
    ],
)
def test_a_bad_grid_starts_nothing(grid, cause):
    assert cause in sweep(*(f"--grid={axis}" for axis in grid), "--seeds", "1", status=2).stderr
    assert not contents(".")


def test_a_list_of_maps_can_vary():
    grid = ["--grid", "env.events=[],[{scale: body_mass, of: '*', uniform: [2, 2]}]"]
    task = [ROOT / "examples/robots/scuttler.yaml", *TINY, "total_steps=1"]
    result = keel("sweep", *task, *grid, "--seeds", "1", "--out", "sweep", "--json")
    light, heavy = json.loads(result.stdout)["settings"]
    assert light["return_mean"] != heavy["return_mean"]


def test_a_second_sweep_with_other_settings_prints_no_old_score(hopper):
    arm = [ROOT / "examples/robots/arm.yaml", "algo.name=cpo", "algo.limits.fast=9", *TINY]
    first = ["sweep", *arm, "total_steps=1", "--seeds", "1", "--out", "arm"]
    keel(*first)
    for change in ("algo.limits.effort=1", "algo.decay_steps=5"):
        assert change.replace("=", " is ") in keel(*first, change, status=2).stderr
    sweep("--seeds", "1", "total_steps=1")
    said = sweep("--seeds", "1", "total_steps=1", "--init", hopper, status=2).stderr
    assert "had another --init" in said
