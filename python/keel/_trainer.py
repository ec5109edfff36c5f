"""Training, over the C++ trainer and run loop."""

import os
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gymnasium.vector import VectorEnv
from torch import nn

from keel import _core
from keel._algorithm import Algorithm
from keel._algorithm_driver import Maker
from keel._errors import Error, InputError, MemoryGrew
from keel._memory.host import HostGuard
from keel._networks import Network, require_apart
from keel._policy import Policy
from keel._stopping import StopSignals, abort_ranks_on_uncaught_errors, collectively
from keel._tasks import File, Task, find_task, is_config_file
from keel._values import dotted, to_overrides
from keel._warnings import forwarded_warnings


class Trainer:
    """Trains an epoch for each step of a loop, which gets that epoch's metrics.

    >>> for metrics in keel.Trainer("ppo", make_env, {"total_steps": 1e5}):
    ...     print(metrics["return_mean"])  # NaN if no episode ended

    `algorithm` is a name, or a class that derives from `keel.Algorithm`.
    `task` is a built-in name, "gym:ID", "envpool:ID", a YAML file, a function that makes a
    `gymnasium.Env`, a `VectorEnv`, or an rsl_rl `VecEnv`. `options` has the keys of
    docs/options.md. With `out`, it writes a run's folder there, or with `resume` continues it.
    `init` is a run or checkpoint whose weights to start from. `policy` and `value_function` hold
    the trained weights after each epoch.
    `trust` lets a task that is a stored run's config.yaml import and call the Python that it names.
    """

    def __init__(
        self,
        algorithm: str | type[Algorithm],
        task: Task,
        options: Mapping[str, Any] | None = None,
        *,
        out: File | None = None,
        resume: bool = False,
        init: File | None = None,
        policy: nn.Module | None = None,
        value_function: nn.Module | None = None,
        quiet: bool = False,
        trust: bool = False,
    ) -> None:
        abort_ranks_on_uncaught_errors()
        modules = {"policy": policy, "value_function": value_function}
        self._networks = {role: Network(it, role) for role, it in modules.items() if it is not None}
        if policy is not None and value_function is not None:
            require_apart(policy, value_function)
        settings: dict[str, Any] = {f"{role}.type": "module" for role in self._networks}
        for role, network in self._networks.items():
            if network.state_size:
                settings[f"{role}.recurrent"] = network.state_size
        settings |= dotted(options or {})
        tasks, name = find_task(task, list(self._networks.values()))
        self._shares_simulator = isinstance(task, VectorEnv) or tasks.simulator is not None
        if self._shares_simulator and settings.setdefault("evaluation.every", 0) != 0:
            raise InputError(
                "evaluation.every must be 0, since training needs the VectorEnv or simulator"
            )
        if tasks.simulator:
            settings.setdefault("sampler.envs", tasks.simulator.count * _core.rank_count())
            settings.setdefault("device", str(tasks.simulator.device))
        elif isinstance(task, VectorEnv):
            settings.setdefault("sampler.envs", task.num_envs)
        self._maker = None if isinstance(algorithm, str) else Maker(algorithm, tasks)
        words = [algorithm if isinstance(algorithm, str) else "python", name]
        if is_config_file(name):
            settings["algo.name"] = words.pop(0)
        if resume and out is None:
            raise InputError("resume needs the run's folder as out")
        self.out = None if out is None else Path(out)
        self._resume = self._is_unloaded = resume
        self._quiet = quiet
        self._run: _core.TrainingRun | None = None
        self._tasks = tasks
        self._policy: Policy | None = None
        registry = _core.Registry(
            tasks,
            self._networks.get("policy"),
            self._networks.get("value_function"),
            self._maker,
            partial(HostGuard, tasks.in_workers, bool(self._networks or self._maker)),
        )
        with forwarded_warnings():
            self._trainer = _core.Trainer(
                registry,
                words,
                to_overrides(settings),
                os.fspath(init or ""),
                str(self.out) if resume else "",
                trust,
            )

    def __iter__(self) -> Iterator[dict[str, float]]:
        self._require_unedited()
        if self.out is not None:
            with forwarded_warnings():
                self._run = _core.TrainingRun(
                    self._trainer, str(self.out), self._resume, self._quiet
                )
            self._resume, self._is_unloaded = True, False
        self._share_weights()
        with StopSignals(lambda: self._run.save() if self._run else None) as signals:
            try:
                while not self._trainer.finished():
                    with forwarded_warnings(), signals.deferred(), collectively():
                        metrics = self._run_epoch()
                    try:
                        yield metrics
                    except GeneratorExit:
                        _core.any_rank(True)
                        raise
                    if _core.any_rank(False):
                        raise Error("another rank has left its training loop")
            finally:
                run, self._run = self._run, None
                if run:
                    with signals.deferred():
                        run.stop()  # After an error in an epoch, this saves nothing.
                del run  # A traceback would keep it, and with it the folder's lock.
        self._tasks.report_absent_keys()

    def _run_epoch(self) -> dict[str, float]:
        self._require_unedited()
        try:
            metrics = self._run.next_epoch() if self._run else self._trainer.run_epoch()
        except MemoryGrew:
            self._share_weights()  # The epoch is whole.
            raise
        self._share_weights()
        return metrics

    def evaluate(self, episodes: int = 20, *, stochastic: bool = False) -> dict[str, float]:
        """Plays the current policy, and returns what `keel eval --json` would."""
        if self._shares_simulator or episodes < 1:
            raise InputError(
                "evaluate needs 1 or more episodes, and a task that is no VectorEnv or simulator. "
                "Once training is done with one of those, use keel.evaluate(trainer.policy, task)"
            )
        with forwarded_warnings():
            self._load_the_run()
            return self._trainer.evaluate(episodes, stochastic)

    @property
    def policy(self) -> Policy:
        """The live policy: after each epoch, it has that epoch's weights."""
        self._load_the_run()
        if not self._policy:
            modules = {role: network.module for role, network in self._networks.items()}
            self._policy = Policy(self._trainer.models().encode(), "trainer", modules)
        return self._policy

    @property
    def algorithm(self) -> Algorithm | None:
        """The instance of your own class, if you gave one."""
        self._load_the_run()
        return self._maker.made if self._maker else None

    def _load_the_run(self) -> None:
        if self._is_unloaded:
            with forwarded_warnings():
                self._trainer.resume(str(self.out))
            self._is_unloaded = False
            self._share_weights()

    def _require_unedited(self) -> None:
        for network in self._networks.values():
            network.require_unedited()

    def _share_weights(self) -> None:
        if not self._networks and not self._policy:
            return
        models = self._trainer.models()
        weights = models.module_weights()
        for network in self._networks.values():
            network.take(weights)
        if self._policy:
            self._policy._follow(models)


def train(
    algorithm: str | type[Algorithm],
    task: Task,
    options: Mapping[str, Any] | None = None,
    *,
    out: File | None = None,
    resume: bool = False,
    init: File | None = None,
    policy: nn.Module | None = None,
    value_function: nn.Module | None = None,
    quiet: bool = False,
    trust: bool = False,
) -> Path:
    """Trains to the end as `keel train` does, and returns the run's folder.

    >>> run = keel.train("trpo", "gym:LunarLander-v3", {"seed": 2}, out="runs/lander")

    The arguments are those of `Trainer`. Ctrl-C, SIGTERM and the like save first.
    """
    trainer = Trainer(
        algorithm,
        task,
        options,
        out=out,
        resume=resume,
        init=init,
        policy=policy,
        value_function=value_function,
        quiet=quiet,
        trust=trust,
    )
    trainer.out = trainer.out or Path(trainer._trainer.unused_folder())
    for _ in trainer:
        pass
    return trainer.out
