#!/usr/bin/env python3
"""How far a live run scales on one machine: real tasks at once, launches a second, and agents on one master.

`tasks` needs about 8 GiB of memory and 21,000 free process ids. `launches` needs root and
`pip install hyperqueue`. `agents` needs the stand-in agents, from
`cargo build --release -p gloudsim-master --example stand_in_agents`.
"""

import argparse
import contextlib
import csv
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import table

LAUNCHES = 10_000
ROUNDS = 3
AGENTS = 2_000


@contextlib.contextmanager
def workload(rows: Iterable[tuple[float, float, float]]) -> Iterator[Path]:
    """A temporary folder with a workload of (submit_s, length_s, memory_mib)."""
    with tempfile.TemporaryDirectory(prefix="gloudsim-scale-") as name:
        lines = (f"1,{task},{submit:.6f},{length},{memory}\n" for task, (submit, length, memory) in enumerate(rows))
        Path(name, "workload.csv").write_text("job,task,submit_s,length_s,memory_mib\n" + "".join(lines))
        yield Path(name)


def start(gloudsim: str, folder: Path, command: str, *settings: str) -> subprocess.Popen[str]:
    """Starts a live run of the folder's workload."""
    options = [f"--set={setting}" for setting in ("checkpoint.policy=none", *settings)]
    arguments = [gloudsim, *command.split(), "--workload=workload.csv", "--out=out", "--force", "--json", *options]
    return subprocess.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(run: subprocess.Popen[str], tasks: int) -> dict[str, Any]:
    """The summary of a run in which every task must finish, undisturbed."""
    printed, said = run.communicate()
    summary: dict[str, Any] = json.loads(printed or "{}")
    if run.returncode != 0 or summary["finished"] != tasks or summary["disturbed"]:
        sys.exit(f"the run failed or was disturbed:\n{said}{printed}")
    return summary


def tasks_beneath(pid: int) -> int:
    """How many children the children of a process have: for a local master, the tasks of its agents."""

    def children(parent: int | str) -> list[str]:
        return Path(f"/proc/{parent}/task/{parent}/children").read_text().split()

    try:
        return sum(len(children(agent)) for agent in children(pid))
    except OSError:
        return 0


def tasks_at_once(args: argparse.Namespace) -> None:
    """Tasks of 256 KiB that all run at once. A task's run is its wall time less its queueing and start-up."""
    for count, tick_ms, length_s in [(20_000, 1000, 40), (5_000, 100, 20)]:
        with workload([(0, length_s, 0.25)] * count) as folder:
            run = start(args.gloudsim, folder, "run", f"task.tick_ms={tick_ms}", f"checkpoint.backend={args.backend}")
            time.sleep(length_s - 2)
            seen = tasks_beneath(run.pid)
            finish(run, count)
            with (folder / "out/tasks.csv").open() as file:
                runs = [float(r["wall_s"]) - float(r["queue_s"]) - float(r["startup_s"]) for r in csv.DictReader(file)]
        errors = sorted(abs(run_s / length_s - 1) for run_s in runs)
        within = sum(error <= 0.01 for error in errors) / count
        ours = f"{within:.1%} within 1% of their length, worst {errors[-1]:.1%}; {seen:,} processes seen"
        table.limit(f"{count:,} tasks at once, τ = {tick_ms} ms", ours, "99%", within >= 0.99 and seen >= count)


def launches(args: argparse.Namespace) -> None:
    """Empty tasks through master and agents, timed from the start of the command to its end, beside the peers."""
    ours, theirs = [], []
    with workload([(0, 0, 0)] * LAUNCHES) as folder:
        for _ in range(ROUNDS):
            began = time.monotonic()
            finish(start(args.gloudsim, folder, "run", f"checkpoint.backend={args.backend}"), LAUNCHES)
            between = time.monotonic()
            subprocess.run(["xargs", "-n1", "-P4", "/bin/true"], input=b"x\n" * LAUNCHES, check=True)
            ours.append(LAUNCHES / (between - began))
            theirs.append(LAUNCHES / (time.monotonic() - between))
    our, their = statistics.median(ours), statistics.median(theirs)
    job = f"{LAUNCHES:,} launches, journal on"
    table.row(job, f"{our:,.0f}/s", f"`xargs -P4` {their:,.0f}/s", our / their, 2)
    isolated = ["unshare", "--net", "--uts", "sh", "-c", 'ip link set lo up && hostname localhost && exec "$@"', "sh"]
    peer = [*isolated, sys.executable, str(Path(__file__).parent / "peers/hq.py"), str(LAUNCHES)]
    their = LAUNCHES / float(subprocess.run(peer, check=True, capture_output=True).stdout.split()[-1])
    table.row(job, f"{our:,.0f}/s", f"HyperQueue {their:,.0f}/s", our / their, None)


def cpu_seconds(pid: int) -> float:
    """The CPU time of all of a process's threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def agents(args: argparse.Namespace) -> None:
    """Stand-in agents over gRPC with mutual TLS, each running about four tasks of 20 s and beating once a second."""
    rate, length_s, window_s = 400, 20, 15
    count = rate * (length_s + window_s + 5)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with workload((task / rate, length_s, 64) for task in range(count)) as folder:
        subprocess.run([args.gloudsim, "certs", "--out=tls"], cwd=folder, check=True, capture_output=True)
        master = start(
            args.gloudsim, folder, "master --listen=127.0.0.1:0 --tls=tls --wait-s=60", f"cluster.vms={AGENTS}"
        )
        address = next(line for line in master.stderr or [] if line.startswith("listening on ")).split()[-1]
        with subprocess.Popen([args.stand_ins, address, str(AGENTS), "tls"], cwd=folder):
            while master.poll() is None and not (folder / "out/state/journal").exists():
                time.sleep(0.05)
            time.sleep(length_s)
            before = cpu_seconds(master.pid)
            time.sleep(window_s)
            cores = (cpu_seconds(master.pid) - before) / window_s
            peak_kib = int(Path(f"/proc/{master.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            summary = finish(master, count)
    job = f"{summary['vms']:,} stand-in agents over TLS, {rate} tasks a second"
    table.limit(job, f"the master takes {cores:.2f} cores and {peak_kib / 1024:.0f} MiB", "0.5 cores", cores < 0.5)


def main() -> None:
    """Runs the parts that were asked for."""
    parts = {"launches": launches, "tasks": tasks_at_once, "agents": agents}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloudsim", default="target/release/gloudsim", type=os.path.abspath)
    parser.add_argument("--stand-ins", default="target/release/examples/stand_in_agents", type=os.path.abspath)
    parser.add_argument("--backend", default="native", help="under criu each task also gets a PID namespace")
    parser.add_argument("--only", choices=parts, action="append", help="run this part alone; may be repeated")
    args = parser.parse_args()
    chosen = args.only or list(parts)
    if "agents" in chosen and not Path(args.stand_ins).exists():
        parser.error(f"{args.stand_ins} is not built; see --help")
    for name in chosen:
        parts[name](args)


if __name__ == "__main__":
    main()
