"""Trains an mjlab task with Keel: python mjlab_task.py Mjlab-Cartpole-Swingup"""

import argparse

import keel
import mjlab.tasks  # noqa: F401 (it registers the tasks)
import torch
from mjlab.envs import ManagerBasedRlEnv
from mjlab.rl import RslRlVecEnvWrapper
from mjlab.tasks.registry import load_env_cfg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("task")
parser.add_argument("--algorithm", default="trpo")
parser.add_argument("--envs", type=int, default=256)
parser.add_argument("--seed", type=int, default=1)
given = parser.parse_args()

config = load_env_cfg(given.task)
config.scene.num_envs, config.seed = given.envs, given.seed
device = "cuda:0" if torch.cuda.is_available() else "cpu"
simulator = RslRlVecEnvWrapper(ManagerBasedRlEnv(config, device))

run = keel.train(given.algorithm, simulator, {"seed": given.seed})
keel.load(run).export(run / "policy.onnx")
