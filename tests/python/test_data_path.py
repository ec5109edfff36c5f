"""Channels, --init and --record, through the launcher."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file
from support import (
    ROOT,
    SMALL,
    TEST_LAUNCHER,
    arrays,
    assert_same_run,
    checkpoints,
    contents,
    evaluate,
    keel,
    mpirun,
    needs_mpi,
    rows,
    run,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

PENDULUM = "InvertedDoublePendulum-v5"


def walk(task, epochs, *more, ranks=()):
    settings = [
        *SMALL,
        "env.max_episode_steps=9",
        f"total_steps={256 * epochs}",
        "evaluation.every=1",
        "sampler.correlation_steps=1000",
    ]
    return run(*ranks, TEST_LAUNCHER, "train", "two_critics", task, *settings, *more)


def weights(file, *prefixes):
    return {name: value for name, value in arrays(file).items() if name.startswith(prefixes)}


def test_channels_reach_every_output():
    walk("walker", 3, "--out", "run")
    names = {"cost/far", "cost/effort", "info/place"}
    events = EventAccumulator("run").Reload()
    for name in names:
        logged = [float(row[name]) for row in rows("run")]
        assert [event.value for event in events.Scalars(name)] == pytest.approx(logged)
    assert names <= set(evaluate("run", program=TEST_LAUNCHER))
    keel("plot", "run", "--out", "plot.svg")
    assert names <= {element.text for element in ElementTree.parse("plot.svg").iter()}
    assert "Channels: cost/far, cost/effort" in run(TEST_LAUNCHER, "check", "next_step").stdout


def test_a_built_in_tasks_terms_add_up_to_its_return(hopper):
    for row in [rows(hopper)[-1], evaluate(hopper)]:
        terms = [float(value) for name, value in row.items() if name.startswith("info/reward_")]
        assert sum(terms) == pytest.approx(float(row["return_mean"]))


def test_a_simulator_that_cannot_be_saved_resumes_and_says_so():
    walk("unsaved", 3, "--out", "run")
    assert "episodes start again" in run(TEST_LAUNCHER, "resume", "run", "total_steps=1024").stderr
    assert len(rows("run")) == 4


@needs_mpi
@pytest.mark.parametrize("task", ["walker", "next_step"])
def test_ranks_agree_and_resume_with_channels(task):
    whole_batches = "value_function.minibatch=256"  # Ranks shuffle differently.
    walk(task, 1, whole_batches, "--out", "one")
    walk(task, 1, whole_batches, "--out", "two", ranks=mpirun(2))
    one, two = (load_file(checkpoints(name)[-1]) for name in ("one", "two"))
    assert one.keys() == two.keys()
    for name in one:
        if name.startswith(("policy/", "critics/", "value_function/", "sampler/critic")):
            np.testing.assert_allclose(two[name], one[name], rtol=1e-3, atol=1e-4, err_msg=name)
    walk(task, 5, whole_batches, "--out", "whole", ranks=mpirun(2))
    run(*mpirun(2), TEST_LAUNCHER, "resume", "two", "total_steps=1280")
    assert_same_run("two", "whole")


def test_ppo_takes_over_a_pendulum_policy_and_keeps_its_score():
    keel("train", "trpo", PENDULUM, "--out", "trpo")
    before = evaluate("trpo", "--episodes", 100)["return_mean"]
    assert before > 8000
    after = []
    for seed in (2, 3, 4):
        shutil.rmtree("ppo", ignore_errors=True)
        ppo = ["train", "ppo", PENDULUM, f"seed={seed}", "total_steps=20480", "evaluation.every=0"]
        assert "afresh" not in keel(*ppo, "--init", "trpo", "--out", "ppo").stderr
        after.append(evaluate("ppo", "--episodes", 100, "seed=1")["return_mean"])
    initial = "ppo/checkpoints/initial.safetensors"
    assert evaluate(initial, "--episodes", 100, "seed=1")["return_mean"] == before
    assert np.median(after) > before - 300  # Each early fall costs 93.
    assert [rows("ppo")[0][name] for name in ("epoch", "steps")] == ["1", "2048"]


def test_a_run_that_starts_from_another_needs_it_no_more(hopper):
    shutil.copytree(hopper, "old")
    train = ["train", "vpg", "Hopper-v5", "env.healthy_reward=2", "evaluation.every=0"]
    keel(*train, "total_steps=3072", "--init", "old", "--out", "whole")
    keel(*train, "total_steps=3072", "--init", checkpoints("old")[-1], "--out", "killed")
    shutil.rmtree("old")
    initial = "whole/checkpoints/initial.safetensors"
    learned = ("policy/", "value_function/layer", "sampler/observation_n", "sampler/reward_n")
    assert weights(initial, *learned) == weights(checkpoints(hopper)[-1], *learned)
    assert load_file(initial)["value_function/adam/updates"] == 0
    for file in [*checkpoints("killed"), Path("killed/progress.csv")]:
        file.unlink()
    keel("resume", "killed")
    assert_same_run("killed", "whole")


def test_init_refuses_a_policy_that_does_not_fit_and_replaces_such_a_critic(hopper):
    train = ["train", "trpo", "--init", hopper, "total_steps=1", "evaluation.every=0"]
    said = keel(*train, "Walker2d-v5", status=2).stderr
    assert "F32 [11, 64] in the checkpoint, but this run needs F32 [17, 64]" in said
    said = keel(*train, "Hopper-v5", "policy.hidden=[8]", status=2).stderr
    assert "policy.hidden is [8], but the stored run has [64, 64]" in said
    assert "activation" in keel(*train, "Hopper-v5", "policy.activation=relu", status=2).stderr
    assert not Path("runs").exists()
    for critic in ("value_function.hidden=[8]", "value_function.type=linear"):
        assert "the critic starts afresh" in keel(*train, "Hopper-v5", critic).stderr


def test_init_takes_format_1_and_serves_a_sweep():
    old = ROOT / "tests/fixtures/format-1-robot"
    sweep = ["sweep", old / "config.yaml", "--seeds", "7", "--init", old, "total_steps=1"]
    keel(*sweep, "--out", "sweep")
    initial = evaluate("sweep/seed-7/checkpoints/initial.safetensors", "seed=3")
    assert initial == evaluate(old, "seed=3")
    keel(*sweep, "--seeds", "8", "--out", "sweep")
    cold = ["sweep", old / "config.yaml", "--seeds", "9", "total_steps=1", "--out", "sweep"]
    assert "had another --init" in keel(*cold, status=2).stderr


def test_init_keeps_the_stored_spike_shrinkage_whatever_the_preset():
    old = ROOT / "tests/fixtures/format-1-mpi"
    train = ["train", "trpo", "HalfCheetah-v5", "total_steps=1", "evaluation.every=0"]
    keel(*train, "sampler.spike_shrinkage=3", "--out", "shrunk")
    for stored, new in ((old, "from_old"), ("shrunk", "from_shrunk")):
        keel(*train, "--init", stored, "--out", new)
        same = ["seed=3", "env.max_episode_steps=30"]
        assert evaluate(f"{new}/checkpoints/initial.safetensors", *same) == evaluate(stored, *same)
    said = keel(*train, "sampler.spike_shrinkage=1", "--init", "shrunk", status=2).stderr
    assert "sampler.spike_shrinkage is 1, but the stored run has 3" in said


def test_a_stored_run_with_spike_shrinkage_evaluates_and_resumes():
    shutil.copytree(ROOT / "tests/fixtures/format-2-shrinkage", "run")
    assert evaluate("run")["return_mean"] == pytest.approx(-10.78617, rel=1e-4)
    keel("resume", "run", "total_steps=769")
    assert (rows("run")[-1]["epoch"], rows("run")[-1]["refused"]) == ("4", "0")


def test_a_recording_holds_the_evaluations_steps(hopper):
    score = evaluate(hopper, "--episodes", 3, "--stochastic", "--record", "steps.safetensors")
    assert score == evaluate(hopper, "--episodes", 3, "--stochastic")
    steps = load_file("steps.safetensors")
    count = round(3 * score["length_mean"])
    assert {len(values) for values in steps.values()} == {count}
    assert steps["observations"].shape == (count, 11)
    assert np.abs(steps["actions"]).max() == 1
    assert steps["rewards"].sum() / 3 == pytest.approx(score["return_mean"])
    assert steps["info/x_velocity"].sum() / 3 == pytest.approx(score["info/x_velocity"])
    ended = steps["terminated"] | steps["truncated"]
    np.testing.assert_array_equal(ended, np.diff(steps["episodes"], append=3) == 1)
    going_on = ~ended[:-1]
    following = steps["observations"][1:][going_on]
    np.testing.assert_array_equal(steps["next_observations"][:-1][going_on], following)


def test_a_recording_replaces_only_a_recording():
    keel("train", "trpo", "CartPole-v1", "total_steps=1", "--out", "run")
    shutil.copy(checkpoints("run")[-1], "weights.safetensors")
    before = contents(".")
    for name in ("weights.safetensors", "run/checkpoints/new.safetensors", "steps.npz"):
        assert name in keel("eval", "run", "--record", name, status=2).stderr
    assert contents(".") == before
    for episodes in (2, 1):
        keel("eval", "run", "--episodes", episodes, "--record", "run/steps.safetensors")
    steps = load_file("run/steps.safetensors")
    assert set(steps["episodes"]) == {0}
    assert steps["actions"].dtype == np.int64


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda task: task["observations"].reverse(),
            "observation 1 is sensor .* has joint_position",
        ),
        (
            lambda task: task["observations"][0]["of"].reverse(),
            "observation 1 is .*back_right,back_left",
        ),
        (lambda task: task.update(frame_skip=3), "env.frame_skip is 3, but the stored run has 6"),
        (lambda task: task.update(action_scale=0.4), "action 1 is"),
    ],
)
def test_a_policy_is_refused_where_its_numbers_would_mean_something_else(change, cause):
    shutil.copytree(ROOT / "examples/robots", "robots")
    file = Path("robots/scuttler.yaml")
    keel("train", file, *SMALL, "total_steps=1", "--out", "run")
    settings = yaml.safe_load(file.read_text())
    settings["env"]["observations"][0]["noise"] = 0.1
    settings["env"]["rewards"].pop()
    file.write_text(yaml.safe_dump(settings))
    keel("train", file, *SMALL, "total_steps=1", "--init", "run")
    change(settings["env"])
    file.write_text(yaml.safe_dump(settings))
    assert re.search(cause, keel("train", file, "--init", "run", status=2).stderr)
    del settings["env"]["model"]
    export = ["export", "run", "--onnx", "policy.onnx", f"env={json.dumps(settings['env'])}"]
    assert re.search(cause, keel(*export, status=2).stderr)
