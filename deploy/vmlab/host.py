"""This machine: running commands on it, and finding or installing what the lab needs."""

import importlib.util
import os
import platform
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("GLOUDSIM_LAB_CACHE", "/var/cache/gloudsim-lab")).resolve()
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

# Each program or file that the lab needs, and the Debian package that has it.
NEEDS = {
    "qemu-system-x86_64": "qemu-system-x86",
    "mmdebstrap": "mmdebstrap",
    "mkfs.ext4": "e2fsprogs",
    "ip": "iproute2",
    "tc": "iproute2",
    "ssh": "openssh-client",
}

Argument = str | Path
STARTED = time.monotonic()


class LabError(Exception):
    """Something that stops the lab, in words for its user."""


def say(text: str) -> None:
    """Tells of progress, with the time since the command started."""
    minutes, seconds = divmod(int(time.monotonic() - STARTED), 60)
    print(f"[{minutes:2}:{seconds:02}] {text}", file=sys.stderr, flush=True)


def run(*command: Argument, env: dict[str, str] | None = None) -> str:
    """Runs a command that must succeed, and returns its stdout."""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=env, check=False)
    if done.returncode != 0:
        said = (done.stdout + done.stderr)[-4000:]
        raise LabError(f"{shlex.join(map(str, command))} ended with status {done.returncode}:\n{said}")
    return done.stdout


def check(install: bool) -> None:
    """Makes sure that this machine can hold the lab. With `install`, packages that it lacks are installed."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("apt-get"):
        raise LabError("the lab needs Debian or Ubuntu on x86-64")
    if sys.version_info < (3, 11):  # noqa: UP036
        raise LabError("the lab's Ansible needs Python 3.11 or later")
    missing = {package for program, package in NEEDS.items() if not shutil.which(program)}
    if not KEYRING.exists():
        missing.add("debian-archive-keyring")
    if not importlib.util.find_spec("ensurepip"):
        missing.add("python3-venv")
    if missing and not install:
        raise LabError(f"the lab needs these packages: {' '.join(sorted(missing))}. Add --install to install them")
    if missing:
        say(f"installing {' '.join(sorted(missing))}")
        env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "update", env=env)
        run("apt-get", "install", "--yes", "--no-install-recommends", *missing, env=env)
    if not ansible_playbook().exists():
        say(f"installing ansible-core in {CACHE}")
        run(sys.executable, "-m", "venv", "--clear", CACHE / "ansible")
        run(CACHE / "ansible/bin/pip", "install", "--requirement", REPOSITORY / "ansible/requirements.txt")


def ansible_playbook() -> Path:
    """The lab's own Ansible, whose version is the one that the playbooks ask for."""
    return CACHE / "ansible/bin/ansible-playbook"


def debian_mirror() -> str:
    """The Debian mirror in this machine's apt sources."""
    if mirror := os.environ.get("GLOUDSIM_LAB_MIRROR"):
        return mirror
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise LabError("apt knows no Debian mirror. Run `apt-get update`, or name one in GLOUDSIM_LAB_MIRROR")
    return mirrors[0]


def has_kvm() -> bool:
    """Whether guests can run under KVM. Some clouds have /dev/kvm on CPUs that cannot boot one."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return bool(flags & {"vmx", "svm"}) and os.access("/dev/kvm", os.R_OK | os.W_OK)
