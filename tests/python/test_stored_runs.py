"""What users wrote and stored with Keel 0.1 keeps working. tests/release-0.1 is the record."""

import json
import re
import shutil
import signal
from pathlib import Path

import mujoco
import numpy as np
import onnxruntime
import pytest
import yaml
from support import (
    BUILD,
    KEEL,
    ROOT,
    SMALL,
    TEST_LAUNCHER,
    evaluate,
    keel,
    mpirun,
    rows,
    run,
    start,
    wait_for,
)

RELEASE = ROOT / "tests/release-0.1"
INTERFACE = yaml.safe_load((RELEASE / "interface.yaml").read_text())
RUNS = yaml.safe_load((ROOT / "tests/fixtures/format-1.yaml").read_text())
# These two cannot load their own copy of the model.
WHOLE_RUNS = [name for name in RUNS if not name.endswith(("misplaced-mesh", "composite"))]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A prefix, with the frozen programs built against it in its bin/."""
    prefix = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={prefix}/bin"]
    run("cmake", "-S", RELEASE, "-B", prefix / "build", *options)
    run("cmake", "--build", prefix / "build")
    return prefix


def copy_run(name):
    shutil.copytree(ROOT / "tests/fixtures" / name, "run")
    return RUNS[name]


def assert_exports_as_recorded(program, record, *overrides):
    run(program, "export", "run", "--onnx", "policy.onnx", "--header", "policy.h", *overrides)
    inputs = {"observation": np.array(record["observations"], np.float32)}
    (actions,) = onnxruntime.InferenceSession("policy.onnx").run(None, inputs)
    np.testing.assert_allclose(actions, record["actions"], rtol=0, atol=1e-5)
    assert "policy_act" in Path("policy.h").read_text()


def assert_resumes(*command):
    before = rows("run")
    result = run(*command, f"total_steps={int(before[-1]['steps']) + 1}")
    after = rows("run")
    assert len(after) == len(before) + 1
    assert all(old.items() <= new.items() for old, new in zip(before, after, strict=False))
    assert after[-1]["refused"] == "0"
    return result


def test_the_record_is_unedited():
    run("sha256sum", "--check", "--quiet", "fixtures/SHA256SUMS", cwd=ROOT / "tests")


@pytest.mark.parametrize("name", WHOLE_RUNS)
def test_a_stored_run_evaluates_exports_and_resumes(installed, name):
    record = copy_run(name)
    program = installed / "bin" / record["program"]
    score = evaluate("run", program=program)["return_mean"]
    assert score == pytest.approx(record["return_mean"], rel=1e-3)
    if "actions" in record:  # A custom policy has no export.
        assert_exports_as_recorded(program, record)
    assert_resumes(*(mpirun(2) if name.endswith("mpi") else []), program, "resume", "run")


def test_a_format_1_normaliser_keeps_its_rule_and_another_mujoco_is_named():
    copy_run("format-1-robot")
    said = assert_resumes(KEEL, "resume", "run").stderr
    assert ("not bit for bit" in said) == (mujoco.mj_versionString() != "3.12.0")
    assert "bit for bit" not in assert_resumes(KEEL, "resume", "run").stderr
    keel("export", "run", "--header", "policy.h")
    scales = re.search(r"policy_scale\[\d+\] = {(.*?),\s*}", Path("policy.h").read_text(), re.S)[1]
    assert max(map(float, scales.split(","))) == pytest.approx(1e4)  # The pallet never moves.


def test_a_run_with_a_broken_copy_of_its_model_resumes_from_the_original():
    record = copy_run("format-1-misplaced-mesh")
    shutil.copytree(ROOT / "tests/fixtures/hand", "hand")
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


def test_the_public_names_compile_and_work(installed):
    assert "[  PASSED  ] 11 tests" in run(installed / "bin/public_names").stdout
    for header in INTERFACE["headers"]:
        assert f"#include <{header}>" in (RELEASE / "public_names.cc").read_text()


@pytest.mark.parametrize(("command", "flags"), INTERFACE["commands"].items())
def test_every_command_keeps_its_flags(command, flags):
    assert set(flags) <= set(re.findall(r"--[a-z-]+", keel(command, "--help").stdout))


def test_the_version_flag_stays():
    assert re.fullmatch(r"\d+\.\d+\.\d+\n", keel("--version").stdout)


def test_every_option_keeps_its_key_and_default():
    now = {
        section.split("\n")[0].strip("`"): dict(re.findall(r"\n\| `(.+?)` \| (.+?) \|", section))
        for section in keel("list", "--options").stdout.split("\n## ")[1:]
    }
    for part, defaults in INTERFACE["options"].items():
        assert defaults.items() <= now[part].items(), part


@pytest.mark.parametrize(("algorithm", "columns"), INTERFACE["columns"].items())
def test_every_column_stays(algorithm, columns):
    keel("train", algorithm, "CartPole-v1", "total_steps=1", "--out", "run")
    assert set(columns) <= set(rows("run")[0])


def test_every_json_key_stays():
    assert set(INTERFACE["eval_json"]) <= set(evaluate(ROOT / "tests/fixtures/format-1"))
    report = json.loads(keel("memcheck", "trpo", "CartPole-v1", *SMALL, "--json").stdout)
    assert set(INTERFACE["memcheck_json"]["report"]) <= set(report)
    assert set(INTERFACE["memcheck_json"]["part"]) <= set(report["parts"][0])
    assert set(INTERFACE["memcheck_json"]["parts"]) <= {part["name"] for part in report["parts"]}


def test_every_exit_status_stays():
    statuses = INTERFACE["statuses"]
    train = [TEST_LAUNCHER, "train", "instrumented", "CartPole-v1", *SMALL, "total_steps=1024"]
    run(*train, status=statuses["done"])
    run(*train, "algo.fault=throw", status=statuses["failed"])
    run(*train, "algo.fault=other", status=statuses["bad_input"])
    run(*train, "algo.fault=leak", status=statuses["memory_grew"])
    process = start(KEEL, "train", "trpo", "CartPole-v1", "total_steps=1e9", "--out", "run")
    wait_for(Path("run/progress.csv").exists)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == statuses["interrupted"]
