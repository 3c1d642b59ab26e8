#!/usr/bin/env python3
"""Times `gloudsim auction` on seeded bids, at one size and at ten times it.

Each time is the best of several runs of the whole command, reading the files included. CPU time is given too,
since other work on the machine disturbs it less.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

PROFILES = ["demanding", "restricted", "relaxed"]
# The seconds between bids. At 12 s they ask for about half of what 1,000 providers have.
GAPS = {"steady": 12.0, "overloaded": 1.0, "at once": 0.0}


def write_providers(path: Path, count: int) -> None:
    """Writes providers of 8 to 64 VMs of the smallest type."""
    rng = random.Random(1)
    with path.open("w") as file:
        file.write("mips,memory_mib,ask\n")
        for _ in range(count):
            size = rng.choice([8, 16, 32, 64])
            file.write(f"{size * 1000},{size * 1024},{rng.uniform(0.02, 0.04):.6f}\n")


def write_bids(path: Path, count: int, gap_s: float) -> None:
    """Writes bids for one to four VMs of each of one to three types."""
    rng = random.Random(2)
    now = 0.0
    with path.open("w") as file:
        counts = ",".join(f"count_{kind}" for kind in range(5))
        file.write(f"submit_s,length_s,{counts},price,profile,converts,min_reputation\n")
        for _ in range(count):
            now += gap_s * rng.expovariate(1)
            kinds = rng.sample(range(5), rng.randint(1, 3))
            counts = ",".join(str(rng.randint(1, 4) if k in kinds else 0) for k in range(5))
            terms = f"{rng.uniform(0.025, 0.06):.6f},{rng.choice(PROFILES)},{rng.randint(0, 1)}"
            minimum = 0.97 if rng.random() < 0.1 else 0
            file.write(f"{now:.3f},{rng.uniform(600, 10800):.3f},{counts},{terms},{minimum}\n")


def best_time(command: list[str], runs: int) -> tuple[float, float, int]:
    """Returns the least wall and CPU seconds that the command took, and the bids that it served."""
    times, cpu_times = [], []
    output = b""
    for _ in range(runs):
        start, before = time.perf_counter(), os.times()
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        times.append(time.perf_counter() - start)
        after = os.times()
        cpu_times.append(after.children_user + after.children_system - before.children_user - before.children_system)
    return min(times), min(cpu_times), json.loads(output)["mechanisms"][0]["served"]


def main() -> None:
    """Prints a row for each kind of load."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloudsim", default="target/release/gloudsim")
    parser.add_argument("--bids", type=int, default=100_000)
    parser.add_argument("--providers", type=int, default=1_000)
    parser.add_argument("--mechanism", default="faircloud")
    parser.add_argument("--load", choices=GAPS, action="append")
    parser.add_argument("--runs", type=int, default=2)
    args = parser.parse_args()
    print(f"| load | {args.bids:,} bids | CPU | served | {10 * args.bids:,} bids | CPU | served | ratio | of CPU |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        bids, providers = Path(folder, "bids.csv"), Path(folder, "providers.csv")
        write_providers(providers, args.providers)
        command = [args.gloudsim, "auction", "--bids", str(bids), "--providers", str(providers)]
        command += ["--mechanism", args.mechanism, "--json"]
        for load in args.load or GAPS:
            results = []
            for count in (args.bids, 10 * args.bids):
                write_bids(bids, count, GAPS[load])
                results.append(best_time(command, args.runs))
            cells = " | ".join(f"{wall:.2f} s | {cpu:.2f} s | {served:,}" for wall, cpu, served in results)
            small, large = results
            print(f"| {load} | {cells} | {large[0] / small[0]:.1f} | {large[1] / small[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
