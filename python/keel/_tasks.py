"""Where a Python task's environments come from."""

import importlib
import json
import sys
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from keel import _spaces
from keel._errors import InputError
from keel._networks import Network
from keel._simulator import Simulator
from keel._subprocesses import Subprocesses

Env = gymnasium.Env[Any, Any]
Vector = VectorEnv[Any, Any, Any]

DEFAULT_LIMIT = 1000
NO_LIMIT = 10**15
UNNAMED = "python:unnamed"


class TimeLimitedEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Has a five-value step and a time limit, and only the `keys` of its info."""

    def __init__(self, make: Callable[[], Env], limit: int, keys: Sequence[str]) -> None:
        super().__init__(make())
        self._limit = limit
        self._keys = keys
        self._age = 0

    def reset(self, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        self._age = 0
        return self.env.reset(**arguments)[0], {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result: Any = self.env.step(action)
        observation, reward, *cost, terminated, truncated, info = result
        if cost:  # Safety-Gymnasium's sixth value
            info = info | {"cost": cost[0]}
        self._age += 1
        try:
            # Gymnasium would cast every environment's value to the type of the first.
            chosen = {key: float(info[key]) for key in self._keys}
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"env.costs and env.info need a number for each of {list(self._keys)}, "
                f"but a step's info is {info}"
            ) from error
        return observation, reward, terminated, truncated or self._age >= self._limit, chosen


class Source:
    """Makes one environment at a time, and puts them in Gymnasium's own vector classes."""

    def __init__(self, name: str, make: Callable[..., Env], arguments: dict[str, Any]) -> None:
        self.name = name
        self.make = partial(make, **arguments)

    def describe(self) -> tuple[str, int]:
        """Its spaces, and its own time limit."""
        env = self.make()
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{self.name} gave a {type(env).__name__}, not a gymnasium.Env")
        limit = env.spec and env.spec.max_episode_steps
        env.close()
        return _spaces.describe(env.observation_space, env.action_space), limit or DEFAULT_LIMIT

    def simulator(
        self, count: int, limit: int, spaces: str, costs: list[str], info: list[str], workers: int
    ) -> Simulator | Subprocesses:
        make = partial(self.in_this_process, limit, spaces, costs, info)
        is_shared = workers > 0 and count > 1
        return Subprocesses(make, count, min(workers, count)) if is_shared else make(count)

    def in_this_process(
        self, limit: int, spaces: str, costs: list[str], info: list[str], count: int
    ) -> Simulator:
        # Under gym:, the registered limit would otherwise cut a longer one short.
        make = partial(self.make, max_episode_steps=-1) if self.name[:4] == "gym:" else self.make
        makers: list[Callable[[], Env]] = [
            partial(TimeLimitedEnv, make, limit, costs + info)
        ] * count
        envs = SyncVectorEnv(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)
        simulator = Simulator(
            lambda seeds: (envs, envs.reset(seed=list(seeds))[0]),
            AutoresetMode.SAME_STEP,
            spaces,
            costs,
            info,
        )
        weakref.finalize(simulator, envs.close)
        self.require(
            spaces, _spaces.describe(envs.single_observation_space, envs.single_action_space)
        )
        return simulator

    def require(self, stated: str, actual: str) -> None:
        if json.loads(stated) != json.loads(actual):
            raise InputError(
                f"{self.name} has the spaces {actual}, but env.spaces, which its policy was made "
                f"for, is {stated}. For a new run, remove that key"
            )


class Pool(Source):
    """An EnvPool, which takes its seed when it is made."""

    def describe(self) -> tuple[str, int]:
        pool: Any = self.make()
        limit = min(pool.config["max_episode_steps"], NO_LIMIT)
        return _spaces.describe(pool.observation_space, pool.action_space), limit

    def simulator(
        self, count: int, limit: int, spaces: str, costs: list[str], info: list[str], workers: int
    ) -> Simulator:
        def start(seeds: list[int]) -> tuple[Any, Any]:
            pool = self.make(num_envs=count, max_episode_steps=limit, seed=seeds[0])
            self.require(spaces, _spaces.describe(pool.observation_space, pool.action_space))
            return pool, pool.reset()[0]

        return Simulator(start, AutoresetMode.NEXT_STEP, spaces, costs, info)


class VectorSource(Source):
    """The caller's own vector environment, which keeps its time limit and stays open."""

    def __init__(self, envs: Vector) -> None:
        self.name = UNNAMED
        self.envs = envs

    def describe(self) -> tuple[str, int]:
        spaces = _spaces.describe(self.envs.single_observation_space, self.envs.single_action_space)
        return spaces, NO_LIMIT

    def simulator(
        self, count: int, limit: int, spaces: str, costs: list[str], info: list[str], workers: int
    ) -> Simulator:
        if count not in (1, self.envs.num_envs) or limit != NO_LIMIT or workers > 0:
            raise InputError(
                "a VectorEnv fixes sampler.envs, its time limit and its processes; to change "
                "those, give a function that makes one environment"
            )
        self.require(spaces, self.describe()[0])
        mode = AutoresetMode(self.envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        envs = self.envs
        return Simulator(
            lambda seeds: (envs, envs.reset(seed=seeds[0])[0]), mode, spaces, costs, info
        )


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
        module, function = (getattr(given, key, "") for key in ("__module__", "__qualname__"))
        is_importable = (
            module != "__main__" and getattr(sys.modules.get(module), function, 0) is given
        )
        self.given_name = f"python:{module}:{function}" if is_importable else UNNAMED

    def source(self, name: str, arguments: dict[str, Any]) -> Source:
        family, _, rest = name.partition(":")
        name = f"{family.lower()}:{rest}"
        if self.given is not None and name == self.given_name:
            if isinstance(self.given, VectorEnv):
                return VectorSource(self.given)
            return Source(name, self.given, arguments)
        if name.startswith("envpool:"):
            return Pool(name, partial(make_pool, rest), arguments)
        make = make_registered if name.startswith("gym:") else make_imported
        return Source(name, partial(make, rest), arguments)

    @staticmethod
    def scalar(text: str) -> object:
        """A config's scalars are all text."""
        try:
            return json.loads(text.lower() if text.lower() in ("true", "false") else text)
        except json.JSONDecodeError:
            return {"None": None, ".inf": float("inf"), "-.inf": -float("inf")}.get(text, text)

    def flat_spaces(self, text: str) -> tuple[int, list[float], list[float], list[int]]:
        try:
            spaces = json.loads(text)
            for network in self.networks:
                network.shape = spaces["observation"].get("shape") or (-1,)
            low, high, counts = (spaces["action"].get(key, []) for key in ("low", "high", "counts"))
            return _spaces.flat_size(spaces["observation"]), low, high, counts
        except (ValueError, LookupError, TypeError) as error:
            raise InputError("env.spaces is not as Keel wrote it; remove that key") from error
