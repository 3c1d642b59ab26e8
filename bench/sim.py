#!/usr/bin/env python3
"""Times virtual time beside simcore and SimGrid, or with --month at the size of Google's whole trace.

It needs `cargo build --release --bins --example engine`, g++ and Debian's libsimgrid-dev. The peers' mean WPR must
agree with ours, so that all are known to do the same job.
"""

import argparse
import functools
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import table

BENCH = Path(__file__).resolve().parent
RELEASE = BENCH.parent / "target" / "release"
VMS, INTERVAL_S, ROUNDS = 1000, 110, 5
# Arrivals a second that ask for 80% and 120% of the cores.
LOADS = {"80%": 10.67, "120%": 16.0}


def timed(*command: object) -> tuple[float, float, str]:
    """Returns a command's seconds, peak GiB and output."""
    began = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert process.stdout
    output = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 2**20, output


@functools.cache
def build_peers(folder: Path) -> tuple[Path, Path]:
    """Builds the simcore and the SimGrid model, and returns them."""
    simcore, simgrid = folder / "release" / "simcore-peer", folder / "simgrid-peer"
    manifest, source = BENCH / "peers" / "simcore" / "Cargo.toml", BENCH / "peers" / "simgrid.cpp"
    subprocess.run(["cargo", "build", "-qr", "--manifest-path", manifest, "--target-dir", folder], check=True)
    subprocess.run(["g++", "-O2", "-std=c++17", source, "-o", simgrid, "-lsimgrid"], check=True)
    return simcore, simgrid


def compare(args: argparse.Namespace, work: Path, load: str, checkpoints: bool) -> None:
    """Prints the rows of one workload. Ours and the peer take turns, and the best time of each counts."""
    simcore, simgrid = build_peers(args.peers)
    csv, parquet, scenario = work / "w.csv", work / "w.parquet", work / "s.toml"
    for out in (csv, parquet):
        shape = ["--model", "plain", "--rate", LOADS[load], "--killed", 0.3 if checkpoints else 0]
        timed(args.gloudsim, "trace", "synth", "--tasks", args.tasks, *shape, "--out", out, "--force")
    policy = f'policy = "fixed", interval_s = {INTERVAL_S}' if checkpoints else 'policy = "none"'
    scenario.write_text(
        f"""workload.path = "{parquet}"
        cluster = {{ vms = {VMS}, memory_mib = 16384, cores = 8 }}
        scheduler.placement = "first-fit"
        checkpoint = {{ {policy} }}
        costs = {{ launch_s = 0, checkpoint_s = 1, restore_s = 2 }}
        output.format = "parquet"
        """
    )
    peer = (csv, VMS, INTERVAL_S if checkpoints else 0)

    def inner(*command: object) -> list[float]:
        return [float(word) for word in timed(*command)[2].split()]

    engines, cores = zip(*[(inner(args.engine, scenario), inner(simcore, *peer)) for _ in range(ROUNDS)], strict=True)
    sim = (args.gloudsim, "sim", scenario, "--out", work / "out", "--force", "--json")
    sims, grids = zip(*[(timed(*sim), timed(simgrid, *peer, work / "grid.csv")) for _ in range(2)], strict=True)
    engine, core, ours, grid = min(engines), min(cores), min(sims), min(grids)
    wprs = [engine[1], core[1], json.loads(ours[2])["mean_wpr"], float(grid[2])]
    if max(wprs) - min(wprs) > 1e-4:
        raise SystemExit(f"the mean WPRs differ: {wprs}")
    case = f"{load} load, {'with' if checkpoints else 'no'} checkpoints"
    rows: list[tuple[str, float, str, float, float | None]] = [
        ("Engine", engine[0], "simcore", core[0], 2 if checkpoints else 1),
        ("`gloudsim sim`", ours[0], "SimGrid", grid[0], 10),
    ]
    if checkpoints and load == "80%":
        # Next to nothing queues at this load, so backfilling changes only that every checkpoint is an event.
        scenario.write_text(scenario.read_text() + 'scheduler.queue = "easy"')
        stepwise = min(inner(args.engine, scenario) for _ in range(2))
        rows.append(("Engine under `easy`", stepwise[0], "simcore under FCFS", core[0], None))
    for job, our_s, name, their_s, target in rows:
        our, their = (f"{args.tasks / seconds / 1e6:.3g}M" for seconds in (our_s, their_s))
        table.row(f"{job}, {case}", f"{our} tasks/s", f"{name} {their}", their_s / our_s, target)


def month(args: argparse.Namespace, work: Path) -> None:
    """Prints the time and memory of 25 million tasks shaped like Google's, on 12,583 VMs under Young's interval."""
    workload = work / "month.parquet"
    timed(args.gloudsim, "trace", "synth", "--tasks", 25_000_000, "--out", workload)
    keys = ["cluster.vms=12583", "cluster.memory_mib=32000", "cluster.cores=8", "output.format=parquet"]
    keys += ["costs.launch_s=0", "costs.checkpoint_s=1", "costs.restore_s=2"]
    settings = [word for key in keys for word in ("--set", key)]
    seconds, gib, output = timed(
        args.gloudsim, "sim", "--workload", workload, "--out", work / "out", "--json", *settings
    )
    summary = json.loads(output)
    job = f"A month: {summary['finished']:,} tasks, {summary['checkpoints']:,} checkpoints, 12,583 VMs"
    table.limit(job, f"{seconds:.1f} s, {gib:.2f} GiB", "60 s, 4 GiB", seconds < 60 and gib < 4)


def main() -> None:
    """Prints the rows that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloudsim", default=RELEASE / "gloudsim")
    parser.add_argument("--engine", default=RELEASE / "examples" / "engine")
    parser.add_argument("--peers", type=Path, default=RELEASE.parent / "peers", help="where the peers are built")
    parser.add_argument("--tasks", type=int, default=1_000_000)
    parser.add_argument("--load", choices=LOADS, nargs="*", default=list(LOADS))
    parser.add_argument("--month", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.month:
            return month(args, Path(folder))
        for load in args.load:
            for checkpoints in (False, True):
                compare(args, Path(folder), load, checkpoints)


if __name__ == "__main__":
    main()
