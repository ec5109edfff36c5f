"""Loads torch and MuJoCo, and refuses versions that would crash the extension module."""

import mujoco
import torch

from keel import _built_with

for name, found, needed, digits in [
    ("torch", str(torch.__version__), _built_with.TORCH, 2),
    ("mujoco", mujoco.mj_versionString(), _built_with.MUJOCO, 3),
]:
    wanted = needed.split(".")[:digits]
    if found.split(".")[:digits] != wanted:
        raise ImportError(
            f"this keel-rl was built against {name} {needed}, but {name} {found} is installed. "
            f"Install '{name}=={'.'.join(wanted)}.*', or build keel-rl again from its source, "
            "with pip install --force-reinstall --no-deps --no-cache-dir"
        )
