"""The Python package under mpirun. It uses the build's package, since a wheel may lack MPI."""

import os
import subprocess
import sys

import pytest
from support import BUILD, checkpoints, mpirun, needs_mpi

pytestmark = [needs_mpi, pytest.mark.skipif(not (BUILD / "python").exists(), reason="no package")]

SCRIPT = """
import ctypes, os, sys, gymnasium, keel
case, second = sys.argv[1], os.environ["OMPI_COMM_WORLD_RANK"] == "1"
if case == "started":  # As mpi4py does
    mpi = ctypes.CDLL("libmpi.so", ctypes.RTLD_GLOBAL)
    mpi.MPI_Init_thread(None, None, 3, ctypes.byref(ctypes.c_int()))
broken = False
def make():
    env = gymnasium.make("CartPole-v1")
    return gymnasium.wrappers.TransformReward(env, lambda r: r / (not broken))
options = {"sampler": {"envs": 2, "batch_steps": 128}, "total_steps": 512}
for metrics in keel.Trainer("trpo", make, options, out="run"):
    broken = second and case == "task" and metrics["epoch"] == 2
    if second and case == "loop" and metrics["epoch"] == 2:
        raise ZeroDivisionError
if case == "started":
    mpi.MPI_Finalize()
"""


def run_script(case):
    command = [*map(str, mpirun(2)), sys.executable, "-c", SCRIPT, case]
    variables = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)


def test_mpi_that_has_been_started_is_used_and_left_running():
    result = run_script("started")
    assert result.returncode == 0, result.stderr
    assert "2 ranks" in result.stderr


@pytest.mark.parametrize("case", ["task", "loop"])
def test_all_ranks_stop_when_one_raises(case):
    result = run_script(case)
    assert result.returncode != 0
    assert len(checkpoints("run")) == (case == "loop")
    assert ("ZeroDivisionError" if case == "task" else "Error") in result.stderr
