#!/usr/bin/env python3
"""Builds GloudSim, and prints the table of speeds: each job beside its peers, measured in one run.

It takes about a quarter of an hour of an idle machine, 10 GiB of memory and 5 GB of disk. It needs root, CRIU, g++,
Debian's libsimgrid-dev and libboost-dev, `pip install polars duckdb hyperqueue`, and the Google trace in GLOUDSIM_DATA.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import table

BENCH = Path(__file__).resolve().parent
SCRIPTS = [["scale.py"], ["standstill.py"], ["import.py"], ["sim.py"], ["sim.py", "--month"]]


def main() -> None:
    """Runs each script in turn. One that fails does not stop the others."""
    argparse.ArgumentParser(description=__doc__).parse_args()
    build = ["cargo", "build", "--release", "--locked", "--workspace", "--bin=gloudsim"]
    subprocess.run([*build, "--example=engine", "--example=stand_in_agents"], cwd=BENCH.parent, check=True)
    print(table.HEADER, flush=True)
    failed = [
        script
        for script, *words in SCRIPTS
        if subprocess.run([sys.executable, BENCH / script, *words], cwd=BENCH.parent, check=False).returncode
    ]
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
