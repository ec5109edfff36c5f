"""Python's runs that releases stored keep opening."""

import csv
import json
import shutil
from pathlib import Path

import gymnasium
import keel
import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from stored_programs import arguments
from toys import command

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
RUNS = yaml.safe_load("".join((FIXTURES / f"format-{n}.yaml").read_text() for n in (2, 3)))


def copy_run(name):
    shutil.copytree(FIXTURES / name, "run")
    return RUNS[name]


def assert_learned_as_recorded(record):
    with Path("run/progress.csv").open() as file:
        *_, last = csv.DictReader(file)
    for metric, value in record["two_epochs_later"].items():
        assert float(last[metric]) == pytest.approx(value, rel=0.02), metric


def test_a_gymnasium_run_scores_acts_exports_and_resumes():
    record = copy_run("format-2-gymnasium")
    score = json.loads(command("eval", "run", "--json").stdout)["return_mean"]
    assert score == pytest.approx(record["return_mean"], rel=1e-4)
    observations = np.array(record["observations"], np.float32)
    np.testing.assert_allclose(keel.load("run")(observations), record["actions"], atol=1e-5)
    command("export", "run", "--onnx", "policy.onnx")
    session = onnxruntime.InferenceSession("policy.onnx")
    (exported,) = session.run(None, {"observation": observations})
    np.testing.assert_allclose(exported, record["actions"], atol=1e-5)
    command("resume", "run", "total_steps=1536")
    assert_learned_as_recorded(record)


def test_a_users_modules_keep_the_normalised_inputs_that_they_learned_on():
    def network():
        return torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.ELU(), torch.nn.Linear(8, 1))

    record = copy_run("format-2-module")
    actions = keel.load("run", policy=network())(np.array(record["observations"]))
    np.testing.assert_allclose(actions, record["actions"], atol=1e-5)

    def resumed(options):
        modules = {"policy": network(), "value_function": network()}
        trainer = keel.Trainer(
            "trpo",
            lambda: gymnasium.make("Pendulum-v1"),
            options,
            out="run",
            resume=True,
            **modules,
        )
        list(trainer)
        return trainer

    assert resumed({}).evaluate()["return_mean"] == pytest.approx(record["return_mean"], rel=1e-4)
    resumed({"total_steps": 1536})
    assert_learned_as_recorded(record)


@pytest.mark.parametrize("name", ["module", "algorithm", "images", "masks"])
def test_a_format_3_program_scores_and_learns_as_it_did(name):
    record = copy_run(f"format-3-python-{name}")
    words, modules = arguments(name)
    trainer = keel.Trainer(*words, {"total_steps": 1536}, out="run", resume=True, **modules)
    assert trainer.evaluate(20)["return_mean"] == pytest.approx(record["return_mean"], rel=1e-4)
    list(trainer)
    assert_learned_as_recorded(record)
