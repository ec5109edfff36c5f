import os
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PACKAGE = Path(os.environ.get("KEEL_BUILD", HERE.parents[1] / "build")) / "python"
sys.path.insert(0, str(PACKAGE))
os.environ["PYTHONPATH"] = f"{PACKAGE}:{HERE}"


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
