"""Installs with pip into fresh environments. It downloads torch, and takes half an hour."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
pytestmark = pytest.mark.skipif("KEEL_SLOW" not in os.environ, reason="set KEEL_SLOW=1")


def run(*words):
    """With only the system's compiler."""
    own = ("CMAKE", "CC", "CXX", "PYTHON")
    variables = {key: value for key, value in os.environ.items() if not key.startswith(own)}
    subprocess.run(words, check=True, env=variables | {"PATH": "/usr/bin:/bin"})


@pytest.mark.parametrize("source", ["folder", "git", "wheel"])
def test_pip_installs_a_package_that_trains(source):
    run(sys.executable, "-m", "venv", "venv")
    run("git", "clone", ROOT, "checkout")
    if source == "wheel":
        run("venv/bin/pip", "wheel", "--no-deps", "./checkout")
    wanted = {"folder": ["./checkout"], "git": [f"git+file://{Path.cwd()}/checkout"]}
    run("venv/bin/pip", "install", *wanted.get(source, Path().glob("*.whl")))
    run("rm", "-rf", "checkout")
    run("venv/bin/keel", "train", "trpo", "gym:CartPole-v1", "total_steps=9000", "--out", "run")
    run("venv/bin/python", "-c", "import keel; assert keel.load('run')([0, 0, 0.1, 0.5]) == 1")
