"""Where a Python task's environments come from."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any

import gymnasium
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TimeLimit

from keel import _spaces
from keel._absent_keys import AbsentKeys, Watched
from keel._errors import InputError
from keel._generators import GlobalGenerators
from keel._loop import Env, Loop
from keel._masks import has_masks
from keel._packing import Packing
from keel._simulator import Simulator
from keel._subprocesses import Subprocesses
from keel._vectors import PoolSimulator, VectorSimulator
from keel._worker import adopt

Vector = VectorEnv[Any, Any, Any]

NO_LIMIT = 10**15
POOL_NO_LIMIT = 2**31 - 1
SAME_OBJECT = (
    "the task's function must make a new environment at each call, but it gave the same object "
    "twice, perhaps under new wrappers; call gymnasium.make, or the constructor, inside it"
)


def time_limits(env: Env) -> Iterator[int | None]:
    yield getattr(env.spec, "max_episode_steps", None)
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, TimeLimit):
            yield env._max_episode_steps
        env = env.env


def autoreset_mode(envs: Vector) -> AutoresetMode:
    if (mode := envs.metadata.get("autoreset_mode")) is None:
        raise InputError(
            'a VectorEnv must say when it resets: set its metadata["autoreset_mode"] to '
            "gymnasium.vector.AutoresetMode.NEXT_STEP, SAME_STEP or DISABLED"
        )
    return AutoresetMode(mode)


def call_in_workers(envs: Vector, functions: Sequence[Callable[[], Any]]) -> list[Any]:
    if not isinstance(envs, AsyncVectorEnv):
        return []
    envs.set_attr("keel_call", list(functions))  # Its workers run only what is an attribute.
    return list(envs.call("keel_call"))


class Source:
    """A function that makes one environment at a time."""

    observation_space: gymnasium.Space[Any]  # Once it has been described

    def __init__(self, name: str, make: Callable[..., Any]) -> None:
        self.name = name
        self.absent_keys = AbsentKeys()
        self._make = make
        self._made: weakref.WeakValueDictionary[int, Env] = weakref.WeakValueDictionary()
        self._subprocesses: weakref.WeakSet[Subprocesses] = weakref.WeakSet()

    def describe(self) -> tuple[str, int]:
        """Its spaces, and its own time limit."""
        return self._description

    def has_masks(self) -> bool:
        generators = GlobalGenerators()
        generators.seed(0)
        with generators, closing(self._new()) as env:
            return has_masks(env)

    def simulator(
        self,
        count: int,
        limit: int,
        spaces: str,
        masks: bool,
        costs: list[str],
        info: list[str],
        workers: int,
    ) -> Simulator:
        simulator = self._simulator(count, limit, Packing(spaces, masks), costs, info, workers)
        return Watched(simulator, self.absent_keys, costs, info) if costs or info else simulator

    def in_workers(self, function: Callable[[], Any]) -> list[Any]:
        return [result for workers in self._subprocesses for result in workers.run(function)]

    @cached_property
    def _description(self) -> tuple[str, int]:
        env = self._new()
        # Only a second one shows that it is new. Some simulators fail to open twice at once.
        others = []
        with suppress(Exception):
            others.append(self._make())
        if any(other.unwrapped is env.unwrapped for other in others):
            raise InputError(SAME_OBJECT)
        for each in (*others, env):
            each.close()
        self.observation_space = env.observation_space
        limit = min(filter(None, time_limits(env)), default=NO_LIMIT)
        return _spaces.describe(env.observation_space, env.action_space), min(limit, NO_LIMIT)

    def _simulator(
        self,
        count: int,
        limit: int,
        packing: Packing,
        costs: list[str],
        info: list[str],
        workers: int,
    ) -> Simulator:
        def make() -> Env:
            # Under gym:, the registered limit would otherwise cut a longer one short.
            env = self._new(max_episode_steps=-1) if self.name[:4] == "gym:" else self._new()
            self._require(packing.spaces, _spaces.describe(env.observation_space, env.action_space))
            return env

        self._require(packing.spaces, self.describe()[0])
        loop = partial(Loop, make, limit, packing, costs, info)
        if workers == 0 or count == 1:
            return loop()
        subprocesses = Subprocesses(loop, count, min(workers, count))
        self._subprocesses.add(subprocesses)
        return subprocesses

    def _new(self, **arguments: Any) -> Env:
        env = self._make(**arguments)
        if not isinstance(env, gymnasium.Env):
            hint = "; give a batched simulator itself as the task" * hasattr(env, "num_envs")
            raise InputError(f"{self.name} gave a {type(env).__name__}, not a gymnasium.Env{hint}")
        if id(env.unwrapped) in self._made:
            raise InputError(SAME_OBJECT)
        self._made[id(env.unwrapped)] = env.unwrapped
        return env

    def _require(self, stated: str, actual: str) -> None:
        if not _spaces.agree(stated, actual):
            raise InputError(
                f"{self.name} has the spaces {actual}, but env.spaces, which its policy was made "
                f"for, is {stated}. For a new run, remove that key"
            )


class PoolSource(Source):
    """An EnvPool, which takes its seed when it is made."""

    def describe(self) -> tuple[str, int]:
        pool = self._make()
        self.observation_space = pool.observation_space
        limit = pool.config["max_episode_steps"]
        spaces = _spaces.describe(pool.observation_space, pool.action_space)
        return spaces, limit if limit < POOL_NO_LIMIT else NO_LIMIT

    def has_masks(self) -> bool:
        return False

    def _simulator(
        self,
        count: int,
        limit: int,
        packing: Packing,
        costs: list[str],
        info: list[str],
        workers: int,
    ) -> Simulator:
        def start(seed: int) -> tuple[Any, Any]:
            steps = min(limit, POOL_NO_LIMIT)
            pool = self._make(num_envs=count, max_episode_steps=steps, seed=seed)
            self._require(
                packing.spaces, _spaces.describe(pool.observation_space, pool.action_space)
            )
            return pool, pool.reset()

        return PoolSimulator(start, limit, packing, costs, info)


class VectorSource(Source):
    """The caller's own vector environment, which keeps its time limit and stays open."""

    def describe(self) -> tuple[str, int]:
        envs = self._make()
        self.observation_space = envs.single_observation_space
        return _spaces.describe(envs.single_observation_space, envs.single_action_space), NO_LIMIT

    def has_masks(self) -> bool:
        return has_masks(self._make())

    def in_workers(self, function: Callable[[], Any]) -> list[Any]:
        base = self._make().unwrapped
        return call_in_workers(base, [function] * base.num_envs)

    def _simulator(
        self,
        count: int,
        limit: int,
        packing: Packing,
        costs: list[str],
        info: list[str],
        workers: int,
    ) -> Simulator:
        envs = self._make()
        base = envs.unwrapped
        if count not in (1, envs.num_envs) or limit != NO_LIMIT or workers > 0:
            raise InputError(
                "a VectorEnv fixes sampler.envs, its time limit and its processes; to change "
                "those, give a function that makes one environment"
            )
        mode = autoreset_mode(envs)
        singles = base.envs if isinstance(base, SyncVectorEnv) else []
        if len({id(env.unwrapped) for env in singles}) < len(singles):
            raise InputError(SAME_OBJECT)
        self._require(packing.spaces, self.describe()[0])

        def start(seed: int) -> tuple[Any, Any]:
            call_in_workers(base, [partial(adopt, seed + i) for i in range(base.num_envs)])
            return envs, envs.reset(seed=seed)

        return VectorSimulator(start, mode, packing, costs, info)
