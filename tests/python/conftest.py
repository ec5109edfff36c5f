import pytest
from support import keel


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def hopper(tmp_path_factory):
    """A short run that no test changes."""
    run = tmp_path_factory.mktemp("hopper") / "run"
    settings = [
        "total_steps=30720",
        "sampler={envs: 4, batch_steps: 1024}",
        "evaluation.episodes=2",
    ]
    keel("train", "trpo", "Hopper-v5", *settings, "--out", run)
    return run
