"""Chooses the torch that a wheel is built against, and makes the wheel require it.

LibTorch's ABI changes with each minor version. So the build uses the torch that is already in the
environment being installed into, which pip's build isolation hides from `import`. If there is none,
it fetches the newest. scikit-build-core calls the hooks, and CMake runs this file.
"""

import os
import sysconfig
from collections.abc import Mapping
from importlib import metadata


def installed_torch() -> metadata.Distribution | None:
    places = [sysconfig.get_path("platlib"), sysconfig.get_path("platlib", "posix_user")]
    if sysconfig.get_default_scheme() == "venv":
        places.pop()
    if "VIRTUAL_ENV" in os.environ:  # uv builds with an interpreter of its own.
        places.append(sysconfig.get_path("platlib", vars={"platbase": os.environ["VIRTUAL_ENV"]}))
    return next(iter(metadata.distributions(name="torch", path=places)), None)


def chosen_torch() -> metadata.Distribution:
    return installed_torch() or metadata.distribution("torch")


def get_requires_for_dynamic_metadata(settings: Mapping[str, object]) -> list[str]:
    return [] if installed_torch() else ["torch>=2.10"]


def dynamic_wheel(settings: Mapping[str, object]) -> dict[str, bool]:
    return {"dependencies": True}


def dynamic_metadata(
    settings: Mapping[str, object], project: Mapping[str, object]
) -> dict[str, list[str]]:
    major, minor = chosen_torch().version.split(".")[:2]
    return {"dependencies": [f"torch=={major}.{minor}.*"]}


if __name__ == "__main__":
    print(chosen_torch().locate_file("torch"))
    print(metadata.distribution("mujoco-core").locate_file(""))
