"""Loads torch, and refuses a version that would crash the extension module."""

import torch

from keel._built_with import TORCH

wanted = TORCH.split(".")[:2]
if str(torch.__version__).split(".")[:2] != wanted:
    raise ImportError(
        f"this keel-rl was built against torch {TORCH}, but torch {torch.__version__} is "
        f"installed. Install 'torch=={'.'.join(wanted)}.*', or build keel-rl again from its "
        "source, with pip install --force-reinstall --no-deps --no-cache-dir"
    )
