"""Keel's benchmarks. Each figure is a median of paired ratios, because machines are noisy."""

import argparse
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from statistics import median

from measure import BATCH_STEPS, CORES, HERE, MATCHED, Keel, Peers, keel_beside_peers, row, table

PENDULUM = "InvertedDoublePendulum-v5"
TASKS = [PENDULUM, "Hopper-v5", "HalfCheetah-v5", "Ant-v5", "Humanoid-v5"]
PEERS = {"sb3-contrib": "sb3", "Tianshou": "tianshou"}


def ratio(above: Iterable[float], below: Iterable[float]) -> float:
    return median(a / b for a, b in zip(above, below, strict=True))


def floor(keel: Keel, options: argparse.Namespace) -> None:
    title = f"Whole training beside a bare mj_step loop, {CORES} threads"
    table(title, "Task", "Steps/s", "Floor", "Share", "Update, ms", "Heap check", "Whole guard")
    cases = [(task, task, MATCHED) for task in options.tasks]
    cases.append((f"{PENDULUM}, preset", PENDULUM, ["--preset"]))
    for name, task, settings in cases:
        run = keel.beside_floor(task, 10 * options.rounds, *settings)
        steps, epoch = run["batch_steps"][0], median(run["epoch_seconds"])
        row(
            name,
            f"{steps / epoch:,.0f}",
            f"{steps / median(run['floor_seconds']):,.0f}",
            f"{ratio(run['floor_seconds'], run['epoch_seconds']):.0%}",
            f"{1000 * median(run['update_seconds']):.1f}",
            f"{median(run['heap_seconds']) / epoch:.3%}",
            f"{median(run['guard_seconds']) / epoch:.3%}",
        )


def robots(keel: Keel, options: argparse.Namespace) -> None:
    title = f"The example robots beside a bare mj_step loop, {CORES} threads"
    table(title, "Robot", "Sampling, steps/s", "Floor", "Sampling's share", "Whole training's")
    for name in ("quadruped", "arm"):
        file = HERE.parent / f"examples/robots/{name}.yaml"
        run = keel.beside_floor(str(file), 10 * options.rounds, "--preset")
        steps, bare = run["batch_steps"][0], run["floor_seconds"]
        row(
            name,
            *(f"{steps / median(times):,.0f}" for times in (run["sample_seconds"], bare)),
            *(f"{ratio(bare, run[times]):.0%}" for times in ("sample_seconds", "epoch_seconds")),
        )


def scaling(keel: Keel, options: argparse.Namespace) -> None:
    table("Ten times the batch", "Fisher product", "Update time", "Peak tensor bytes")
    for fisher in ("closed_form", "autograd"):
        pairs = [
            [
                keel.beside_floor(
                    PENDULUM, 3, *MATCHED, f"algo.fisher={fisher}", f"sampler.batch_steps={rows}"
                )
                for rows in (10 * BATCH_STEPS, BATCH_STEPS)
            ]
            for _ in range(2 * options.rounds)
        ]
        growth = [
            median(median(large[name]) / median(small[name]) for large, small in pairs)
            for name in ("update_seconds", "memory_peak")
        ]
        row(fisher, *(f"{value:.1f}x" for value in growth))


def builds(keel: Keel, options: argparse.Namespace) -> None:
    title = f"Matched work beside {options.against}, in steps/s"
    table(title, "Task", "This build", "The other", "Ratio")
    sides = (keel, Keel(options.against))
    for task in options.tasks:
        pairs = [
            [side.matched(task, 10).steps_per_second for side in sides]
            for _ in range(2 * options.rounds)
        ]
        ours, theirs = zip(*pairs, strict=True)
        row(task, f"{median(ours):,.0f}", f"{median(theirs):,.0f}", f"{ratio(ours, theirs):.2f}x")


