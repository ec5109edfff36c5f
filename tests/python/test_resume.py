"""Runs that are stopped, killed, damaged and extended."""

import os
import random
import re
import shutil
import signal
import time
from pathlib import Path

import mujoco
import pytest
from safetensors import safe_open
from support import (
    FIXED,
    KEEL,
    ODD_TASK,
    ROOT,
    SMALL,
    TEST_LAUNCHER,
    arrays,
    assert_same_run,
    checkpoints,
    contents,
    evaluate,
    keel,
    rows,
    run,
    start,
    wait_for,
)

TRAIN = ["train", "trpo", "Hopper-v5", *SMALL, "checkpoint.every=2", *FIXED]


def steps(epochs):
    return f"total_steps={256 * epochs}"


def lines_written(folder):
    file = Path(folder) / "progress.csv"
    return file.read_bytes().count(b"\n") if file.exists() else 0


def test_extending_on_other_threads_is_exact():
    keel(*TRAIN, steps(10), "threads=2", "--out", "whole")
    keel(*TRAIN, steps(5), "threads=1", "--out", "parts")
    assert "is finished" in keel("resume", "parts").stderr
    keel("resume", "parts", steps(10), "threads=3")
    assert_same_run("parts", "whole")
    assert [file.stem[-2:] for file in checkpoints("whole")] == ["06", "08", "10"]


def test_the_summary_after_a_resume_agrees_with_itself():
    keel(*TRAIN, steps(4), "--out", "run")
    log = Path("run/progress.csv")
    log.write_text(log.read_text().replace(rows("run")[-1]["seconds"], "64"))
    seconds, rate = re.search(
        r"and (.+) s \((.+) steps/s", keel("resume", "run", steps(5)).stderr
    ).groups()
    assert float(seconds) >= 64
    assert int(rate) == pytest.approx(1280 / float(seconds), abs=0.6)
    log.unlink()
    assert "1,536 steps in 6 epochs, 256 of the steps in" in keel("resume", "run", steps(6)).stderr


def test_a_new_process_acts_the_same_on_observations_near_1000():
    train = [TEST_LAUNCHER, "train", "trpo", ODD_TASK, *SMALL, *FIXED]
    run(*train, steps(6), "evaluation.every=0", "--out", "whole")
    run(*train, steps(3), "--out", "parts")
    assert evaluate("parts", program=TEST_LAUNCHER) == evaluate("parts", program=TEST_LAUNCHER)
    run(TEST_LAUNCHER, "resume", "parts", steps(6))
    whole, parts = (arrays(checkpoints(name)[-1]) for name in ("whole", "parts"))
    assert [name for name in whole if whole[name] != parts[name]] == ["best_return"]


@pytest.mark.parametrize("width", [0, 4])
def test_random_kills_change_nothing(width):
    """KEEL_KILLS=50 is the long version."""
    kills = int(os.environ.get("KEEL_KILLS", "6"))
    train = [*TRAIN, f"policy.recurrent={width}"]
    moments = random.Random(1)
    process = start(KEEL, *train, "total_steps=1e9", "--out", "killed")
    for kill in range(kills):
        assert any("Hopper" in line for line in process.stderr)
        time.sleep(moments.uniform(0, 0.3))
        assert process.poll() is None
        process.kill()
        process.communicate()
        if kill + 1 < kills:
            process = start(KEEL, "resume", "killed")
    total = steps(lines_written("killed") + 3)
    keel("resume", "killed", total)
    keel(*train, total, "--out", "whole")
    assert_same_run("killed", "whole")
    best = "checkpoints/best.safetensors"
    assert arrays(f"killed/{best}") == arrays(f"whole/{best}")


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU, signal.SIGUSR2]
)
def test_a_signal_saves_and_a_second_writer_is_refused(number):
    process = start(KEEL, *TRAIN, "checkpoint.every=0", "total_steps=1e9", "--out", "my run")
    try:
        wait_for(lambda: lines_written("my run") > 2)
        assert "another process is writing" in keel("resume", "my run", status=2).stderr
    finally:
        process.send_signal(number)
    assert "keel resume 'my run'" in process.communicate()[1]
    assert process.returncode == 130
    assert int(checkpoints("my run")[-1].stem[6:]) == len(rows("my run"))


