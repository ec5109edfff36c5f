"""Finds a Python task by its name."""

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import gymnasium
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from torch import Tensor

from keel._errors import InputError
from keel._loop import Env as Env
from keel._networks import Network
from keel._packing import Packing
from keel._simulator import reset_pair
from keel._sources import PoolSource, Source, VectorSource
from keel._sources import Vector as Vector
from keel._spaces import image_name
from keel._tensors.gymnasium import GymnasiumSimulator
from keel._tensors.observations import leaves
from keel._tensors.rsl_rl import RslRlSimulator
from keel._tensors.simulator import Simulator


class VecEnv(Protocol):
    """rsl_rl's."""

    def get_observations(self) -> Any: ...


File = str | os.PathLike[str]
Task = File | Callable[..., Env] | Vector | VecEnv
Image = tuple[str, list[int], bool]  # Its name, its shape, and whether it is of floats

UNNAMED = "python:unnamed"


def make_registered(name: str, /, **arguments: Any) -> Env:
    try:
        return gymnasium.make(name, **arguments)
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        raise InputError(f"gym:{name}: {error}") from error


def make_pool(name: str, /, **arguments: Any) -> Any:
    try:
        import envpool
    except ModuleNotFoundError as error:
        raise InputError(f"envpool:{name} needs EnvPool; pip install envpool") from error
    if name not in envpool.list_all_envs():
        raise InputError(f"EnvPool has no task named {name}; envpool.list_all_envs() lists them")
    return envpool.make_gymnasium(name, **arguments)


def make_imported(name: str, /, **arguments: Any) -> Any:
    if f"python:{name}" == UNNAMED:
        raise InputError(
            "this run's task was an object in its program, which must give it again: "
            "keel.train(algorithm, task, options, out=RUN, resume=True). Commands can use a "
            "function at the top level of an importable module"
        )
    module, _, function = name.partition(":")
    try:
        make = getattr(importlib.import_module(module), function)
    except (ModuleNotFoundError, AttributeError, ValueError) as error:
        raise InputError(f"python:{name} must be python:MODULE:FUNCTION, but: {error}") from error
    return make(**arguments)


class Tasks:
    """What the extension module asks about Python tasks. `given` is the caller's own task, and
    `networks` are told the shape of its observations."""

    def __init__(
        self, given: Callable[..., Env] | Vector | None = None, networks: Sequence[Network] = ()
    ) -> None:
        self.given = given
        self.networks = networks
        self.sources: list[Source] = []
        self.simulator: Simulator | None = None
        self.packing: Packing | None = None  # That of the last Python task that was read
        module, function = (getattr(given, key, "") for key in ("__module__", "__qualname__"))
        is_importable = (
            module != "__main__" and getattr(sys.modules.get(module), function, 0) is given
        )
        self.given_name = f"python:{module}:{function}" if is_importable else UNNAMED

    def source(self, name: str, arguments: dict[str, Any]) -> Source:
        family, _, rest = name.partition(":")
        name = f"{family.lower()}:{rest}"
        given = self.given if name == self.given_name else None
        if isinstance(given, VectorEnv):
            source: Source = VectorSource(name, lambda: given)
        elif given is not None:
            source = Source(name, partial(given, **arguments))
        elif name.startswith("envpool:"):
            source = PoolSource(name, partial(make_pool, rest, **arguments))
        else:
            make = make_registered if name.startswith("gym:") else make_imported
            source = Source(name, partial(make, rest, **arguments))
        self.sources.append(source)
        return source

    def tensor_simulator(self) -> Simulator:
        if self.simulator is None:
            raise InputError(
                "this run's task was a simulator in its program, which must give it again: "
                "keel.train(algorithm, simulator, options, out=RUN, resume=True), or "
                "keel.evaluate(keel.load(RUN), simulator)"
            )
        return self.simulator

    def report_absent_keys(self) -> None:
        """Warns of each key of env.costs and env.info that no step has had. For a run's end."""
        for source in self.sources:
            source.absent_keys.report()

    def in_workers(self, function: Callable[[], Any]) -> list[Any]:
        """Calls it in each worker process, and returns the results."""
        return [result for source in self.sources for result in source.in_workers(function)]

    def flat_spaces(
        self, text: str, critic_size: int
    ) -> tuple[int, list[Image], list[float], list[float], list[int]]:
        try:
            self.packing = packing = Packing(text)
            for network in self.networks:
                has_own = critic_size > 0 and network.role == "value_function"
                network.packing = None if has_own else packing
            images = [
                (image_name(path), it["shape"], it["image"] != "uint8")
                for path, it in packing.images
            ]
            low, high = (packing.action.get(key, []) for key in ("low", "high"))
            return packing.size, images, low, high, packing.counts
        except (ValueError, LookupError, TypeError) as error:
            raise InputError("env.spaces is not as Keel wrote it; remove that key") from error


def as_simulator(task: Any) -> Simulator | None:
    if hasattr(task, "get_observations") and not isinstance(task, type):
        return RslRlSimulator(task)
    if isinstance(task, VectorEnv) and type(task) not in (SyncVectorEnv, AsyncVectorEnv):
        first, info = reset_pair(task.reset(seed=0))
        if isinstance(next(leaves(first), None), Tensor):
            return GymnasiumSimulator(task, first, info)
    return None


def find_task(task: Task, networks: Sequence[Network]) -> tuple[Tasks, str]:
    """Also returns the task's name, or its config file."""
    if isinstance(task, str | os.PathLike):
        return Tasks(None, networks), os.fspath(task)
    if simulator := as_simulator(task):
        tasks = Tasks(None, networks)
        tasks.simulator = simulator
        return tasks, simulator.name
    if not callable(task) and not isinstance(task, VectorEnv):
        raise InputError(
            f"a task cannot be a {type(task).__name__}; "
            + (
                "give a batched simulator in its wrapper for rsl_rl, or as a gymnasium VectorEnv"
                if hasattr(task, "num_envs")
                else "Keel makes many environments, so give a function that makes one"
            )
        )
    tasks = Tasks(task, networks)
    return tasks, tasks.given_name


def is_config_file(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))
