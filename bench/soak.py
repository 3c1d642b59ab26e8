#!/usr/bin/env python3
"""A live run with a real fault every 10 s. It must end with every task accounted for, flat memory and no leftovers.

The master, four agents and two stores live in namespaces that this script makes, so it needs `unshare`, `nsenter` and
`ip`, but not root. A process that keeps being killed cannot show a leak, so the master is killed only in the first
third of the run, and one agent is only ever frozen or cut off.
"""

import argparse
import contextlib
import csv
import itertools
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path

PERIOD_S = 10
FAULT_S = 6
TASKS_PER_S = 5
NEAR = ["near-1", "near-2", "near-3"]
STORES = ["store-1", "store-2"]
MASTER = "192.0.2.1"
PARTS = ["queue_s", "startup_s", "productive_s", "checkpoint_s", "lost_s", "overhead_s"]
FLAT_MIB = 2.0
SCENARIO = """
workload.path = "workload.csv"
cluster = { vms = 4, heartbeat_s = 0.5, timeout_s = 4 }
checkpoint = { backend = "native", policy = "fixed", interval_s = 1.5 }
stores = [{ name = "store-1", path = "store-1" }, { name = "store-2", path = "store-2" }]
"""


def shell(script: str) -> None:
    """Runs shell commands that must succeed."""
    subprocess.run(["sh", "-ec", script], check=True)


def write_workload(seconds: int, rng: random.Random) -> list[int]:
    """Writes tasks that arrive for so long, and returns the number of failures of each."""
    rows, failures = ["job,submit_s,length_s,memory_mib,failures"], []
    for job in range(seconds * TASKS_PER_S):
        length = rng.uniform(2, 12)
        offsets = sorted(rng.uniform(0, length) for _ in range(rng.choice([0, 0, 0, 1, 2])))
        kills = " ".join(f"{offset:.3f}:kill" for offset in offsets)
        rows.append(f"{job},{job / TASKS_PER_S},{length:.3f},{rng.choice([0.25, 1, 2])},{kills}")
        failures.append(len(offsets))
    Path("workload.csv").write_text("\n".join(rows) + "\n")
    return failures


