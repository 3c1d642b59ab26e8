#!/usr/bin/env python3
"""For how long a checkpoint makes a task stand still, beside a bare `criu dump` and a plain write and sync.

Ours are the costs in `events.csv`, which the tasks measure themselves. The bare dump is of the same process, to the
same folder. The peers keep their last two files, as a run does, since memory that was just freed is quicker to fill.
Each figure is the median of three rounds' medians. It needs root and CRIU.
"""

import argparse
import csv
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import table
from fidelity import descendants, first_attempt_of

SIZES_MIB = [10, 80, 240]
SAMPLES = 9
ROUNDS = 3
INTERVAL_S = 0.3
KEPT = 2


def start(gloudsim: str, folder: Path, size: int, length_s: float, keys: list[str]) -> "subprocess.Popen[bytes]":
    """Starts a run of one task, whose store and results are in `folder`."""
    (folder / "store").mkdir()
    (folder / "workload.csv").write_text(f"job,length_s,memory_mib\n1,{length_s},{size}\n")
    (folder / "scenario.toml").write_text(f'[cluster]\nvms = 1\n[[stores]]\nname = "s"\npath = "{folder}/store"\n')
    command = [gloudsim, "run", "scenario.toml", "--workload", "workload.csv", "--out", "out"]
    command += [f"--set=checkpoint.{key}" for key in keys]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def ours(gloudsim: str, root: str, size: int, *keys: str) -> float:
    """The cost of a checkpoint."""
    with tempfile.TemporaryDirectory(dir=root) as folder:
        fixed = ["policy=fixed", f"interval_s={INTERVAL_S}", *keys]
        if start(gloudsim, Path(folder), size, (SAMPLES + 0.5) * INTERVAL_S, fixed).wait() != 0:
            raise SystemExit(f"gloudsim run failed with {keys}; `gloudsim doctor` may tell why")
        with Path(folder, "out/events.csv").open() as events:
            return statistics.median(float(row["cost_s"]) for row in csv.DictReader(events) if row["operation_s"])


def bare_dump(gloudsim: str, root: str, size: int) -> float:
    """The time of `criu dump`."""
    with tempfile.TemporaryDirectory(dir=root) as folder:
        run = start(gloudsim, Path(folder), size, 600, ["policy=none", "backend=criu"])
        tasks: list[int] = []
        while not tasks and run.poll() is None:
            time.sleep(1)
            tasks = [pid for pid in descendants(run.pid) if first_attempt_of(pid) == 0]
        if not tasks:
            raise SystemExit("gloudsim run failed with CRIU; `gloudsim doctor` may tell why")
        times = []
        try:
            for number in range(SAMPLES):
                time.sleep(INTERVAL_S)
                images = f"{folder}/{number}"
                os.mkdir(images)
                command = ["criu", "dump", "--leave-running", "--manage-cgroups=ignore", f"-t{tasks[0]}", "-D", images]
                began = time.perf_counter()
                subprocess.run(command, check=True, capture_output=True)
                times.append(time.perf_counter() - began)
                shutil.rmtree(f"{folder}/{number - KEPT}", ignore_errors=True)
        finally:
            run.send_signal(signal.SIGINT)
            run.wait()
        return statistics.median(times)


def plain_write(root: str, size: int) -> float:
    """The time to write and sync so many random bytes."""
    data, times = os.urandom(size << 20), []
    with tempfile.TemporaryDirectory(dir=root) as folder:
        for number in range(SAMPLES):
            time.sleep(INTERVAL_S)
            began = time.perf_counter()
            with Path(folder, str(number)).open("wb", buffering=0) as file:
                file.write(data)
                os.fsync(file.fileno())
            times.append(time.perf_counter() - began)
            Path(folder, str(number - KEPT)).unlink(missing_ok=True)
    return statistics.median(times)


def one_round(gloudsim: str, root: str, size: int) -> list[float]:
    """Each peer, and straight after it the modes that it is compared with."""
    return [
        bare_dump(gloudsim, root, size),
        ours(gloudsim, root, size, "backend=criu"),
        plain_write(root, size),
        ours(gloudsim, root, size, "backend=native"),
        ours(gloudsim, root, size, "backend=native", "copy_on_write=true"),
    ]


def main() -> None:
    """Prints a row for each size and mode."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloudsim", default="target/release/gloudsim", type=os.path.abspath)
    parser.add_argument("--store", default="/dev/shm", type=os.path.abspath, help="where all of it is written")
    parser.add_argument("--sizes", default=SIZES_MIB, type=int, nargs="+", metavar="MIB")
    arguments = parser.parse_args()
    for size in arguments.sizes:
        rounds = [one_round(arguments.gloudsim, arguments.store, size) for _ in range(ROUNDS)]
        dump, criu, write, native, forked = map(statistics.median, zip(*rounds, strict=True))
        for mode, cost, peer, theirs, target in [
            ("`criu`", criu, "`criu dump`", dump, 1 / 1.15),
            ("`native`", native, "write and sync", write, 1 / 1.25),
            ("copy-on-write", forked, "`criu dump`", dump, 10),
        ]:
            job = f"Standstill at {size} MiB, {mode}"
            table.row(job, f"{cost * 1000:.1f} ms", f"{peer} {theirs * 1000:.1f} ms", theirs / cost, target)


if __name__ == "__main__":
    main()
