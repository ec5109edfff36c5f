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


OWN_ALGORITHM = """
import gymnasium, keel, numpy as np, torch
class Noise(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (9, 9), np.uint8)
    action_space = gymnasium.spaces.Discrete(3)
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(256, size=(9, 9), dtype=np.uint8), {"action_mask": [1, 0, 1]}
    def step(self, action):
        return self.reset()[0], float(action), True, False, {}
class Ascent(keel.Algorithm):
    def update(self, batch):
        advantages, _ = self.estimate_advantages(batch)
        objective = (self.distribution(batch).log_prob(batch.actions) * advantages).mean()
        (gradient,) = torch.autograd.grad(objective, self.parameters)
        self.parameters = self.parameters + 0.1 * gradient
trainer = keel.Trainer(Ascent, Noise, {"sampler.batch_steps": 256, "total_steps": 1024})
list(trainer)
seen = trainer.policy.distribution(np.zeros((9, 9)), [1, 1, 1]).probs
print(f"{seen[2].item()} {trainer.policy.value(np.zeros((9, 9))).item()}\\n", end="")
"""


OWN_SIMULATOR = """
import keel, torch
class Upward:
    num_envs, num_actions, max_episode_length = 8, 1, 1
    def get_observations(self):
        return torch.rand(8, 2)
    def step(self, actions):
        return self.get_observations(), actions[:, 0], torch.ones(8), {}
trainer = keel.Trainer("trpo", Upward(), {"sampler.batch_steps": 256, "total_steps": 1024})
list(trainer)
print(f"{trainer.policy([0.5, 0.5]).item()}\\n", end="")
"""


def run_script(case, script=SCRIPT):
    command = [*map(str, mpirun(2)), sys.executable, "-c", script, case]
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


def test_ranks_of_a_python_algorithm_with_images_and_masks_keep_the_same_weights():
    result = run_script("", OWN_ALGORITHM)
    assert result.returncode == 0, result.stderr
    first, second = result.stdout.splitlines()
    assert first == second
    assert float(first.split()[0]) > 0.4


def test_ranks_with_a_tensor_simulator_each_keep_the_same_weights():
    result = run_script("", OWN_SIMULATOR)
    assert result.returncode == 0, result.stderr
    first, second = result.stdout.splitlines()
    assert first == second
    assert float(first) > 0.1