@pytest.mark.parametrize("removed", [False, True])
def test_a_process_writes_only_to_the_folder_that_it_locked(removed):
    first = start(KEEL, *TRAIN, "total_steps=1e9", "--out", "run")
    try:
        wait_for(lambda: checkpoints("run"))
        first.send_signal(signal.SIGSTOP)
        wait_for(lambda: ") T " in Path(f"/proc/{first.pid}/stat").read_text())
        Path("run").rename("moved")
        if removed:
            shutil.rmtree("moved")
        keel(*TRAIN, "seed=2", steps(2), "--out", "run")
        second = contents("run")
        first.send_signal(signal.SIGCONT)
        if not removed:
            later = lines_written("moved") + 5
            wait_for(lambda: lines_written("moved") > later)
            first.terminate()
        said = first.communicate(timeout=120)[1]
    finally:
        first.kill()
    assert contents("run") == second
    assert first.returncode == (1 if removed else 130)
    if not removed:
        assert "resume moved" in said
        assert int(checkpoints("moved")[-1].stem[6:]) == len(rows("moved"))


def test_a_closed_pipe_saves_and_stops():
    process = start(KEEL, *TRAIN, "checkpoint.every=0", "total_steps=1e9", "--out", "run")
    assert any(line.startswith("trpo on Hopper") for line in process.stderr)
    process.stderr.close()
    assert process.wait(timeout=120) == 130
    assert int(checkpoints("run")[-1].stem[6:]) == len(rows("run"))


def test_a_run_under_nohup_outlives_its_terminal():
    process = start("nohup", KEEL, *TRAIN, "total_steps=1e9", "--out", "run")
    try:
        wait_for(lambda: lines_written("run") > 2)
        process.send_signal(signal.SIGHUP)
        later = lines_written("run") + 5
        wait_for(lambda: lines_written("run") > later)
    finally:
        process.terminate()
        process.communicate()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-9], lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:]]
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(damage):
    keel(*TRAIN, steps(6), "--out", "whole")
    shutil.copytree("whole", "damaged")
    newest = checkpoints("damaged")[-1]
    newest.write_bytes(damage(newest.read_bytes()))
    assert "checksum" in keel("eval", newest, status=2).stderr
    assert "checksum does not match; using the one before" in keel("resume", "damaged").stderr
    assert_same_run("damaged", "whole")

    for file in checkpoints("damaged"):
        file.write_bytes(damage(file.read_bytes()))
    assert "using the best" in keel("eval", "damaged").stderr
    best = Path("damaged/checkpoints/best.safetensors")
    best.write_bytes(damage(best.read_bytes()))
    assert "no earlier checkpoint" in keel("resume", "damaged", status=2).stderr
    assert len(rows("damaged")) == 6


def test_a_run_without_its_config_opens_from_its_checkpoint():
    keel(*TRAIN, steps(6), "--out", "whole")
    keel(*TRAIN, steps(4), "--out", "bare")
    score = evaluate("bare")
    Path("bare/config.yaml").unlink()
    assert evaluate("bare") == score
    keel("plot", "bare", "--out", "plot.svg")
    assert "already holds a run" in keel(*TRAIN, "--out", "bare", status=2).stderr
    keel("resume", "bare", steps(6))
    assert_same_run("bare", "whole")
    assert Path("bare/config.yaml").read_text() == Path("whole/config.yaml").read_text()


def test_removed_checkpoints_cost_no_results():
    keel(*TRAIN, steps(7), "--out", "whole")
    shutil.copytree("whole", "pruned")
    checkpoints("pruned")[0].replace("pruned/checkpoints/best.safetensors")
    for file in checkpoints("pruned"):
        file.unlink()
    assert "from epoch 4" in keel("resume", "pruned").stderr
    assert_same_run("pruned", "whole")
    shutil.rmtree("pruned/checkpoints")
    assert "7 epochs of results but no checkpoint" in keel("resume", "pruned", status=2).stderr
    assert len(rows("pruned")) == 7


