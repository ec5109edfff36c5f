"""What users wrote and stored with Keel 0.1 keeps working. tests/release-0.1 is the record."""

import json
import re
import shutil
import signal
from pathlib import Path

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
RUNS = yaml.safe_load((RELEASE / "runs.yaml").read_text())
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
    run("sha256sum", "--check", "--quiet", RELEASE / "SHA256SUMS", cwd=ROOT / "tests")


@pytest.mark.parametrize("name", WHOLE_RUNS)
def test_a_stored_run_evaluates_exports_and_resumes(installed, name):
    record = copy_run(name)
    program = installed / "bin" / record["program"]
    score = evaluate("run", program=program)["return_mean"]
    assert score == pytest.approx(record["return_mean"], rel=1e-3)
    if "actions" in record:  # A custom policy has no export.
        assert_exports_as_recorded(program, record)
    assert_resumes(*(mpirun(2) if name.endswith("mpi") else []), program, "resume", "run")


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
