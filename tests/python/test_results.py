"""TensorBoard events, sweeps, plots and videos."""

import os
import re
import shutil
import signal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import (
    FIXED,
    KEEL,
    ODD_TASK,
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
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def test_tensorboard_shows_each_epoch_once_after_a_resume():
    keel(
        "train",
        "trpo",
        "Hopper-v5",
        *SMALL,
        "total_steps=1536",
        "checkpoint.every=3",
        "--out",
        "run",
    )
    checkpoints("run")[-1].unlink()
    keel("resume", "run")
    events = EventAccumulator("run").Reload()
    assert set(events.Tags()["scalars"]) == set(rows("run")[0])
    for name in ("return_mean", "kl", "cg_residual", "memory_allocated"):
        assert [event.step for event in events.Scalars(name)] == list(range(256, 1537, 256))
        expected = [float(row[name]) for row in rows("run")]
        assert [event.value for event in events.Scalars(name)] == pytest.approx(expected)


def test_a_sweep_picks_up_where_it_stopped():
    settings = ["trpo", "Hopper-v5", *SMALL, "checkpoint.every=2", *FIXED]
    sweep = ["sweep", *settings, "--seeds", "1,2,3,4", "--out", "sweep"]
    process = start(KEEL, *sweep, "total_steps=1e9")
    wait_for(lambda: checkpoints("sweep/seed-1"))
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130

    furthest = max(len(rows(path.parent)) for path in Path().glob("sweep/*/progress.csv"))
    total = f"total_steps={256 * (furthest + 2)}"
    output = keel(*sweep, total).stdout
    keel("train", *settings, total, "--out", "alone")
    assert_same_run("sweep/seed-1", "alone")
    scores = sorted(evaluate(f"sweep/seed-{seed}")["return_mean"] for seed in (1, 2, 3, 4))
    assert f"\nmean: {np.mean(scores):.2f} (95% bootstrap interval" in output
    assert f"interquartile mean: {np.mean(scores[1:3]):.2f} (95%" in output
    assert (
        "algo.max_kl is 0.5, but sweep/seed-"
        in keel(*sweep, total, "algo.max_kl=0.5", status=2).stderr
    )

    keel("plot", "sweep", "--out", "plot.svg")
    texts = [element.text for element in ElementTree.parse("plot.svg").iter()]
    assert {"trpo (4 seeds)", "Hopper-v5", "Tensor memory", "Heap"} <= set(texts)


def test_a_sweep_folder_that_would_mix_settings_is_refused():
    sweep = ["sweep", "trpo", "CartPole-v1", "total_steps=1", "--out", "sweep", "--seeds"]
    keel(*sweep, "1")
    keel(*sweep, "2")
    said = keel(*sweep, "3", "algo.max_kl=0.5", status=2).stderr
    assert "algo.max_kl is 0.5, but sweep/seed-" in said


def test_a_short_sweep_can_be_extended_into_a_long_one():
    sweep = ["sweep", "trpo", "Hopper-v5", "--seeds", "1", "--out", "sweep"]
    keel(*sweep, "total_steps=1", "evaluation.every=0")
    keel(*sweep, "total_steps=1e6", "evaluation={every: 1, stop_at_return: 1}")
    assert len(rows("sweep/seed-1")) == 2


def test_the_children_of_a_killed_sweep_save_and_stop():
    settings = [*SMALL, "total_steps=1e9", "checkpoint.every=0", "--seeds", "1,2", "--jobs", "2"]
    process = start(KEEL, "sweep", "trpo", "Hopper-v5", *settings, "--out", "sweep")
    wait_for(lambda: len(list(Path().glob("sweep/*/checkpoints/best.safetensors"))) == 2)
    process.kill()
    process.communicate()
    for seed in ("sweep/seed-1", "sweep/seed-2"):
        wait_for(lambda seed=seed: "Saved epoch" in Path(f"{seed}.log").read_text())
        assert int(checkpoints(seed)[-1].stem[6:]) == len(rows(seed))


def test_a_plot_of_nothing_is_refused():
    keel("train", "trpo", "CartPole-v1", "total_steps=1", "evaluation.every=0", "--out", "run")
    Path("plot.svg").write_text("earlier")
    refusal = keel("plot", "run", "--metric", "eval_return", "--out", "plot.svg", status=2)
    assert "no run has a value of eval_return" in refusal.stderr
    assert Path("plot.svg").read_text() == "earlier"


def test_names_stay_text_in_csv_and_svg():
    names = ["<script>alert(1)<", 'a"&]]>\x01']
    for rate, name in enumerate(names, 1):
        settings = [*SMALL, "total_steps=512", f"algo.max_kl=0.0{rate}"]
        run(TEST_LAUNCHER, "train", "instrumented", ODD_TASK, *settings, "--out", name)
    assert rows(names[0])[0]['\'=odd, "name"'] == "1"
    keel("plot", *names, "--out", "plot.svg")
    texts = {element.text for element in ElementTree.parse("plot.svg").iter()}
    assert {ODD_TASK, names[0], 'a"&]]> '} <= texts


def test_a_video_needs_no_display(hopper):
    name = "http:a b;$(touch c).mp4"
    headless = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    keel("eval", hopper, "env.max_episode_steps=30", f"--video={name}", env=headless)
    assert [file.name for file in Path().iterdir()] == [name]
    run("ffmpeg", "-i", f"file:{name}", "-f", "rawvideo", "-pix_fmt", "gray", "frames")
    frames = np.fromfile("frames", np.uint8).reshape(-1, 480, 640).astype(float)
    assert len(frames) == 10
    assert frames[0].std() > 10
    assert np.abs(frames[0] - frames[-1]).mean() > 0.1


def test_a_missing_tool_is_named(hopper):
    video = ["eval", hopper, "--video", "a.mp4"]
    assert "needs ffmpeg" in keel(*video, status=2, env=os.environ | {"PATH": "/none"}).stderr
    no_driver = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": "/none"}
    assert "needs an EGL driver" in keel(*video, status=2, env=no_driver).stderr
    no_screen = os.environ | {"DISPLAY": "", "WAYLAND_DISPLAY": "none"}
    assert "cannot open a window" in keel("watch", hopper, status=2, env=no_screen).stderr


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_watch_plays_the_newest_policy(hopper):
    output = run("xvfb-run", "-a", KEEL, "watch", hopper, "--episodes", "1")
    assert re.search(r"after 30,720 steps: return \d", output.stdout + output.stderr)


def test_every_seed_of_a_sweep_trains_on_the_config_as_it_was_at_launch():
    config = "env: {name: CartPole-v1}\nalgo: {name: trpo, max_kl: 0.03}\ntotal_steps: 20000"
    Path("task.yaml").write_text(config)
    process = start(KEEL, "sweep", "task.yaml", "--seeds", "1,2", "--jobs", 1, "--out", "sweep")
    assert "seed 1 started" in process.stderr.readline()
    Path("task.yaml").write_text(config.replace("0.03", "0.5"))
    process.communicate()
    assert process.returncode == 0
    assert "max_kl: 0.03" in Path("sweep/seed-2/config.yaml").read_text()