def test_an_edited_log_loses_no_row_and_stops_no_resume():
    keel(*TRAIN, steps(8), "--out", "whole")
    keel(*TRAIN, steps(6), "--out", "sorted")
    shutil.copytree("sorted", "wide")
    header, *lines = Path("sorted/progress.csv").read_text().splitlines()
    Path("sorted/progress.csv").write_text("\r".join([header, *reversed(lines)]).replace(",", ";"))
    assert "kept as" not in keel("resume", "sorted", steps(8)).stderr
    assert_same_run("sorted", "whole")

    utf16 = Path("wide/progress.csv").read_text().encode("utf-16")
    Path("wide/progress.csv").write_bytes(utf16)
    assert "save it as UTF-8" in keel("plot", "wide", "--out", "plot.svg", status=2).stderr
    assert "kept as wide/progress-unreadable-1.csv" in keel("resume", "wide", steps(8)).stderr
    assert Path("wide/progress-unreadable-1.csv").read_bytes() == utf16
    assert [row["epoch"] for row in rows("wide")] == ["7", "8"]


def test_changes_that_cannot_apply_are_refused(hopper):
    shutil.copytree(hopper, "run")
    Path("run/.lock").unlink()
    before = contents("run")
    for change in ("device=gpu", "seed=2", "policy.hidden=[8]", "algo.max_kl=0.5", "total_steps=5"):
        assert change.split("=")[0] in keel("resume", "run", change, status=2).stderr
    config = Path("run/config.yaml")
    assert contents("run") == before
    config.write_text(config.read_text().replace("seed: 1", "seed: 7"))
    assert "seed is 7, but the run has 1" in keel("resume", "run", status=2).stderr


def test_the_best_policy_is_kept_and_safetensors_opens_it(hopper):
    scores = {
        int(row["epoch"]): float(row["eval_return"]) for row in rows(hopper) if row["eval_return"]
    }
    with safe_open(hopper / "checkpoints/best.safetensors", "np") as file:
        assert file.get_tensor("epoch") == max(scores, key=scores.get)
        assert file.get_tensor("policy/layer0/weight").shape[0] == 11
        assert file.metadata()["keel_format"] == "3"
        assert file.metadata()["mujoco"] == mujoco.mj_versionString()
        assert "device" not in file.metadata()["config"]


def test_schedules_follow_a_run_that_is_extended_and_the_noise_does_not_jump():
    ends = (
        "algo={max_kl: 0.03, decay_floor: 0.03}",
        "policy={initial_log_std: 0, final_log_std: -1.3}",
    )
    keel("train", "trpo", "Hopper-v5", *SMALL, *ends, steps(4), "--out", "run")
    keel("resume", "run", steps(40))
    kl, entropy = ([float(row[name]) for row in rows("run")] for name in ("kl", "entropy"))
    assert kl[3] < 0.03 * 0.3 < min(kl[4:8])
    assert max(kl[-3:]) < 0.03 * 0.11
    assert entropy[5] == pytest.approx(entropy[4], abs=1e-3)
    keel("resume", "run", steps(41), "algo.decay_steps=0")
    assert float(rows("run")[-1]["kl"]) > 0.01


def test_a_resume_that_adds_a_key_is_refused():
    arm = [ROOT / "examples/robots/arm.yaml", "algo.name=cpo", "algo.limits.fast=9"]
    keel("train", *arm, *SMALL, steps(1), "--out", "run")
    said = keel("resume", "run", "algo.limits.effort=1", steps(2), status=2).stderr
    assert "algo.limits.effort is 1, but the run has none" in said


def test_a_users_files_in_the_folder_are_left_alone():
    keel(*TRAIN, steps(2), "checkpoint.keep=1", "--out", "run")
    kept = checkpoints("run")[-1].read_bytes()
    names = ["progress.csv.backup", "config.yaml.partial", "checkpoints/epoch-2.safetensors"]
    for name in names:
        Path("run", name).write_bytes(kept)
    keel("resume", "run", steps(6))
    assert [Path("run", name).read_bytes() for name in names] == [kept] * 3


def test_the_last_policy_can_be_the_best():
    keel(*TRAIN, steps(2), "evaluation.every=10", "--out", "run")
    assert arrays("run/checkpoints/best.safetensors") == arrays(checkpoints("run")[-1])


def test_a_damaged_config_is_named_as_such():
    keel(*TRAIN, steps(2), "--out", "run")
    assert "damaged" not in keel("resume", "run", "algo.max_kl=-1", status=2).stderr
    Path("run/config.yaml").write_text("seed: [1")
    assert "If that file is damaged, remove it" in keel("resume", "run", status=2).stderr
