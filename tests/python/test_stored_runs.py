"""Runs that earlier releases stored keep opening. tests/fixtures has them, and what they gave."""

import re
import shutil
from pathlib import Path

import mujoco
import pytest
from stored import (
    FIXTURES,
    RUNS,
    assert_as_recorded,
    assert_exports_as_recorded,
    assert_resumes,
    copy_run,
)
from support import KEEL, evaluate, keel, rows, run

# The first two cannot load their own copy of the model, and the others need their programs.
OTHERS = "misplaced-mesh|composite|custom|gymnasium|module|python"


def test_the_record_is_unedited():
    run("sha256sum", "--check", "--quiet", "fixtures/SHA256SUMS", cwd=FIXTURES.parent)


@pytest.mark.parametrize("name", [name for name in RUNS if not re.search(OTHERS, name)])
def test_a_stored_run_evaluates_exports_and_resumes(name):
    assert_as_recorded(name, KEEL)


@pytest.mark.parametrize(
    "name",
    [f"format-{n}-{kind}" for n in (2, 3) for kind in ("trpo", "ppo", "robot", "cpo", "lagrangian")]
    + ["format-3-recurrent"],
)
def test_a_resumed_run_learns_as_it_would_have(name):
    record = copy_run(name)
    keel("resume", "run", "total_steps=1536")
    for metric, value in record["two_epochs_later"].items():
        assert float(rows("run")[-1][metric]) == pytest.approx(value, rel=0.02), metric


def test_a_format_1_normaliser_keeps_its_rule_and_another_mujoco_is_named():
    copy_run("format-1-robot")
    said = assert_resumes(KEEL, "resume", "run").stderr
    assert ("not bit for bit" in said) == (mujoco.mj_versionString() != "3.12.0")
    assert "bit for bit" not in assert_resumes(KEEL, "resume", "run").stderr
    keel("export", "run", "--header", "policy.h")
    scales = re.search(r"policy_scale\[\d+\] = {(.*?),\s*}", Path("policy.h").read_text(), re.S)[1]
    assert max(map(float, scales.replace("f", "").split(","))) == pytest.approx(
        1e4
    )  # The pallet never moves.


def test_a_run_with_a_broken_copy_of_its_model_resumes_from_the_original():
    record = copy_run("format-1-misplaced-mesh")
    shutil.copytree(FIXTURES / "hand", "hand")
    assert "add env.model=PATH" in keel("resume", "run", status=2).stderr
    original = "env.model=hand/mjcf/finger.xml"
    score = evaluate("run", original)["return_mean"]
    assert score == pytest.approx(record["return_mean"], rel=1e-3)
    assert_exports_as_recorded(KEEL, record, original)
    shutil.copy("run/checkpoints/best.safetensors", "run/checkpoints/old.safetensors")
    assert_resumes(KEEL, "resume", "run", original)
    shutil.rmtree("hand")
    assert_resumes(KEEL, "resume", "run")
    assert evaluate("run/checkpoints/old.safetensors")["episodes"] == 20


@pytest.mark.skipif(mujoco.mj_version() < 4000000, reason="this MuJoCo still has <composite>")
def test_a_model_that_mujoco_has_dropped_is_named_and_can_be_replaced():
    record = copy_run("format-1-composite")
    for command in ("eval", "resume"):
        said = keel(command, "run", status=2).stderr
        assert re.search("Element 'composite', line 6.*env.model=PATH.*or build Keel against", said)
    link = '<body><joint type="ball" damping="0.05"/><geom size="0.01" pos="0.1 0 0"/></body>'
    links = "<body/>" + 3 * link  # The cable's first body has no joint.
    old = Path("run/model/rope.xml").read_text()
    Path("rope.xml").write_text(re.sub("<composite.*</composite>", links, old, flags=re.S))
    assert_exports_as_recorded(KEEL, record, "env.model=rope.xml")
    said = keel("resume", "run", "env.model=rope.xml", status=2).stderr
    checksum = re.search(r"add (env.model_checksum=\d+)", said)[1]
    assert_resumes(KEEL, "resume", "run", "env.model=rope.xml", checksum)
    assert Path("run/model/rope.xml").read_text() == old
    assert_resumes(KEEL, "resume", "run")
