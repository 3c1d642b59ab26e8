#!/usr/bin/env python3
"""Prints the waste (1 - mean WPR) of each checkpoint policy on a trace, with ample VMs and no launch cost."""

import argparse
import json
import subprocess
import tempfile

POLICIES = {
    "`none`": ["policy=none"],
    "`young`, the paper's estimator": ["policy=young", "mtbf_estimator=paper"],
    "`di`": ["policy=di"],
    "`young`": ["policy=young"],
    "`daly`": ["policy=daly"],
    "`adaptive`": ["policy=adaptive"],
    "`oracle`": ["policy=oracle"],
}


def waste(gloudsim: str, workload: str, keys: list[str], cost: int) -> str:
    """Returns the cells for all tasks and for those that failed."""
    keys = [f"checkpoint.{key}" for key in keys]
    keys += ["costs.launch_s=0", f"costs.checkpoint_s={cost}", f"costs.restore_s={cost}"]
    with tempfile.TemporaryDirectory() as out:
        command = [gloudsim, "sim", "--workload", workload, "--out", out, "--json", *(f"--set={key}" for key in keys)]
        summary = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return f"{1 - summary['mean_wpr']:.3%} | {1 - summary['mean_wpr_of_failed']:.1%}"


def main() -> None:
    """Prints a row for each policy."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("--gloudsim", default="target/release/gloudsim")
    args = parser.parse_args()
    print("| policy | 1 s: all tasks | failed tasks | 10 s: all tasks | failed tasks |\n|---|---|---|---|---|")
    for name, keys in POLICIES.items():
        print(f"| {name} | {' | '.join(waste(args.gloudsim, args.workload, keys, cost) for cost in (1, 10))} |")


if __name__ == "__main__":
    main()
