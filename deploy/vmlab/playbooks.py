"""Running the project's playbooks against the lab, exactly as a user runs them against a cluster."""

import csv
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import cluster, host
from .cluster import Vm
from .host import Argument, LabError

PLAYBOOKS = host.REPOSITORY / "ansible"
INVENTORY = cluster.STATE / "inventory.json"

Row = dict[str, str]


@dataclass(frozen=True)
class Layout:
    """Which VM does what."""

    master: Vm
    agents: list[Vm]
    stores: list[Vm]

    @property
    def vms(self) -> list[Vm]:
        return sorted({self.master, *self.agents, *self.stores}, key=lambda vm: vm.number)

    def write_inventory(self) -> None:
        groups = {"master": [self.master], "agents": self.agents, "stores": self.stores}
        inventory: dict[str, object] = {
            group: {"hosts": {vm.name: {"ansible_host": vm.address} for vm in vms}} for group, vms in groups.items()
        }
        ssh = f'-F "{cluster.STATE}/ssh_config"'
        login = {"ansible_user": "root", "ansible_python_interpreter": "/usr/bin/python3", "ansible_ssh_args": ssh}
        inventory["all"] = {"vars": login}
        INVENTORY.write_text(json.dumps(inventory, indent=2))


def command(playbook: str, *arguments: str) -> list[Argument]:
    """The command that runs `playbook` on the lab."""
    settings = [f"ANSIBLE_CONFIG={PLAYBOOKS}/ansible.cfg", "ANSIBLE_TIMEOUT=60", "LC_ALL=C.UTF-8"]
    ansible: list[Argument] = [*cluster.INSIDE, "env", *settings, host.ansible_playbook(), "--inventory", INVENTORY]
    return [*ansible, PLAYBOOKS / playbook, *arguments]


class Testbed:
    """The program to deploy, and the folder for what comes back."""

    def __init__(self, out: Path, binary: Path | None, deb: Path | None) -> None:
        self.out = out
        self.log = out / "ansible.log"
        self.log.touch()
        if deb:
            host.run("dpkg-deb", "--extract", deb, out / "package")
            binary = out / "package/usr/bin/gloudsim"
        elif not binary:
            host.say("building gloudsim")
            binary = Path(host.run(host.REPOSITORY / "deploy/build-binary").strip())
        self.binary = binary
        self.settings = {"gloudsim_results": out, **({"gloudsim_deb": deb} if deb else {"gloudsim_binary": binary})}

    def play(self, playbook: str, **settings: object) -> int:
        """Runs a playbook that must succeed, and returns how many things it changed."""
        host.say(f"ansible-playbook {playbook}")
        start = self.log.stat().st_size
        with self.log.open("a") as log:
            line = command(playbook, "--extra-vars", json.dumps(self.settings | settings, default=str))
            done = subprocess.run(line, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)
        said = self.log.read_bytes()[start:].decode()
        if done.returncode != 0:
            raise LabError(f"{playbook} failed. The end of {self.log}:\n{said[-5000:]}")
        return sum(int(count) for count in re.findall(r"changed=(\d+)", said.partition("PLAY RECAP")[2]))


def read_table(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_table(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
