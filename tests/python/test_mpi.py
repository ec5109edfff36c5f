"""Training under the real mpirun."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from support import (
    BUILD,
    KEEL,
    SMALL,
    TEST_LAUNCHER,
    arrays,
    assert_same_run,
    checkpoints,
    evaluate,
    keel,
    mpirun,
    rows,
    run,
    start,
    wait_for,
)

PENDULUM = "InvertedDoublePendulum-v5"


def test_any_number_of_ranks_takes_the_same_first_step():
    epochs = 3
    firsts = {}
    for ranks in (1, 2, 4):
        dump = Path(f"dump{ranks}")
        dump.mkdir()
        settings = [f"algo.dump={dump}", f"total_steps={2048 * epochs}", "evaluation.every=0"]
        settings.append("sampler.batch_steps=2048")
        settings.append(
            "algo.fit_value_first=false"
        )  # Ranks shuffle the critic's rows differently.
        run(*mpirun(ranks), TEST_LAUNCHER, "train", "instrumented", "Hopper-v5", *settings)
        read = {
            file.name: np.fromfile(file, np.float32).reshape(epochs, -1) for file in dump.iterdir()
        }
        for rank in range(ranks):
            np.testing.assert_array_equal(read[f"after{rank}"], read["after0"])
            np.testing.assert_array_equal(read[f"value{rank}"], read["value0"])
        firsts[ranks] = {
            name: np.concatenate([read[f"{name}{rank}"][0] for rank in range(ranks)])
            for name in ("observations", "actions", "rewards")
        }
        firsts[ranks]["gradient"] = read["gradient0"][0].astype(float)
        firsts[ranks]["step"] = (read["after0"][0] - read["before0"][0]).astype(float)

    one, norm = firsts[1], np.linalg.norm
    for other in (firsts[2], firsts[4]):
        for name in ("observations", "actions", "rewards"):
            np.testing.assert_array_equal(other[name], one[name])
        error = norm(other["gradient"] - one["gradient"]) / norm(one["gradient"])
        cosine = other["step"] @ one["step"] / norm(other["step"]) / norm(one["step"])
        print(f"gradient error {error:.1e}, 1 - cosine {1 - cosine:.1e}")
        assert error < 1e-5
        assert cosine > 0.999


@pytest.mark.parametrize(
    ("algorithm", "critic"), [("trpo", "mlp"), ("ppo", "mlp"), ("npg", "linear"), ("vpg", "zero")]
)
def test_every_algorithm_gives_the_same_bits_with_overlapping_phases(algorithm, critic):
    settings = [
        "CartPole-v1",
        f"value_function.type={critic}",
        "total_steps=8000",
        "evaluation.every=2",
    ]
    for threads in (1, 2):
        run(
            *mpirun(2),
            KEEL,
            "train",
            algorithm,
            *settings,
            f"threads={threads}",
            "--out",
            f"run{threads}",
        )
    assert_same_run("run2", "run1")


def test_two_ranks_solve_the_pendulum_and_survive_a_kill():
    train = [*mpirun(2), KEEL, "train", "trpo", PENDULUM, "checkpoint.every=5"]
    log = run(*train, "--out", "whole").stderr
    assert log.count("Trained") == 1
    assert f"2 ranks of {max(1, len(os.sched_getaffinity(0)) // 2)} thread" in log
    assert max(float(row["eval_return"] or 0) for row in rows("whole")) >= 9100
    assert len({row["memory_allocated"] for row in rows("whole")}) == 1

    job = start(*train, "--out", "killed")
    wait_for(lambda: len(checkpoints("killed")) > 1)
    children = Path(f"/proc/{job.pid}/task").glob("*/children")
    os.kill(max(int(pid) for file in children for pid in file.read_text().split()), signal.SIGKILL)
    job.communicate(timeout=60)
    assert job.returncode != 0
    run(*mpirun(2), KEEL, "resume", "killed")
    assert_same_run("killed", "whole")


def test_sigusr1_saves_and_stops_every_rank():
    settings = [*SMALL, "total_steps=1e9", "checkpoint.every=0"]
    job = start(*mpirun(2), KEEL, "train", "trpo", "Hopper-v5", *settings, "--out", "run")
    wait_for(Path("run/checkpoints/best.safetensors").exists)
    job.send_signal(signal.SIGUSR1)
    assert "resume run" in job.communicate(timeout=60)[1]
    assert job.returncode == 130
    assert int(checkpoints("run")[-1].stem[6:]) == len(rows("run"))


def test_a_checkpoint_resumes_on_other_numbers_of_ranks():
    run(*mpirun(2), KEEL, "train", "trpo", "Hopper-v5", *SMALL, "total_steps=512", "--out", "one")
    shutil.copytree("one", "four")
    keel("resume", "one", "total_steps=768")
    run(*mpirun(4), KEEL, "resume", "four", "total_steps=768")
    one, four = (arrays(checkpoints(name)[-1]) for name in ("one", "four"))
    assert one.keys() == four.keys()
    assert all(one[name] == four[name] for name in one if name.startswith("sampler/env"))
    assert evaluate("four")["episodes"] == 20


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        (["algo.fault=throw"], 1, "rank 1: a planted failure"),
        (["algo.fault=leak"], 3, "rank 1: memory grew in epoch 3"),
        (
            ["sampler={envs: 3, batch_steps: 300}"],
            2,
            "sampler.envs is 3, which cannot be divided among 2",
        ),
        (
            ["value_function.minibatch=33"],
            2,
            "value_function.minibatch is 33, which cannot be divided",
        ),
    ],
)
def test_an_error_on_one_rank_ends_the_job(settings, status, message):
    train = ["train", "instrumented", "Hopper-v5", *SMALL, "algo.fault_rank=1", *settings]
    assert message in run(*mpirun(2), TEST_LAUNCHER, *train, status=status, timeout=120).stderr


def test_a_build_without_mpi_refuses_to_run_as_copies():
    for name in ("bin/keel", "lib/libkeel.so"):
        Path(name).parent.mkdir()
        shutil.copy(BUILD / name, name)
    assert (
        "built without it"
        in run(*mpirun(2), "bin/keel", "train", "trpo", PENDULUM, status=2).stderr
    )
    assert not Path("runs").exists()
    assert "libmpi" not in run("ldd", KEEL).stdout


@pytest.mark.parametrize("change", ["seed=2", "policy.activation=relu", "total_steps=4096"])
def test_ranks_with_different_configs_are_refused(change):
    train = [KEEL, "train", "trpo", "CartPole-v1"]
    said = run(*mpirun(1), *train, ":", "-n", 1, *train, change, status=2, timeout=120).stderr
    assert f"on rank 1, {change.replace('=', ' is ')}, but rank 0 has" in said
    assert not Path("runs").exists()


def test_ranks_on_unlike_cpus_solve_for_the_same_bits():
    train = [TEST_LAUNCHER, "train", "instrumented", "Hopper-v5", "algo.dump=.", "total_steps=6144"]
    older = ["env", "ATEN_CPU_CAPABILITY=default", "MKL_ENABLE_INSTRUCTIONS=SSE4_2"]
    run(*mpirun(1), *train, ":", "-n", 1, *older, *train, timeout=120)
    assert Path("direction0").read_bytes() == Path("direction1").read_bytes()


@pytest.mark.parametrize("variable", ["PMI_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_ranks_that_mpi_cannot_join_are_refused(variable):
    train = ["train", "trpo", "CartPole-v1", "total_steps=1"]
    said = keel(*train, env=os.environ | {variable: "2"}, status=2).stderr
    assert f"{variable} says that 2 ranks were started, but MPI sees 1" in said
    assert not Path("runs").exists()
    keel(*train, env=os.environ | {variable: "1"})


def test_each_environments_recurrent_states_resume_on_any_rank():
    train = ["train", "trpo", "Hopper-v5", *SMALL, "policy.recurrent=4", "total_steps=512"]
    run(*mpirun(2), KEEL, *train, "--out", "two")
    before = arrays(checkpoints("two")[-1])
    states = [
        before[f"{it}/env{i}/memory"] for it in ("sampler", "value_function") for i in range(4)
    ]
    assert len(set(states)) > 4
    keel("resume", "two", "total_steps=768")
    assert arrays(checkpoints("two")[-1]).keys() == before.keys()
