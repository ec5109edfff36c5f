"""Scores a policy on a tensor simulator, whose environments all play at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from keel._errors import InputError
from keel._onnx import best_choices
from keel._packing import Packing
from keel._policy import Policy
from keel._recurrence import call, state_size_of
from keel._sources import NO_LIMIT
from keel._tensors.observations import Observations
from keel._tensors.simulator import Simulator

LONGEST_EPISODE = 10_000  # Without a time limit, as for any task
LARGEST = 1e10


def evaluate_on_tensors(
    policy: Policy | Callable[..., Any],
    simulator: Simulator,
    episodes: int,
    settings: dict[str, Any],
    stochastic: bool,
) -> dict[str, float]:
    seed = settings.pop("seed", 1)
    costs, info = (list(settings.pop(f"env.{key}", [])) for key in ("costs", "info"))
    if settings:
        raise InputError(
            f"a simulator takes only seed, env.costs and env.info, not {list(settings)}"
        )
    simulator.keys = costs + info
    noise = np.random.default_rng(seed)
    start = torch.tensor(simulator.action.get("start", 0), device=simulator.device)
    if isinstance(policy, Policy):
        ours, theirs = policy._packing, Packing(simulator.describe()[0])
        if (ours.size, ours.counts, ours.images) != (theirs.size, theirs.counts, []):
            raise InputError(
                f"the policy is for {ours.spaces}, but the simulator has {theirs.spaces}"
            )

    width = policy.state_size if isinstance(policy, Policy) else 0
    if isinstance(policy, nn.Module):
        width = state_size_of(policy, "policy")
    state = np.zeros((simulator.count, width), np.float32)

    def act(given: Any, flat: Observations, starts: NDArray[np.bool_]) -> Any:
        state[starts] = 0
        if isinstance(policy, Policy):
            rows = flat.policy.nan_to_num(0, 0, 0).double().cpu().numpy()
            return policy._stored.act(
                rows, False, state, int(noise.integers(2**63)) if stochastic else None
            )
        if isinstance(policy, nn.Module):
            before = torch.as_tensor(state, device=simulator.device) if width else None
            actions, after = call(policy, given, before)
            if after is not None:
                state[:] = after.cpu().numpy()
        else:
            actions = torch.as_tensor(policy(given), device=simulator.device)
        if "counts" not in simulator.action:
            return actions
        if isinstance(policy, nn.Module):
            return best_choices(actions, simulator.action["counts"], None)
        return actions.reshape(len(actions), -1) - start

    columns = [f"cost/{key}" for key in costs] + [f"info/{key}" for key in info]
    return play(act, simulator, episodes, columns, seed)


@torch.no_grad()
def play(
    act: Callable[[Any, Observations, NDArray[np.bool_]], Any],
    simulator: Simulator,
    episodes: int,
    columns: list[str],
    seed: int,
) -> dict[str, float]:
    """`act` takes the observations as they were given and flat, and where episodes start.

    `columns` name the keys.
    """
    count = simulator.count
    # Each has a fixed share, since the first episodes to end would be the shortest.
    left = episodes // count + (np.arange(count) < episodes % count)
    cap = simulator.limit + 1 if simulator.limit < NO_LIMIT else LONGEST_EPISODE
    checked = 3 + sum(name.startswith("cost/") for name in columns)
    with torch.random.fork_rng([simulator.device] if simulator.device.type == "cuda" else []):
        simulator.seed_torch(seed)
        observations, ages = simulator.begin(seed, False)
        simulator.abandon(ages > 0)
        is_whole = (ages == 0).cpu().numpy().ravel()
        # The length, the return, the keys, and the steps in which each cost is above 0
        sums = np.zeros((count, len(columns) + checked - 1))
        peaks = np.full((count, checked - 3), -np.inf)
        awaits_reset = np.zeros(count, bool)
        results: list[list[float]] = []
        while left.any():
            flat = simulator.groups(observations, count)
            given = simulator.groups.policy_part(observations)
            actions = torch.as_tensor(act(given, flat, sums[:, 0] == 0))
            step = simulator.advance(actions_for(simulator, actions))
            observations = step.observations
            figures = simulator.figures(step).cpu().numpy()
            is_sound = simulator.groups(observations, count).policy.abs().sum(1) < LARGEST
            ended = figures[:, 1:3].any(1)
            failed = ~(
                (abs(figures[:, :checked]) < LARGEST).all(1) & (ended | is_sound.cpu().numpy())
            )
            simulator.abandon(torch.as_tensor(failed & ~ended))
            counts = ~(awaits_reset | failed)
            sums[:, 0] += ~awaits_reset
            values = np.nan_to_num(np.delete(figures[counts], [1, 2], 1), True, 0, 0, 0)
            costs = values[:, 1 : checked - 2]
            sums[counts, 1:] += np.hstack([values, costs > 0])
            peaks[counts] = np.maximum(peaks[counts], costs)
            stopped = (sums[:, 0] >= cap) & ~ended
            for i in np.flatnonzero((ended | failed | stopped) & is_whole & (left > 0)):
                results.append([failed[i], stopped[i], *sums[i], *peaks[i]])
                left[i] -= 1
            left[stopped] = 0  # It may never give another episode.
            is_whole = (is_whole & ~failed) | ended
            sums[ended], peaks[ended] = 0, -np.inf
            awaits_reset = ended & simulator.resets_in_next_step
    if not results:
        raise InputError("no episode of the simulator ended, so no whole one could be played")
    return summarize(results, columns, [name[5:] for name in columns[: checked - 3]])


def summarize(results: list[list[float]], columns: list[str], costs: list[str]) -> dict[str, float]:
    divergences, unfinished, lengths, returns, *keys = np.transpose(results)
    scores = {
        "return_mean": returns.mean(),
        "return_std": returns.std(),
        "length_mean": lengths.mean(),
        "episodes": len(results),
        "divergences": divergences.sum(),
        "unfinished": unfinished.sum(),
    } | {name: values.mean() for name, values in zip(columns, keys, strict=False)}
    for index, name in enumerate(costs, len(columns)):
        scores[f"cost_share/{name}"] = keys[index].sum() / lengths.sum()
        scores[f"cost_peak/{name}"] = keys[index + len(costs)].max()
    return {name: float(score) for name, score in scores.items()}


def actions_for(simulator: Simulator, actions: Tensor) -> Tensor:
    """Flat, and within bounds."""
    space = simulator.action
    size = len(space.get("low") or space["counts"])
    if actions.numel() != simulator.count * size:
        raise InputError(
            f"the policy must give {size} numbers for each of {simulator.count} environments, "
            f"not the shape {tuple(actions.shape)}"
        )
    rows = actions.reshape(simulator.count, size).to(simulator.device, torch.float32)
    if "low" not in space:
        return rows
    return rows.nan_to_num().clamp(rows.new_tensor(space["low"]), rows.new_tensor(space["high"]))
