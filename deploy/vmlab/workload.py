"""The workload of `deploy/lab test`: six tasks that are killed early, and then outlast the lab's faults."""

import os
from pathlib import Path

from . import host
from .host import LabError
from .playbooks import Row, Testbed, read_table, write_table

TASKS = 6

# How long the shortest task runs in the lab.
SHORTEST_S = 65


def make(testbed: Testbed, path: Path) -> tuple[str, float]:
    """Writes the workload to `path`. Returns where it is from, and the time scale that fits it to the lab."""
    data = Path(os.environ.get("GLOUDSIM_DATA", host.REPOSITORY / "../shared/data"))
    parts = sorted(data.glob("google-2011/task_events/part-0000?-*"))
    if parts:
        host.run(testbed.binary, "trace", "import", *parts, "--out", path)
        origin, rows = "the Google 2011 trace", alike(read_table(path))
    else:
        origin = "a made-up workload (GLOUDSIM_DATA has no Google 2011 trace)"
        rows = [
            {"job": f"{job}", "length_s": f"{SHORTEST_S + job}", "memory_mib": "8", "failures": f"{15 + job}:kill"}
            for job in range(TASKS)
        ]
    write_table(path, rows)
    return origin, SHORTEST_S / min(map(length, rows))


def length(row: Row) -> float:
    return float(row["length_s"])


def alike(rows: list[Row]) -> list[Row]:
    """Tasks of different jobs that fail once, a quarter to half way through, and are most alike in length."""

    def fails_early(row: Row) -> bool:
        failures = row["failures"].split()
        return len(failures) == 1 and 0.25 * length(row) < float(failures[0].partition(":")[0]) < 0.5 * length(row)

    suitable = sorted({row["job"]: row for row in rows if fails_early(row)}.values(), key=length)
    choices = [suitable[first : first + TASKS] for first in range(len(suitable) - TASKS + 1)]
    if not choices:
        raise LabError(f"the trace under GLOUDSIM_DATA has fewer than {TASKS} jobs with a task that suits the lab")
    return min(choices, key=lambda choice: length(choice[-1]) / length(choice[0]))