def ranks(keel: Keel, options: argparse.Namespace) -> None:
    table("MPI on Ant-v5, in steps/s", "Two ranks of one thread", "One process of two", "Ratio")
    pairs = [
        [keel.matched("Ant-v5", 4, threads=n, ranks=2 // n).steps_per_second for n in (1, 2)]
        for _ in range(5 * options.rounds)
    ]
    split, whole = zip(*pairs, strict=True)
    row(f"{median(split):,.0f}", f"{median(whole):,.0f}", f"{ratio(split, whole):.0%}")


def constrained(keel: Keel, options: argparse.Namespace) -> None:
    algorithms = ("cpo", "trpo_lagrangian")
    table("Steps/s with one limit, as a share of TRPO's", "Task", *algorithms)
    limited = [[f"algo.name={name}", "algo.limits.speed=25"] for name in algorithms]
    for task in (task for task in options.tasks if task != PENDULUM):
        rounds = [
            [
                keel.matched(task, 8, "env.speed_limit=0.5", *settings).steps_per_second
                for settings in ([], *limited)
            ]
            for _ in range(options.rounds)
        ]
        plain, *others = zip(*rounds, strict=True)
        row(task, *(f"{ratio(speeds, plain):.0%}" for speeds in others))


def peers(keel: Keel, options: argparse.Namespace) -> None:
    others = Peers(options.peer_environment)
    columns = ["Its envs, threads", "Its steps/s", "Speed", "Update speed", "Peak memory"]
    table("Matched work: Keel as a multiple of each peer", "Task", "Peer", *columns)
    held = Keel(options.build, "ATEN_CPU_CAPABILITY=avx2")
    for task, (name, peer) in product(options.tasks, PEERS.items()):
        best = others.fastest(peer, task)
        sides = {task: keel}
        if task == PENDULUM:
            sides[f"{task}, Keel held to AVX2"] = held
        for label, side in sides.items():
            pairs = [
                (side.matched(task, 5), others.matched(best, task, 5))
                for _ in range(options.rounds)
            ]
            row(
                label,
                name,
                f"{best[1]}{' processes' * best[0].endswith('processes')}, {best[2]}",
                f"{median(b.steps_per_second for _, b in pairs):,.0f}",
                f"{median(a.steps_per_second / b.steps_per_second for a, b in pairs):.1f}x",
                f"{median(b.update_seconds / a.update_seconds for a, b in pairs):.1f}x",
                f"{median(a.peak_bytes / b.peak_bytes for a, b in pairs):.2f}x",
            )


def python(keel: Keel, options: argparse.Namespace) -> None:
    others = Peers(options.peer_environment)
    package = keel_beside_peers(options.peer_environment)
    columns = ["Task", "Keel's subprocesses", "Peer", "Its envs", "Steps/s", "Its", "Ratio"]
    table("Matched work on Python's environments", *columns)
    for family, name, counts in [("gym", "sb3-contrib", (0, CORES)), ("envpool", "Tianshou", (0,))]:
        best = others.fastest(PEERS[name], "Hopper-v5")
        task = f"{family}:Hopper-v5"
        for count in counts:
            settings = [f"sampler.envs={best[1]}", f"env.subprocesses={count}"]
            pairs = [
                (package.matched(task, 8, *settings), others.matched(best, "Hopper-v5", 8))
                for _ in range(options.rounds)
            ]
            ours, theirs = ([pair[side].steps_per_second for pair in pairs] for side in (0, 1))
            speeds = (f"{median(ours):,.0f}", f"{median(theirs):,.0f}")
            row(task, count, name, best[1], *speeds, f"{ratio(ours, theirs):.1f}x")


def envpool(keel: Keel, options: argparse.Namespace) -> None:
    envs, epochs = 32, 12
    others = Peers(options.peer_environment)
    package = keel_beside_peers(options.peer_environment)
    title = f"Matched work on EnvPool beside a bare loop, {envs} environments"
    table(title, "Task", "Steps/s", "The loop's", "Share")
    for task in options.tasks:
        pairs = [
            (
                package.matched(f"envpool:{task}", epochs, f"sampler.envs={envs}").steps_per_second,
                others.matched(("envpool", envs, 1), task, epochs).steps_per_second,
            )
            for _ in range(options.rounds)
        ]
        ours, bare = zip(*pairs, strict=True)
        row(task, f"{median(ours):,.0f}", f"{median(bare):,.0f}", f"{ratio(ours, bare):.0%}")


def solve(keel: Keel, options: argparse.Namespace) -> None:
    others = Peers(options.peer_environment)
    table(f"From launch to 9,100 on {PENDULUM}", "Seed", "Keel, s", "sb3-contrib, s", "Ratio")
    ratios = []
    for seed in range(1, 6):
        ours, rows = keel.train(
            ["trpo", PENDULUM, f"seed={seed}", "evaluation.stop_at_return=9100"]
        )
        if float(rows[-1]["eval_return"] or 0) < 9100:
            raise SystemExit(f"Keel did not solve the task on seed {seed}")
        theirs = others.launch("solve", PENDULUM, 1, 1, seed)
        ratios.append(theirs.seconds / ours.seconds)
        row(seed, f"{ours.seconds:.1f}", f"{theirs.seconds:.1f}", f"{ratios[-1]:.1f}x")
    row("median", "", "", f"{median(ratios):.1f}x")


def main() -> None:
    every = (floor, robots, builds, scaling, ranks, constrained, peers, python, envpool, solve)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(
        prog="./run bench", description=__doc__, epilog="`./run bench defaults` gives scores."
    )
    parser.add_argument("parts", nargs="*", choices=parts, help="which to run [all]")
    parser.add_argument(
        "--tasks",
        nargs="+",
        default=TASKS,
        help="for floor, builds, constrained, peers and envpool",
    )
    parser.add_argument("--against", type=Path, help="for builds: another checkout's build folder")
    parser.add_argument("--rounds", type=int, default=3, help="more is slower and steadier [3]")
    parser.add_argument("--build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--peer-environment", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.against is None:
        if "builds" in options.parts:
            parser.error("builds needs --against")
        del parts["builds"]
    elif not (options.against / "bin/keel").is_file():
        parser.error(f"{options.against} has no bin/keel; run `./run build` in its checkout")
    for name in options.parts or parts:
        parts[name](Keel(options.build), options)


if __name__ == "__main__":
    main()
