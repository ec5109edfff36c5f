"""Checks a stored run against what the release that stored it gave."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import yaml
from support import ROOT, evaluate, mpirun, rows, run

FIXTURES = ROOT / "tests/fixtures"
RUNS = {
    name: record
    for file in sorted(FIXTURES.glob("format-*.yaml"))
    for name, record in yaml.safe_load(file.read_text()).items()
}


def copy_run(name):
    shutil.copytree(FIXTURES / name, "run")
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


def assert_as_recorded(name, program):
    record = copy_run(name)
    score = evaluate("run", program=program)["return_mean"]
    assert score == pytest.approx(record["return_mean"], rel=1e-3)
    if "actions" in record:  # A custom policy has no export, and a recurrent one other inputs.
        assert_exports_as_recorded(program, record)
    assert_resumes(*(mpirun(2) if name.endswith("mpi") else []), program, "resume", "run")
