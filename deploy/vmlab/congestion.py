"""`deploy/lab bench`: what 1 to 5 simultaneous checkpoints cost on one NFS server and on DM-NFS.

It repeats Table IV of the GloudSim paper. Each server is a VM whose link is capped, so that the servers are the limit
and not this machine's cores. A run without the caps shows how much the cores add.
"""

from statistics import fmean
from typing import TypedDict

from . import cluster, host
from .acceptance import SCENARIOS
from .cluster import Vm
from .host import LabError
from .playbooks import Layout, Row, Testbed, read_table, write_table

LAYOUT = Layout(master=Vm(1), agents=[Vm(1), Vm(2)], stores=[Vm(number) for number in range(3, 8)])
DEGREES = range(1, len(LAYOUT.stores) + 1)
MEMORY_MIB = 4
LINK_BYTES_S = 1 << 20


class Result(TypedDict):
    """The checkpoints of one layout and degree, in seconds."""

    layout: str
    simultaneous: int
    checkpoints: int
    min_cost_s: float
    mean_cost_s: float
    max_cost_s: float
    mean_operation_s: float


def measure(testbed: Testbed, repeats: int) -> list[Result]:
    rounds = [degree for _ in range(repeats) for degree in DEGREES]
    write_table(testbed.out / "workload.csv", workload(rounds))
    testbed.play("deploy.yml")
    uncapped = run(testbed, "dm-nfs-uncapped", LAYOUT.stores, rounds)
    for store in LAYOUT.stores:
        # What leaves the bridge by a VM's tap is what that VM receives.
        cap = ("tbf", "rate", f"{LINK_BYTES_S}bps", "burst", "32kb", "limit", "16mb")
        host.run(*cluster.INSIDE, "tc", "qdisc", "replace", "dev", store.tap, "root", *cap)
    return [*run(testbed, "nfs", LAYOUT.stores[:1], rounds), *run(testbed, "dm-nfs", LAYOUT.stores, rounds), *uncapped]


def task_numbers(rounds: list[int], index: int) -> list[str]:
    return [str(10 * index + place) for place in range(rounds[index])]


def workload(rounds: list[int]) -> list[Row]:
    """One job. The tasks of a round start together, when those of the round before have finished."""
    sizes = {"length_s": "5.9", "memory_mib": str(MEMORY_MIB)}
    return [
        {"job": "1", "task": task, **sizes, "after": " ".join(task_numbers(rounds, index - 1) if index else [])}
        for index in range(len(rounds))
        for task in task_numbers(rounds, index)
    ]


def run(testbed: Testbed, name: str, stores: list[Vm], rounds: list[int]) -> list[Result]:
    testbed.play(
        "run.yml",
        gloudsim_run=name,
        gloudsim_workload=testbed.out / "workload.csv",
        gloudsim_scenario=SCENARIOS / "bench.toml",
        gloudsim_stores=[vm.name for vm in stores],
    )
    events = read_table(testbed.out / name / "events.csv")
    if faults := [event for event in events if event["fault"] == "1"]:
        raise LabError(f"the run {name} was disturbed: {faults[0]}")
    by_degree: dict[int, list[Row]] = {degree: [] for degree in DEGREES}
    for index, degree in enumerate(rounds):
        tasks = task_numbers(rounds, index)
        taken = [event for event in events if event["event"] == "checkpoint" and event["task"] in tasks]
        # A checkpoint's event is at its commit.
        starts = [float(event["time_s"]) - float(event["operation_s"]) for event in taken]
        if len(taken) != degree or max(starts) >= min(float(event["time_s"]) for event in taken):
            raise LabError(f"round {index + 1} of {name} lacks {degree} checkpoints at once; is the machine too busy?")
        by_degree[degree] += taken
    return [summarise(name, degree, taken) for degree, taken in by_degree.items()]


def summarise(layout: str, degree: int, checkpoints: list[Row]) -> Result:
    costs = [float(event["cost_s"]) for event in checkpoints]
    return Result(
        layout=layout,
        simultaneous=degree,
        checkpoints=len(costs),
        min_cost_s=min(costs),
        mean_cost_s=fmean(costs),
        max_cost_s=max(costs),
        mean_operation_s=fmean(float(event["operation_s"]) for event in checkpoints),
    )


def table(results: list[Result]) -> str:
    lines = [f"{'seconds':32}" + "".join(f"{f'N={degree}':>7}" for degree in DEGREES)]
    for layout in dict.fromkeys(result["layout"] for result in results):
        rows = [result for result in results if result["layout"] == layout]
        for label, values in (
            ("cost, min", [row["min_cost_s"] for row in rows]),
            ("cost, mean", [row["mean_cost_s"] for row in rows]),
            ("cost, max", [row["max_cost_s"] for row in rows]),
            ("operation, mean", [row["mean_operation_s"] for row in rows]),
        ):
            lines.append(f"{layout:17}{label:15}" + "".join(f"{value:7.2f}" for value in values))
    return "\n".join(lines)
