#!/usr/bin/env python3
"""Runs scenarios on real data live and, after a calibration, in virtual time, and prints how well the two agree."""

import argparse
import csv
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

DATA = Path(os.environ.get("GLOUDSIM_DATA", "../shared/data")).resolve()

# Tasks that fail, 100 to 300 s long and so 10 to 30 s here.
TRACE = f"""
[workload]
path = "{DATA / "google-2011"}"
min_length_s = 100
max_length_s = 300
min_failures = 1
tasks = 60
time_scale = 0.1
max_memory_mib = 16
arrivals = "fixed"
arrival_unit = "task"
arrival_interval_s = 0.3
"""

FIXED = ["checkpoint.policy=fixed", "checkpoint.interval_s=5"]
# More checkpoints than two cores and their disk can take.
FLOOD = ["checkpoint.mtbf_s=200", "workload.tasks=80", "workload.max_memory_mib=32", "workload.arrival_interval_s=0.2"]
# The back end and the keys of each case.
CASES = {
    "native": ("native", FIXED),
    "criu": ("criu", FIXED),
    "young": ("native", []),
    "young-criu": ("criu", []),
    "queued": ("native", [*FIXED, "cluster.memory_mib=80"]),
    "saturated": ("native", FLOOD),
}

# The paper's job of 1,000 minutes at a thousandth of its length, on one spot VM.
SPOT = f"""
workload = {{ path = "job.csv", time_scale = 0.001 }}
spot = {{ start = 2010-08-01, policy = "hour", checkpoint_s = 0.12 }}
[[cluster.groups]]
name = "spot"
vms = 1
prices = "{DATA / "spot-2010" / "us-west-1.linux.c1.medium.csv"}"
bid_usd = 0.081
"""


def run(gloudsim: str, folder: Path, *words: str) -> Any:
    """Returns what a command prints with --json."""
    done = subprocess.run([gloudsim, *words, "--force", "--json"], cwd=folder, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def walls(folder: Path) -> dict[tuple[str, str], float]:
    """Returns each task's wall time."""
    with (folder / "tasks.csv").open() as table:
        return {(row["job"], row["task"]): float(row["wall_s"]) for row in csv.DictReader(table)}


def twins(gloudsim: str, folder: Path, scenario: str, *keys: str) -> tuple[Any, Any]:
    """Returns the summaries of a live run and of its twin."""
    (folder / "s.toml").write_text(scenario)
    settings = ["s.toml", *(f"--set={key}" for key in keys), "--set=costs.file=costs.toml"]
    run(gloudsim, folder, "calibrate", settings[1], "--out=costs.toml", "--sizes=1,16,32", "--ticks-ms=100")
    live = run(gloudsim, folder, "run", *settings, "--out=live")
    return live, run(gloudsim, folder, "sim", *settings, "--out=twin")


def trace_row(gloudsim: str, folder: Path, case: str) -> str:
    """Returns the table's row for a case."""
    backend, keys = CASES[case]
    live, twin = twins(gloudsim, folder, TRACE, f"checkpoint.backend={backend}", *keys)
    expected = walls(folder / "twin")
    errors = sorted(abs(expected[task] / wall - 1) for task, wall in walls(folder / "live").items())
    split = live["time_split"]
    cells = [case, live["tasks"], live["checkpoints"], f"{split['queue_s'] / split['wall_s']:.0%}"]
    cells += [f"{live['mean_wpr']:.4f}", f"{twin['mean_wpr']:.4f}"]
    cells += [f"{sum(error <= 0.03 for error in errors) / len(errors):.0%}", f"{errors[-1]:.1%}"]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    """Prints a row for each case."""
    cases = [*CASES, "spot"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloudsim", default="target/release/gloudsim")
    parser.add_argument("--cases", nargs="*", choices=cases, default=cases)
    args = parser.parse_args()
    gloudsim = os.path.abspath(args.gloudsim)
    print("| case | tasks | checkpoints | time queued | mean WPR live | twin | wall times within 3% | worst |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in args.cases:
            if case != "spot":
                print(trace_row(gloudsim, folder, case), flush=True)
                continue
            (folder / "job.csv").write_text("job,length_s,memory_mib\n1,60000,32\n")
            for label, summary in zip(
                ("live", "twin"), twins(gloudsim, folder, SPOT, "checkpoint.backend=native"), strict=True
            ):
                counts = f"{summary['preemptions']} revocations, {summary['checkpoints']} checkpoints"
                print(f"\nSpot, {label}: ${summary['bill_usd']}, {summary['makespan_s']:.3f} s, {counts}")


if __name__ == "__main__":
    main()
