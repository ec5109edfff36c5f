"""Files and streams that commands write to."""

import shutil
from pathlib import Path

import pytest
from support import KEEL, ROOT, SMALL, contents, evaluate, keel, rows, run


@pytest.fixture
def robot():
    return shutil.copytree(ROOT / "tests/fixtures/format-1-robot", "run")


@pytest.mark.parametrize(
    "name", ["config.yaml", "progress.csv", "model/mjcf/crane.xml", "checkpoints/best.safetensors"]
)
def test_no_output_replaces_a_file_of_a_run(robot, name):
    before = contents(robot)
    Path("link.svg").symlink_to(f"run/{name}")
    for target in (f"run/{name}", f"run/model/../{name}", "link.svg"):
        for command in (["export", "--header"], ["export", "--onnx"], ["eval", "--video"]):
            assert "choose another" in keel(*command, target, robot, status=2).stderr
    keel("plot", robot, "--out", "link.svg", status=2)
    assert contents(robot) == before


def test_one_file_under_two_names_is_refused(robot):
    assert "twice" in keel("export", robot, "--onnx", "a", "--header", "./a", status=2).stderr
    assert not Path("a").exists()


def test_a_link_is_written_through(robot):
    Path("old.h").write_text("old")
    for link, target in (("a.h", "old.h"), ("b.h", "run/new.h")):
        Path(link).symlink_to(target)
        keel("export", robot, "--header", link)
        assert Path(link).is_symlink()
        assert "exported by Keel" in Path(target).read_text()
    Path("loop.h").symlink_to("loop.h")
    assert "cannot write loop.h" in keel("export", robot, "--header", "loop.h", status=2).stderr


@pytest.mark.parametrize("redirect", [">/dev/full", ">&-"])
@pytest.mark.parametrize("command", ["eval run --json", "list", "check CartPole-v1", "--help"])
def test_lost_results_are_a_failure(robot, command, redirect):
    result = run("bash", "-c", f'"$0" {command} {redirect}', KEEL, status=1)
    assert "cannot write to standard output" in result.stderr


def test_closed_descriptors_harm_no_file():
    train = [KEEL, "train", "trpo", "Hopper-v5", *SMALL, "total_steps=768", "--out", "run"]
    run("bash", "-c", '"$@" <&- >&- 2>&-', "bash", *train)
    assert [row["epoch"] for row in rows("run")] == ["1", "2", "3"]
    assert not any(b"Trained" in data for data in contents("run").values() if data)
    assert evaluate("run")["episodes"] == 20


def test_an_export_to_standard_output_keeps_what_its_file_holds(hopper):
    Path("log").write_text("precious\n")
    run("sh", "-c", '"$0" export "$1" --header /dev/stdout >> log', KEEL, hopper)
    assert Path("log").read_text().startswith("precious\n")
    assert "stdout_act" in Path("log").read_text()


def test_a_folder_that_merely_has_a_lock_file_is_not_taken():
    Path("mine").mkdir()
    for name in (".lock", "notes.txt"):
        Path("mine", name).touch()
    said = keel("train", "trpo", "CartPole-v1", "--out", "mine", status=2).stderr
    assert "not an empty folder" in said
