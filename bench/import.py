"""Times `gloudsim trace import` to Parquet beside Polars and DuckDB, and measures its memory on a synthetic month.

The peers need `pip install polars duckdb`. They run a simpler query than the import rule: one row for each task that
was submitted in the trace and finished, with no attempts and no offsets of failures. Their time leaves out the start of
Python and the import of the library; GloudSim's is that of the whole process.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import table

COLUMNS = [
    "time",
    "missing",
    "job",
    "task",
    "machine",
    "event",
    "user",
    "class",
    "priority",
    "cpu",
    "memory",
    "disk",
    "apart",
]
MONTH_TASKS = 18_200_000  # `trace synth --raw` writes nearly eight rows for each: 144 million.
MONTH_MIB = 4096


def gloudsim(program: str, *args: str | Path) -> tuple[dict[str, int], float, float]:
    """Runs a command, and returns its JSON, its seconds and its peak memory in MiB."""
    start = time.perf_counter()
    with subprocess.Popen([program, *map(str, args), "--json"], stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"gloudsim {args} failed")
    return json.loads(output), time.perf_counter() - start, usage.ru_maxrss / 1024


def polars_import(parts: Path, out: Path) -> None:
    pl = importlib.import_module("polars")
    small = {"missing": pl.Int8, "task": pl.Int32, "event": pl.Int8, "class": pl.Int8, "priority": pl.Int8}
    others = {"user": pl.String, "cpu": pl.Float64, "memory": pl.Float64, "disk": pl.Float64, "apart": pl.Int8}
    schema = {name: (small | others).get(name, pl.Int64) for name in COLUMNS}
    event, when = pl.col("event"), pl.col("time")
    (
        pl.scan_csv(parts / "*.csv.gz", has_header=False, schema=schema, quote_char=None)
        .with_columns(start=pl.when(event == 1).then(when), end=pl.when(event == 4).then(when))
        .with_columns(failed=event.is_in([2, 3, 5, 6]))
        .group_by("job", "task")
        .agg(pl.min("time", "start", "end"), pl.first("priority", "cpu", "memory"), pl.sum("failed"))
        .filter((when > 0) & pl.col("end").is_not_null())
        .sink_parquet(out, compression="snappy")
    )


def duckdb_import(parts: Path, out: Path) -> None:
    kinds = {"user": "VARCHAR", "cpu": "DOUBLE", "memory": "DOUBLE", "disk": "DOUBLE"}
    columns = {name: kinds.get(name, "BIGINT") for name in COLUMNS}
    importlib.import_module("duckdb").execute(
        f"""COPY (
            SELECT job, task, min(time) AS submit, min(time) FILTER (event = 1) AS start,
                min(time) FILTER (event = 4) AS finish, first(priority), first(cpu), first(memory),
                count(*) FILTER (event IN (2, 3, 5, 6)) AS failures
            FROM read_csv('{parts}/*.csv.gz', header = false, auto_detect = false, columns = {columns})
            GROUP BY job, task HAVING submit > 0 AND finish IS NOT NULL
        ) TO '{out}' (FORMAT parquet)"""
    )


def compare(program: str, parts: Path, scratch: Path, rounds: int) -> None:
    """Prints the rows for the peers."""

    def ours(parts: Path, out: Path) -> dict[str, int]:
        return gloudsim(program, "trace", "import", parts, "--out", out, "--force")[0]

    tools: dict[str, Callable[[Path, Path], object]] = {
        "GloudSim": ours,
        "Polars": polars_import,
        "DuckDB": duckdb_import,
    }
    rows = ours(parts, scratch / "warm.parquet")["rows"]
    seconds: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(rounds + 1):
        for name, tool in tools.items():
            start = time.perf_counter()
            tool(parts, scratch / f"{name}.parquet")
            seconds[name].append(time.perf_counter() - start)
    # The first round loads the libraries.
    speeds = {name: rows / statistics.median(times[1:]) / 1e6 for name, times in seconds.items()}
    speed = speeds.pop("GloudSim")
    for name, theirs in speeds.items():
        target = 2 if name == "Polars" else None
        table.row(
            f"Import of {rows:,} real rows", f"{speed:.1f}M rows/s", f"{name} {theirs:.1f}M", speed / theirs, target
        )


def month(program: str, share: float, scratch: Path) -> None:
    """Prints the row for a share of a month."""
    raw, tasks = scratch / "raw", str(round(MONTH_TASKS * share))
    gloudsim(program, "trace", "synth", "--raw", "--tasks", tasks, "--rate", "7.2", "--out", raw, "--force")
    report, seconds, mib = gloudsim(program, "trace", "import", raw, "--out", scratch / "month.parquet", "--force")
    limit = MONTH_MIB * share
    job = f"Import of {report['rows']:,} synthetic rows"
    table.limit(job, f"{seconds:.1f} s, {mib / 1024:.2f} GiB", f"{limit / 1024:.2g} GiB", mib < limit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloudsim", default="target/release/gloudsim")
    parser.add_argument("--data", type=Path, default=Path(os.environ.get("GLOUDSIM_DATA", "../shared/data")))
    parser.add_argument("--rounds", type=int, default=7, help="0 leaves out the comparison")
    parser.add_argument(
        "--month", type=float, nargs="*", default=[0.1, 1], help="shares of a month; 1 needs 3 GB of disk"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # First, since a child's peak memory is at least that of its parent, which the peers swell.
        for share in args.month:
            month(args.gloudsim, share, Path(scratch))
        if args.rounds:
            compare(args.gloudsim, args.data / "google-2011" / "task_events", Path(scratch), args.rounds)


if __name__ == "__main__":
    main()
