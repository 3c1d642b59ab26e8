"""The rows of the table of speeds, which several scripts print and `all.py` joins."""

HEADER = "| job | ours | peer | ratio | target | met |\n" + "|---" * 6 + "|"


def row(job: str, ours: str, peer: str, ratio: float, target: float | None) -> None:
    """Prints a job that has a peer. The ratio is the peer's time over ours."""
    goal = " | " if target is None else f"{target:.2g} | {'yes' if ratio >= target else 'no'}"
    print(f"| {job} | {ours} | {peer} | {ratio:.3g} | {goal} |", flush=True)


def limit(job: str, ours: str, target: str, met: bool) -> None:
    """Prints a job that has a limit to keep."""
    print(f"| {job} | {ours} | | | {target} | {'yes' if met else 'no'} |", flush=True)
