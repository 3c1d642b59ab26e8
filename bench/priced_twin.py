#!/usr/bin/env python3
"""Runs the examples of the two priced schedulers live and in virtual time, and compares what the tasks paid."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples" / "priced"


def payment(gloudsim: str, command: str, scenario: Path, seed: int) -> float:
    """Returns the dollars that one run's tasks paid."""
    with tempfile.TemporaryDirectory() as out:
        args = [gloudsim, command, str(scenario), "--set", f"seed={seed}", "--out", out, "--json"]
        done = subprocess.run(args, check=True, capture_output=True)
    return float(json.loads(done.stdout)["payment_usd"])


def main() -> None:
    """Prints a row for each scheduler and seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gloudsim", default="target/release/gloudsim")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print("| scheduler | seed | live ($) | twin ($) | difference |\n|---|---|---|---|---|")
    for name in ("min-payment", "faircloud"):
        for seed in range(args.seeds):
            live, twin = (payment(args.gloudsim, how, EXAMPLES / f"{name}.toml", seed) for how in ("run", "sim"))
            print(f"| {name} | {seed} | {live:.4f} | {twin:.4f} | {live / twin - 1:+.1%} |", flush=True)


if __name__ == "__main__":
    main()
