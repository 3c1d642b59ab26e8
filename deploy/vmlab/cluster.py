"""The VMs and their network, which lives in a network namespace of its own."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import host, image
from .host import Argument, LabError

NAMESPACE = "gloudsim-lab"
INSIDE = ("ip", "netns", "exec", NAMESPACE)
STATE = host.CACHE / "state"
SUBNET = "10.77.0"


@dataclass(frozen=True)
class Vm:
    """One guest. It is also its own physical host, as far as the testbed knows."""

    number: int

    @property
    def name(self) -> str:
        return f"vm{self.number}"

    @property
    def address(self) -> str:
        return f"{SUBNET}.{10 + self.number}"

    @property
    def tap(self) -> str:
        return f"tap{self.number}"

    def file(self, suffix: str) -> Path:
        return STATE / f"{self.name}.{suffix}"

    def power_on(self) -> None:
        """Starts QEMU, with the disk that the VM had if it has run before."""
        built = image.current()
        if not self.file("raw").exists():
            host.run("cp", "--sparse=always", "--reflink=auto", built.disk, self.file("raw"))
        kernel_options = [
            *("root=/dev/nvme0n1", "rootwait", "rw", "console=ttyS0", "quiet", "panic=-1", "no_timer_check"),
            # Code that stays at one address is translated once, and not again for each process.
            *("norandmaps", "nokaslr", "mitigations=off", "init_on_alloc=0", "cryptomgr.notests", "tsc=reliable"),
            *(f"systemd.hostname={self.name}", f"systemd.setenv=LAB_ADDRESS={self.address}/24"),
        ]
        host.run(
            *(*INSIDE, "qemu-system-x86_64", "-name", self.name, "-nodefaults", "-no-reboot", "-display", "none"),
            # CRIU needs one CPU model on all guests. This one lacks the features that are slowest to emulate.
            *("-accel", "kvm" if host.has_kvm() else "tcg", "-cpu", "Westmere", "-smp", "1", "-m", "1024"),
            # The kernel has the NVMe driver built in, so it needs no initramfs.
            *("-kernel", built.kernel, "-append", " ".join(kernel_options), "-device", "nvme,drive=root,serial=root"),
            *("-drive", f"if=none,id=root,format=raw,cache=unsafe,file={self.file('raw')}"),
            *("-netdev", f"tap,id=net,ifname={self.tap},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=net,romfile=,mac=52:54:00:77:00:{self.number:02x}"),
            *("-serial", f"file:{self.file('console')}", "-pidfile", self.file("pid"), "-daemonize"),
        )

    def pid(self) -> int | None:
        """Its QEMU process, while it has power."""
        pid = int(self.file("pid").read_text()) if self.file("pid").exists() else None
        return pid if pid in processes() else None

    def cut_power(self) -> None:
        """Ends the VM at once. What it had not written to its disk is lost."""
        if pid := self.pid():
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: self.pid() is None, f"{self.name} to stop", 60)

    def ssh_command(self) -> list[Argument]:
        return [*INSIDE, "ssh", "-F", STATE / "ssh_config", self.address]

    def ssh(self, script: str) -> str:
        """Runs a shell script in the VM, as root. It must succeed."""
        return host.run(*self.ssh_command(), script)

    def holds(self, script: str) -> bool:
        """Whether the VM answers and `script` succeeds there."""
        command = [*self.ssh_command(), script]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0

    def wait_for_boot(self) -> None:
        def booted() -> bool:
            if self.pid() is None:
                raise LabError(f"{self.name} stopped as it booted:\n{self.file('console').read_text()[-2000:]}")
            return self.holds("true")

        wait_until(booted, f"{self.name} to boot", 600)


def wait_until(done: Callable[[], object], what: str, limit_s: float) -> None:
    """Polls until `done`. Limits are far above what a busy machine needs; they only keep a hang from lasting."""
    deadline = time.monotonic() + limit_s
    while not done():
        if time.monotonic() > deadline:
            raise LabError(f"waited {limit_s:.0f} s for {what}")
        time.sleep(1)


def is_up() -> bool:
    return Path("/run/netns", NAMESPACE).exists()


def processes() -> list[int]:
    """The processes in the lab's namespace: its VMs, and the ssh and Ansible that talk to them."""
    return [int(pid) for pid in host.run("ip", "netns", "pids", NAMESPACE).split()] if is_up() else []


def up(vms: list[Vm]) -> None:
    """Makes the network and boots `vms` from fresh disks."""
    built = image.build()
    shutil.rmtree(STATE, ignore_errors=True)
    STATE.mkdir(mode=0o700)
    write_ssh_config(built)
    host.run("ip", "netns", "add", NAMESPACE)
    ip = ("ip", "-netns", NAMESPACE)
    host.run(*ip, "link", "set", "lo", "up")
    host.run(*ip, "link", "add", "bridge0", "address", "52:54:00:77:01:00", "up", "type", "bridge")
    host.run(*ip, "address", "add", f"{SUBNET}.1/24", "dev", "bridge0")
    host.say(f"booting {len(vms)} VMs {'with KVM' if host.has_kvm() else 'under software emulation'}")
    for vm in vms:
        host.run(*ip, "tuntap", "add", vm.tap, "mode", "tap", "vnet_hdr")
        host.run(*ip, "link", "set", vm.tap, "master", "bridge0", "up")
        vm.power_on()
    for vm in vms:
        vm.wait_for_boot()


def write_ssh_config(built: image.Image) -> None:
    settings = {
        "User": "root",
        "IdentityFile": f'"{built.key}"',
        "IdentitiesOnly": "yes",
        "UserKnownHostsFile": f'"{built.known_hosts}"',
        "BatchMode": "yes",
        "ConnectTimeout": "60",
        "ServerAliveInterval": "20",
        "ControlMaster": "auto",
        "ControlPath": f'"{STATE}/%h.ssh"',
        "ControlPersist": "600",
    }
    (STATE / "ssh_config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))


def down() -> None:
    """Ends the lab's processes, and deletes its network and disks. The image stays in the cache."""

    def ended() -> bool:
        left = processes()
        for pid in left:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not left

    wait_until(ended, "the lab's processes to end", 60)
    if is_up():
        host.run("ip", "netns", "delete", NAMESPACE)
    shutil.rmtree(STATE, ignore_errors=True)


def save_logs(out: Path) -> None:
    """Keeps what each VM can tell about a failure, before its disk is deleted."""
    for console in STATE.glob("vm*.console"):
        vm = Vm(int(console.stem.removeprefix("vm")))
        text = console.read_text(errors="replace")
        if vm.pid():
            logs = "/var/log/gloudsim/* /var/lib/gloudsim/runs/*/master.log"
            with contextlib.suppress(LabError):
                text += vm.ssh(f"journalctl --lines=500; tail --verbose --lines=500 {logs} 2>&1; true")
        (out / f"{vm.name}.log").write_text(text)