class Testbed:
    """The processes of the run, in the current folder, and the faults that can befall them."""

    def __init__(self, gloudsim: str, rng: random.Random) -> None:
        self.gloudsim, self.rng = gloudsim, rng
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.memory: dict[int, list[float]] = {}
        for store in STORES:
            shell(f"mkdir {store}; mount -t tmpfs -o size=256m none {store}")
        shell("mkdir tmp shm; ip link set lo up")
        self.start("network", ["unshare", "--net", "sh", "-c", "touch far-exists; exec sleep infinity"])
        while not Path("far-exists").exists():
            time.sleep(0.05)
        self.far = f"nsenter --net --target {self.processes['network'].pid}"
        shell(f"ip link add near type veth peer name far netns {self.processes['network'].pid}")
        shell(f"ip address add {MASTER}/24 dev near; ip link set near up")
        shell(f"{self.far} ip address add 192.0.2.2/24 dev far; {self.far} ip link set far up")
        subprocess.run([gloudsim, "certs", "--out", "tls"], check=True, capture_output=True)
        self.start("master", [gloudsim, *f"master scenario.toml --out out --listen {MASTER} --tls tls".split()])
        for name in [*NEAR, "far"]:
            self.start_agent(name)

    def start(self, name: str, command: list[str]) -> None:
        """Starts a process, with a log of its name."""
        with Path(f"{name}.log").open("ab") as log:
            environment = os.environ | {"TMPDIR": str(Path("tmp").resolve())}
            self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def start_agent(self, name: str) -> None:
        """Starts an agent. The far one has a network of its own."""
        options = (
            f"agent --master {MASTER} --tls tls --name {name} --work-dir work/{name} --ramdisk shm --memory-mib 64"
        )
        self.start(name, [*(self.far.split() if name == "far" else []), self.gloudsim, *options.split()])

    def wait(self, seconds: float) -> None:
        """Lets time pass, and notes the private memory of the master and the far agent twice a second."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            for pid in (self.processes[name].pid for name in ("master", "far")):
                with contextlib.suppress(OSError, IndexError):
                    kib = Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]
                    self.memory.setdefault(pid, []).append(int(kib) / 1024)
            time.sleep(min(left, 0.5))

    def kill(self, name: str) -> None:
        """Kills a process, and stays away for a time that may or may not pass the master's timeout."""
        self.processes[name].kill()
        self.processes[name].wait()
        self.wait(self.rng.uniform(0, FAULT_S))

    def kill_master(self) -> None:
        """kill -9 of the master."""
        self.kill("master")
        self.start("master", [self.gloudsim, "resume", "out"])

    def kill_agent(self) -> None:
        """kill -9 of an agent."""
        name = self.rng.choice(NEAR)
        self.kill(name)
        self.start_agent(name)

    def freeze_agent(self) -> None:
        """SIGSTOP of an agent."""
        agent = self.processes[self.rng.choice([*NEAR, "far"])]
        agent.send_signal(signal.SIGSTOP)
        self.wait(self.rng.uniform(2, FAULT_S))
        agent.send_signal(signal.SIGCONT)

    def partition(self) -> None:
        """The far agent's link goes down."""
        shell(f"{self.far} ip link set far down")
        self.wait(self.rng.uniform(2, FAULT_S))
        shell(f"{self.far} ip link set far up")

    def fill_stores(self) -> None:
        """One store fills up, or both."""
        fillers = [Path(store, "filler") for store in self.rng.sample(STORES, self.rng.choice([1, 2]))]
        for _ in range(FAULT_S * 2):
            for filler in fillers:
                with contextlib.suppress(OSError), filler.open("ab", buffering=0) as file:
                    while file.write(bytes(1 << 18)):
                        pass
            self.wait(0.5)
        for filler in fillers:
            filler.unlink()

    def damage_checkpoints(self) -> None:
        """Bytes change in every checkpoint."""
        for _ in range(FAULT_S):
            for path in files(*STORES):
                with contextlib.suppress(OSError), path.open("r+b") as file:
                    file.seek(path.stat().st_size // 2)
                    file.write(b"damage")
            self.wait(1)

    def close(self) -> None:
        """Ends every process as an operator would."""
        for process in self.processes.values():
            process.terminate()
            process.send_signal(signal.SIGCONT)
            process.wait()
        shell("umount --lazy " + " ".join(STORES))


def files(*folders: str) -> Iterator[Path]:
    """Every file under folders that others are changing."""
    return (Path(root, name) for folder in folders for root, _, names in os.walk(folder) for name in names)


def task_processes() -> list[str]:
    """The processes whose program lies in the current folder."""
    found = []
    for link in Path("/proc").glob("[0-9]*/exe"):
        with contextlib.suppress(OSError):
            if link.readlink().is_relative_to(Path.cwd()):
                found.append(str(link.parent))
    return found


def inflict(bed: Testbed, seconds: int) -> Counter[str]:
    """Inflicts a fault in each period, each kind in turn, and waits for the run to end."""
    kinds: list[Callable[[], None]] = [bed.kill_master, bed.kill_agent, bed.freeze_agent, bed.partition]
    turns, dealt = itertools.cycle([*kinds, bed.fill_stores, bed.damage_checkpoints]), Counter[str]()
    began = time.monotonic()
    for due in range(PERIOD_S, seconds, PERIOD_S):
        bed.wait(began + due - time.monotonic())
        fault = next(turn for turn in turns if turn != bed.kill_master or due <= max(seconds / 3, PERIOD_S))
        print(f"{due:5} s  {fault.__doc__}", file=sys.stderr)
        fault()
        dealt[fault.__name__] += 1
    bed.processes["master"].wait(timeout=300)
    return dealt


def judge(bed: Testbed, failures: list[int]) -> dict[str, bool]:
    """What was found, and whether it is as it should be."""
    with Path("out/tasks.csv").open() as table:
        rows = sorted(csv.DictReader(table), key=lambda row: int(row["job"]))
    states = dict(Counter(row["state"] for row in rows))
    once = [int(row["job"]) for row in rows] == list(range(len(failures)))
    adding = sum(sum(Decimal(row[part]) for part in PARTS) == Decimal(row["wall_s"]) for row in rows)
    struck = [int(row["failures"]) for row in rows]
    left = [*files(*STORES, "tmp", "shm", "out/state"), *task_processes()]
    found = {
        f"{len(failures)} tasks, each with one row: {states}": once and list(states) == ["finished"],
        f"{adding} rows add up": adding == len(failures),
        f"{sum(struck)} of the workload's {sum(failures)} failures struck": struck == failures,
        f"{len(left)} files and processes left over {left[:5] or ''}": not left,
    }
    for name, role in [("master", "the last master"), ("far", "the far agent")]:
        readings = bed.memory[bed.processes[name].pid]
        quarter = len(readings) // 4
        early, late = statistics.median(readings[quarter : 2 * quarter]), statistics.median(readings[-quarter:])
        found[f"{role}: {early:.1f} MiB in its second quarter, {late:.1f} MiB in its last"] = late - early < FLAT_MIB
    return found


def main() -> int:
    """Runs the soak, and prints what it found."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloudsim", default="target/release/gloudsim", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--seconds", default=120, type=int, help="for how long tasks arrive (default: 120)")
    parser.add_argument("--seed", default=1, type=int)
    parser.add_argument("--folder", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.folder is None:
        folder = tempfile.mkdtemp(prefix="gloudsim-soak-")
        unshare = ["unshare", "--map-root-user", "--net", "--mount", sys.executable, *sys.argv, "--folder", folder]
        print(f"The logs and results are in {folder}", file=sys.stderr)
        return subprocess.run(unshare, check=False).returncode
    os.chdir(args.folder)
    rng = random.Random(args.seed)
    failures = write_workload(args.seconds, rng)
    Path("scenario.toml").write_text(SCENARIO)
    bed = Testbed(args.gloudsim, rng)
    try:
        print("inflicted:", dict(inflict(bed, args.seconds)))
        print("recorded: ", json.loads(Path("out/summary.json").read_text())["faults"])
        found = judge(bed, failures)
    finally:
        bed.close()
    left = list(files("work"))
    found[f"{len(left)} files left by the agents once stopped"] = not left
    for finding, sound in found.items():
        print("ok  " if sound else "FAIL", finding)
    return 0 if all(found.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
