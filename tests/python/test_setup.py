"""./run's choices when it installs, with stand-ins for the tools that it calls."""

import shutil
from pathlib import Path

import pytest
from support import ROOT, run

INSTALLER = 'echo "$@" >>calls; mkdir -p "${@: -3:1}"; cat "${@: -1}" >>specs'


def install(*arguments, status=0, **tools):
    for name in ("run", "environment.yml"):
        shutil.copy(ROOT / name, name)
    shutil.copytree(ROOT / "scripts", "scripts")
    Path("bin").mkdir()
    for name in [
        "bash",
        "cat",
        "chmod",
        "dirname",
        "flock",
        "head",
        "mkdir",
        "mv",
        "nproc",
        "readlink",
        "rm",
        "sha256sum",
        "tail",
    ]:
        Path("bin", name).symlink_to(shutil.which(name))
    for name, script in tools.items():
        tool = Path("bin", name.replace("_", "-"))
        tool.write_text(f"#!/usr/bin/env bash\n{script}\n")
        tool.chmod(0o755)
    variables = {"PATH": str(Path("bin").resolve()), "HOME": str(Path.cwd())}
    return run("./run", *arguments, env=variables, status=status).stderr


@pytest.mark.parametrize(("tool", "action"), [("mamba", "env update"), ("micromamba", "install")])
def test_a_group_is_added_by_a_command_that_takes_environment_files(tool, action):
    install("install", "test", **{tool: INSTALLER})
    assert Path("calls").read_text().splitlines()[1].startswith(action)
    assert "sysroot_linux-64=2.34" in Path("specs").read_text()


def test_a_download_with_another_checksum_is_not_run():
    said = install("install", status=1, curl='echo "echo ran >ran" >"${@: -2:1}"')
    assert "does not have the SHA-256" in said
    assert not Path("ran").exists()
    assert not list(Path(".cache/keel/bin").iterdir())


@pytest.mark.parametrize(
    ("driver", "build"),
    [("echo 580.1; echo 580.1", "cuda130"), ("echo 550.54.15", "cuda129"), ("exit 9", "cuda130")],
)
def test_the_cuda_build_suits_the_driver(driver, build):
    said = install("--cuda", "install", micromamba=INSTALLER, nvidia_smi=driver)
    assert f"libtorch=2.10.0={build}_mkl" in Path("specs").read_text()
    assert ("needs driver 580" in said) == (driver == "exit 9")


def test_too_old_a_driver_is_named_before_anything_is_installed():
    said = install("--cuda", "install", status=1, micromamba=INSTALLER, nvidia_smi="echo 470.2")
    assert "driver 525 or later" in said
    assert not Path("calls").exists()
