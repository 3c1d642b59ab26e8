#!/usr/bin/env python3
"""How true a task's process is to its workload row: length, memory, the moment of a kill, and CPU.

Everything is observed from outside, through /proc, while `gloudsim run` replays a small workload.
"""

import argparse
import contextlib
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

LENGTH_S = 10.0
SIZES_MIB = [0.25, 1, 10, 80, 240]
OFFSETS_S = [0.25, 0.777, 1.5, 2.03, 3.333, 4.9]
SHARES = [0.1, 0.5, 0.9]
BURN_S = 4.0


@dataclass
class Task:
    """A row of the workload, and what was seen of its first process."""

    submit_s: float
    length_s: float
    memory_mib: float = 1
    cpu: float = 0
    failure_s: float | None = None
    born: float = 0
    died: float = 0
    private_mib: float = 0
    cpu_readings: list[tuple[float, float]] = field(default_factory=list)


def descendants(pid: int) -> Iterator[int]:
    """The processes beneath this one, without looking beneath a task."""
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (thread / "children").read_text().split()):
                yield child
                if Path(f"/proc/{child}/comm").read_text() != "gloudsim-task\n":
                    yield from descendants(child)


def first_attempt_of(pid: int) -> int | None:
    """The position in the workload of the task whose first attempt this process is."""
    with contextlib.suppress(OSError, ValueError):
        program, label, *_ = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
        task, _, attempt = label.split("-")
        if program.endswith("/gloudsim-task") and attempt == "a1":
            return int(task[1:])
    return None


def sample(pid: int, task: Task) -> None:
    """Reads a process's private memory and CPU time."""
    with contextlib.suppress(OSError):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        task.private_mib = sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) / 1024
        task.cpu_readings.append((time.monotonic(), int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9))


def observe(gloudsim: str, backend: str, tasks: list[Task]) -> None:
    """Replays the tasks, and fills in what is seen of them."""
    with tempfile.TemporaryDirectory() as folder:
        rows = ["job,submit_s,length_s,memory_mib,cpu,failures"]
        for job, task in enumerate(tasks):
            failure = f"{task.failure_s}:kill" if task.failure_s else ""
            rows.append(f"{job},{task.submit_s},{task.length_s},{task.memory_mib},{task.cpu},{failure}")
        Path(folder, "workload.csv").write_text("\n".join(rows) + "\n")
        keys = ["checkpoint.policy=none", f"checkpoint.backend={backend}", "task.cpu=trace", "cluster.vms=1"]
        command = [gloudsim, "run", "--workload", "workload.csv", "--out", "out", *(f"--set={key}" for key in keys)]
        run = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        watched: dict[int, tuple[int, Task]] = {}
        while run.poll() is None:
            for pid in descendants(run.pid) if not all(task.born for task in tasks) else ():
                index = first_attempt_of(pid)
                if index is not None and not tasks[index].born:
                    tasks[index].born = time.monotonic()
                    watched[os.pidfd_open(pid)] = (pid, tasks[index])
            for handle in select.select(list(watched), [], [], 0.001)[0]:
                watched.pop(handle)[1].died = time.monotonic()
                os.close(handle)
            for pid, task in watched.values():
                # Twice in its life: once it has its memory, and a whole number of ticks later.
                moments = [0.5, task.length_s - 0.5][len(task.cpu_readings) :]
                if moments and not task.failure_s and time.monotonic() - task.born >= moments[0]:
                    sample(pid, task)
        if run.returncode != 0:
            sys.exit("gloudsim run failed")


def measure(gloudsim: str, backend: str) -> list[tuple[str, str, str, bool]]:
    """Each figure: what it is, what was seen, its target, and whether that is met."""
    lasting = [Task(0.1 * index, LENGTH_S) for index in range(5)]
    sized = [Task(0.5 + 0.2 * index, 2, size) for index, size in enumerate(SIZES_MIB)]
    killed = [Task(3 + 0.05 * index, offset + 0.1, failure_s=offset) for index, offset in enumerate(OFFSETS_S)]
    observe(gloudsim, backend, lasting + sized + killed)
    burning = [Task(BURN_S * index, BURN_S, cpu=share) for index, share in enumerate(SHARES)]
    observe(gloudsim, backend, burning)

    drift = max(abs(task.died - task.born - LENGTH_S) for task in lasting) / LENGTH_S
    figures = [(f"length, worst of {len(lasting)} tasks of {LENGTH_S:g} s", f"{drift:.3%} off", "0.5%", drift <= 0.005)]
    for task in sized:
        met = abs(task.private_mib - task.memory_mib) <= max(0.02 * task.memory_mib, 1)
        figures.append((f"memory of {task.memory_mib:g} MiB", f"{task.private_mib:.2f} MiB", "2% or 1 MiB", met))
    miss = max(abs(task.died - task.born - offset) for task, offset in zip(killed, OFFSETS_S, strict=True))
    figures.append((f"kill, worst of {len(killed)}", f"{miss * 1000:.1f} ms off", "20 ms", miss <= 0.02))
    for task in burning:
        (start, before), (end, after) = task.cpu_readings
        share = (after - before) / (end - start)
        figures.append((f"CPU of {task.cpu:.0%}", f"{share:.1%}", "3 points", abs(share - task.cpu) <= 0.03))
    return figures


def main() -> None:
    """Prints the figures, and fails if one misses its target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloudsim", default="target/release/gloudsim", type=os.path.abspath)
    parser.add_argument("--backend", default="auto", help="the back end, which decides how tasks are launched")
    arguments = parser.parse_args()
    figures = measure(arguments.gloudsim, arguments.backend)
    for name, seen, target, met in figures:
        print(f"{name:36}{seen:>14}   within {target:12}{'met' if met else 'MISSED'}")
    sys.exit(not all(met for *_, met in figures))


if __name__ == "__main__":
    main()
