"""A stored run makes no Python run until the user says so."""

import re
from pathlib import Path

import keel
import pytest
from toys import SMALL, Recorder, command, python

MADE = Path("arguments")


def test_a_module_in_a_gymnasium_id_needs_trust():
    keel.train("trpo", "gym:toys:Recorder-v0", SMALL, out="run", quiet=True)
    assert "would import and call gym:toys:" in command("eval", "run", status=2).stderr


def test_a_stored_runs_python_needs_trust():
    task = "python:toys:Recorder"
    keel.train("trpo", task, SMALL, out="run", quiet=True)
    MADE.unlink()
    keel.load("run")([0])
    command("export", "run", "--onnx", "policy.onnx")
    for words in [
        ["eval", "run"],
        ["resume", "run", "total_steps=1280"],
        ["sweep", "run/config.yaml", "--seeds", "1", "--out", "sweep"],
        ["train", "run/config.yaml"],
        ["check", "run/config.yaml"],
    ]:
        assert re.search(f"would import and call {task}.*--trust", command(*words, status=2).stderr)
    assert "--trust" in python("-m", "keel", "memcheck", "run", status=2).stderr
    with pytest.raises(keel.InputError, match="trust=True"):
        keel.train("trpo", "run/config.yaml")
    Path("elsewhere").mkdir()
    Path("blob").write_text(Path("run/config.yaml").read_text())
    Path("elsewhere/config.yaml").symlink_to("../blob")
    assert "--trust" in command("train", "elsewhere/config.yaml", status=2).stderr
    assert not MADE.exists()
    command("resume", "run", "total_steps=1280", "--trust")
    assert MADE.exists()


def test_the_other_commands_work_under_trust():
    keel.train("trpo", Recorder, SMALL, out="run", quiet=True)
    assert "return 5.0" in command("eval", "run", "--trust").stdout
    assert (
        "No leaks"
        in python(
            "-m", "keel", "memcheck", "run", "--trust", "sampler.batch_steps=16", "--warm-up", 20
        ).stdout
    )
    sweep = ["sweep", "run/config.yaml", "--seeds", "1", "--out", "sweep", "--trust"]
    assert command(*sweep).stdout == command(*sweep).stdout


def test_a_config_that_was_tampered_with_calls_nothing():
    keel.train("trpo", "gym:CartPole-v1", SMALL, out="sweep/seed-1", quiet=True)
    config = Path("sweep/seed-1/config.yaml")
    original = config.read_text()
    renamed = original.replace("gym:CartPole-v1", "python:toys:Recorder")
    for text in (renamed, re.sub(r"  max_episode_steps: .*\n", "", renamed)):
        config.write_text(text)
        command("resume", config.parent, status=2)
        command("sweep", "trpo", "gym:CartPole-v1", "--seeds", "1", "--out", "sweep", status=2)
        with pytest.raises(keel.InputError):
            keel.train("trpo", "gym:CartPole-v1", SMALL, out=config.parent, resume=True)
    assert not MADE.exists()
    config.write_text(original.replace("kwargs: {}", "kwargs: {render_mode: human}"))
    assert "with {render_mode: human}" in command("check", config, status=2).stderr
