"""The launcher as a user meets it: good runs, bad input, and what a run leaves behind."""

import json
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import (
    KEEL,
    ROOT,
    SMALL,
    TEST_LAUNCHER,
    assert_same_run,
    checkpoints,
    evaluate,
    keel,
    rows,
    run,
    start,
    wait_for,
)

PENDULUM = ["train", "trpo", "Pendulum-v1"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a command"),
        (["trian"], "did you mean train?"),
        (["train"], "expected ALGO TASK"),
        (["train", "trpo", "Hoper-v5"], "did you mean Hopper-v5?"),
        (
            ["train", "trpo", "InvertedDoublePendulum-v2"],
            "use InvertedDoublePendulum-v5.*Scores differ",
        ),
        (["train", "sac", "Hopper-v5"], "the choices are trpo, vpg"),
        (["train", "trpo", "robot"], "env.model is missing"),
        (["train", "none.yaml"], "cannot read none.yaml"),
        (["train", "."], "is a folder"),
        ([*PENDULUM, "--seed", "1"], "unknown flag --seed"),
        (
            [*PENDULUM, "algo.max_kl=-0.01"],
            "algo.max_kl is -0.01; it must be null or a number greater than 0",
        ),
        ([*PENDULUM, "algo.maxkl=1"], "did you mean max_kl?"),
        ([*PENDULUM, "max_kl=1"], "did you mean algo.max_kl?"),
        (["check", "arm.xml"], "name it as env.model"),
        (["plot", ".", "--out", "a.png"], "must end in .svg"),
        ([*PENDULUM, "total_steps=1e19"], "total_steps is 1e19; .* from 1 to 9000000000000000"),
        ([*PENDULUM, "policy.hidden=[3e9]"], "hidden is .* from 1 to 2147483647"),
        ([*PENDULUM, "algo.cg_damping=1e300"], "cg_damping is 1e300; .* from 0 to 1e.38"),
        ([*PENDULUM, "seed="], "seed is empty"),
        ([*PENDULUM, "threads=0"], "threads is 0"),
        ([*PENDULUM, "sampler={envs: 1, batch_steps: 1}"], "batch_steps is 1; .* at least 2"),
        ([*PENDULUM, "sampler={envs: 8, batch_steps: 1001}"], "multiple of sampler.envs"),
        ([*PENDULUM, "sampler.batch_steps=8e14"], "batch_steps .* would need about"),
        ([*PENDULUM, "policy.hidden=[1e7,1e7]"], "network .* would need about"),
        ([*PENDULUM, "policy.initial_log_std=-110"], "from -10 to 4"),
        ([*PENDULUM, "device=gpu"], "it must be cpu, cuda or cuda:N"),
        (
            [*PENDULUM, "device=cuda"],
            "device is cuda, but (this Keel is built on a LibTorch without|no usable GPU)",
        ),
        ([*PENDULUM, "--out", "/proc/none"], "cannot make /proc/none"),
        ([*PENDULUM, "--out"], "--out needs a value"),
        ([*PENDULUM, "--ou", "a"], "unknown flag --ou"),
        ([*PENDULUM, "--out", "a", "--out=b"], "--out is given twice"),
        (["eval", ".", "--episodes", "0"], "--episodes is 0"),
        (["plot", "."], "--out is required"),
        (["resume", "none"], "there is no none"),
        (["eval", "."], "is not a run's folder"),
        (["eval", ROOT / "LICENSE"], "no Keel checkpoint"),
        (
            ["sweep", "trpo", "Pendulum-v1", "--seeds", "1,1", "--out", "s"],
            "different whole numbers",
        ),
        (
            ["sweep", "trpo", "Pendulum-v1", "--seeds", "1", "--out", "s", "device=gpu"],
            "device is gpu",
        ),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(arguments, cause):
    result = keel(*arguments, status=2, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert re.search(cause, result.stderr)
    assert result.stderr.count("\n") == 1
    assert not result.stdout
    assert not list(Path().iterdir())


def test_a_saved_config_repeats_its_run():
    result = keel("train", "TRPO", "hopper-v5", *SMALL, "total_steps=1000")
    first = Path("runs/trpo-Hopper-v5-seed1")
    assert "Trained 1,024 steps in 4 epochs" in result.stderr
    assert "\r" not in result.stderr
    assert [row["eval_return"] != "" for row in rows(first)] == [False, False, True, True]
    keel("train", first / "config.yaml", "--out", "déjà vu")
    assert_same_run("déjà vu", first)
    assert f"return  {evaluate(first)['return_mean']:.1f}" in result.stderr


def test_an_existing_run_or_folder_is_never_overwritten(hopper):
    before = (hopper / "progress.csv").read_bytes()
    assert "keel resume" in keel(*PENDULUM, "--out", hopper, status=2).stderr
    assert (hopper / "progress.csv").read_bytes() == before
    assert "not an empty folder" in keel(*PENDULUM, "--out", hopper.parent, status=2).stderr


def test_a_key_given_twice_gets_a_warning_and_the_last_wins():
    twice = ["algo={max_kl: 0.5}", "total_steps=1", "algo.max_kl=0.25"]
    assert (
        "algo.max_kl is given twice; 0.25 replaces 0.5"
        in keel(*PENDULUM, *twice, "--out", "run").stderr
    )
    assert "max_kl: 0.25" in Path("run/config.yaml").read_text()


def test_a_run_may_be_named_like_a_flag():
    keel(*PENDULUM, *SMALL, "total_steps=256", "--out=-name")
    assert "keel resume ./-name" in keel(*PENDULUM, "--out=-name", status=2).stderr
    keel("resume", "--", "-name", "total_steps=512")
    assert len(rows("-name")) == 2
    assert "there is no -other" in keel("eval", "--json", "--", "-other", status=2).stderr


def test_no_episode_means_an_empty_cell():
    keel(*PENDULUM, *SMALL, "total_steps=512", "--out", "run")
    assert [row["return_mean"] == "" for row in rows("run")] == [True, False]


def test_a_terminal_gets_a_bar():
    screen, terminal = pty.openpty()
    subprocess.run([KEEL, *PENDULUM, *SMALL, "total_steps=1000"], stderr=terminal, check=True)
    os.close(terminal)
    assert re.search(
        r"\[=+>? *\] return .* steps/s .* KiB .* left", os.read(screen, 65536).decode()
    )


def test_one_core_means_one_thread():
    core = min(os.sched_getaffinity(0))
    process = start(
        "taskset",
        "-c",
        core,
        KEEL,
        *PENDULUM,
        "algo.fisher=autograd",
        "checkpoint.every=2",
        "--out",
        "run",
    )
    try:
        wait_for(lambda: checkpoints("run"))
        assert len(list(Path(f"/proc/{process.pid}/task").iterdir())) == 1
    finally:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("leak", 3, "memory grew in epoch 6 on cpu"),
        ("throw", 1, "a planted failure (in epoch 6)"),
        ("shape", 1, "(in the update of instrumented) (in epoch 6)"),
    ],
)
def test_a_failure_keeps_the_last_good_checkpoint(fault, status, message):
    settings = [*SMALL, f"algo.fault={fault}", "algo.fault_after=1280", "checkpoint.every=2"]
    result = run(
        TEST_LAUNCHER,
        "train",
        "instrumented",
        "Hopper-v5",
        *settings,
        "--out",
        "run",
        status=status,
    )
    assert message in result.stderr
    assert checkpoints("run")[-1].stem == ("epoch-000006" if fault == "leak" else "epoch-000004")
    assert evaluate("run")["episodes"] == 20


