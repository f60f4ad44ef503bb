"""Makes hosts out of namespaces, with a real sshd on each, and Slurm if asked.

Host `nodeN` has `eth0` (10.77.0.N) and `eth1` (10.78.0.N), each on a bridge. Its first interface
leads nowhere and has the same address on every host, as a bridge for containers has. The bridges
are in namespaces of their own too, so nothing is reachable from outside or outlives the test.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["PATH"] = "/usr/bin:/bin:/usr/sbin:/sbin"
ISOLATED = ["unshare", "--net", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
# The first process of a namespace must reap orphans, as a shell that waits does.
INIT = ["bash", "-c", "echo; while :; do sleep 1000; done"]


def isolate() -> None:
    """Runs this program again as the first process of new namespaces."""
    if os.getpid() == 1 and "ISOLATED_TEST" in os.environ:
        return
    for program in ("unshare", "nsenter", "ip", "tc", "ps", "ssh", "sshd"):
        if not shutil.which(program):
            raise OSError(f"{program} is not installed")
    if os.geteuid() != 0:
        raise OSError("it needs root")
    output_of([*ISOLATED, "true"])
    os.environ["ISOLATED_TEST"] = "1"
    os.execvp("unshare", [*ISOLATED, sys.executable, *sys.argv])


def output_of(command: list[str]) -> str:
    outcome = subprocess.run(command, capture_output=True, text=True, check=False)
    if outcome.returncode != 0:
        raise OSError(outcome.stderr.strip() or f"{command} has failed")
    return outcome.stdout


def sh(script: str) -> str:
    return output_of(["sh", "-ec", script])


def wait_until(holds: Callable[[], object], seconds: float = 30) -> None:
    end = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > end:
            raise TimeoutError(f"waited {seconds} s in vain")
        time.sleep(0.05)


class Cluster:
    """An OSError from making one, or from `isolate`, is this machine's: mpixx has no part in it."""

    def __init__(self, folder: Path, count: int) -> None:
        self.folder = folder
        self.names = [f"node{number}" for number in range(1, count + 1)]
        self.first_processes: dict[str, str] = {}
        self.daemons: list[subprocess.Popen[bytes]] = []
        self.configure()
        for number, name in enumerate(self.names, 1):
            self.add_host(number, name)
        for name in self.names:
            wait_until(Path(folder, f"{name}.pid").exists)
            wait_until(partial(self.has_links, name))
        # In a container without real root, all but this may work.
        self.sh("node1", "ssh -n -oBatchMode=yes node2 true")

    def has_links(self, name: str) -> bool:
        """The kernel may take a second to say so."""
        return self.sh(name, "ip -brief link").count(" UP ") == 4

    def configure(self) -> None:
        folder = self.folder
        lines = [f"10.77.0.{number} {name}" for number, name in enumerate(self.names, 1)]
        files = {
            "hosts": ["127.0.0.1 localhost", "10.77.0.99 absent", *lines],
            "nsswitch.conf": ["passwd: files", "group: files", "hosts: files"],
            "ssh_config": [
                f"IdentityFile {folder}/key\nUserKnownHostsFile {folder}/known",
                "KexAlgorithms curve25519-sha256",
            ],
            "sshd_config": [
                f"HostKey {folder}/key\nAuthorizedKeysFile {folder}/key.pub",
                "StrictModes no\nPasswordAuthentication no",
                f"SetEnv HOME={folder} TMPDIR=/dev/shm",
            ],
        }
        for name, content in files.items():
            (folder / name).write_text("\n".join(content) + "\n")
        sh(f"""cd {folder}
            ssh-keygen -q -t ed25519 -N '' -f key; echo "* $(cat key.pub)" >known
            for file in hosts nsswitch.conf ssh/ssh_config; do
              mount --bind ${{file#ssh/}} /etc/$file
            done
            [ ! -d ~root/.ssh ] || mount -t tmpfs none ~root/.ssh
            mount -t tmpfs none /run; mkdir /run/sshd /run/munge
            for net in 0 1; do ip link add name net$net up type bridge; done""")

    def add_host(self, number: int, name: str) -> None:
        holder = subprocess.Popen([*ISOLATED, *INIT], stdout=subprocess.PIPE)
        assert holder.stdout
        holder.stdout.readline()
        self.daemons.append(holder)
        first = Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().strip()
        self.first_processes[name] = first
        self.sh(
            name,
            f"""hostname {name}; mount -t tmpfs none /dev/shm; ip link set lo up
            ip link add name docker0 type veth peer name nowhere
            ip address add 172.17.0.1/16 dev docker0
            ip link set docker0 up; ip link set nowhere up""",
        )
        for net in (0, 1):
            sh(f"""ip link add name {name}-{net} type veth peer name eth{net} netns {first}
                ip link set {name}-{net} master net{net} up""")
            address = f"10.{77 + net}.0.{number}/24"
            self.sh(name, f"ip address add {address} dev eth{net}; ip link set eth{net} up")
        pid_file = f"-oPidFile={self.folder}/{name}.pid"
        self.serve(name, "/usr/sbin/sshd", "-D", "-f", f"{self.folder}/sshd_config", pid_file)

    def on(self, name: str, *command: str) -> list[str]:
        entered = ["--net", "--uts", "--ipc", "--pid", "--mount", f"--wdns={Path.cwd()}"]
        return ["nsenter", "-t", self.first_processes[name], *entered, *command]

    def sh(self, name: str, script: str) -> str:
        return output_of(self.on(name, "sh", "-ec", script))

    def serve(self, name: str, *command: str) -> None:
        with (self.folder / f"{name}.log").open("a") as log:
            self.daemons.append(subprocess.Popen(self.on(name, *command), stdout=log, stderr=log))

    def processes(self, name: str, *programs: str) -> list[str]:
        """Lists the ids, on that host, of the living processes that run one of these programs."""
        found = []
        for entry in Path("/proc", self.first_processes[name], "root/proc").glob("[0-9]*"):
            try:
                if (entry / "exe").readlink().name in programs:
                    found.append(entry.name)
            except OSError:
                continue
        return found

    def plug(self, name: str, how: str = "master net{}") -> None:
        for net in (0, 1):
            sh(f"ip link set {name}-{net} nomaster; ip link set {name}-{net} {how.format(net)}")

    def start_slurm(self) -> None:
        folder, first = self.folder, self.names[0]
        (folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost={first}
            SlurmUser=root
            AuthInfo=socket={folder}/munge.socket
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool-%n
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/slurmd-%n.pid
            TmpFS=/dev/shm
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            SelectType=select/cons_tres
            SlurmdParameters=config_overrides
            MpiDefault=none
            KillWait=2
            NodeName={",".join(self.names)} CPUs=4
            PartitionName=all Nodes=ALL Default=YES
        """)
        os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
        sh(f"mungekey --create --keyfile {folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        self.serve(first, "munged", "-F", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        self.serve(first, "slurmctld", "-D")
        for name in self.names:
            self.serve(name, "slurmd", "-D")
        idle = "sinfo --noheader --Node --format=%T | grep -cx idle || true"
        wait_until(lambda: int(self.sh(first, idle)) == len(self.names))