@pytest.mark.parametrize("rate", ["1e4", "1e6"])
@pytest.mark.parametrize("first", ["true", "false"])
def test_a_ruined_critic_reaches_no_checkpoint(rate, first):
    critic = f"value_function={{activation: relu, hidden: [64, 64, 64], learning_rate: {rate}}}"
    settings = [critic, f"algo.fit_value_first={first}", "checkpoint={every: 1, keep: 1}"]
    result = keel(*PENDULUM, *settings, "--out", "run", status=1)
    assert "learning_rate" in result.stderr
    for file in Path().glob("run/checkpoints/*"):
        assert all(np.isfinite(v).all() for k, v in load_file(file).items() if "/" in k)


def test_memcheck_names_the_line():
    settings = ["instrumented", "Pendulum-v1", *SMALL, "--json"]
    assert not json.loads(run(TEST_LAUNCHER, "memcheck", *settings).stdout)["leak"]
    report = json.loads(
        run(TEST_LAUNCHER, "memcheck", *settings, "algo.fault=leak", status=3).stdout
    )
    assert [part["name"] for part in report["parts"] if part["leak"]] == ["update", "epoch"]
    site = report["parts"][4]["sites"][0]
    assert site["tensor_bytes"] == 4 * (4 * 16 + 17 + 1)
    assert "kept_.push_back" in Path(site["file"]).read_text().splitlines()[site["line"] - 1]


def test_the_example_robot_learns_and_its_run_can_move():
    shutil.copytree(ROOT / "examples/robots", "my robot")
    assert "No problems found" in keel("check", "my robot/scuttler.yaml").stdout
    keel("train", "my robot/scuttler.yaml", "--out", "run")
    score = evaluate("run")
    assert score["return_mean"] > 150  # An average speed of half a metre a second.
    shutil.rmtree("my robot")
    Path("run").rename("moved")
    assert evaluate("moved") == score
    assert evaluate(checkpoints("moved")[-1]) == score
    keel("resume", "moved", "total_steps=203000")
    assert rows("moved")[-1]["epoch"] == "100"

    shutil.copy(checkpoints("moved")[-1], "alone.safetensors")
    assert "add env.model=" in keel("eval", "alone.safetensors", status=2).stderr
    model = Path("moved/model/scuttler.xml")
    model.write_text(model.read_text().replace('kp="3"', 'kp="4"'))
    assert evaluate("alone.safetensors", f"env.model={model}") != score
    assert "files have changed" in keel("resume", "moved", "total_steps=3e5", status=2).stderr


def test_help_lists_the_options():
    assert "algo.cg_iterations=10" in keel("train", "--help").stdout
    assert "HumanoidStandup-v5" in keel("list").stdout


def test_an_update_that_ruins_the_policy_warns():
    leap = ["algo.learning_rate=1e6", "policy.activation=relu", "total_steps=512"]
    assert keel("train", "ppo", "Pendulum-v1", *SMALL, *leap).stderr.count("ruined the policy") == 1
