"""Makes hosts out of namespaces, with a real sshd on each, and Slurm or Grid Engine if asked.

Host `nodeN` has `eth0` (10.77.0.N) and `eth1` (10.78.0.N, also named `nodeN-fast`), each on a
bridge, and can be given IPv6. Its first interface
leads nowhere and has the same address on every host, as a bridge for containers has. The bridges
are in namespaces of their own too, so nothing is reachable from outside or outlives the test.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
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
        lines += [f"10.78.0.{number} {name}-fast" for number, name in enumerate(self.names, 1)]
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

    @contextmanager
    def with_ipv6(self, keeps_ipv4: bool) -> Iterator[None]:
        """Gives `eth0` the address fd77::N, and `eth1` fd78::N, for a while."""

        def change(to_six: str, to_four: str) -> None:
            for (number, name), net in product(enumerate(self.names, 1), (0, 1)):
                script = f"ip address {to_six} fd{77 + net}::{number}/64 dev eth{net} nodad"
                if not keeps_ipv4:
                    script += f"; ip address {to_four} 10.{77 + net}.0.{number}/24 dev eth{net}"
                self.sh(name, script)

        names = self.folder / "hosts"
        before = names.read_text()
        change("add", "delete")
        after = before.replace("10.77.0.", "fd77::").replace("10.78.0.", "fd78::")
        names.write_text(after + before * keeps_ipv4)
        try:
            yield
        finally:
            names.write_text(before)
            change("delete", "add")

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
            GresTypes=gpu
            NodeName={",".join(self.names)} CPUs=4 Gres=gpu:2
            PartitionName=all Nodes=ALL Default=YES
        """)
        # To Slurm, a GPU is the file of any device.
        sh(f"cd {folder}; mknod gpu0 c 1 3; mknod gpu1 c 1 5")
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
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

    def start_grid_engine(self) -> None:
        """Sets up Debian's packages in a root of our own, with two slots on each of four hosts."""
        root, first, names = self.folder / "sge", self.names[0], self.names[:4]
        shared = "/usr/share/gridengine"
        os.environ |= {"SGE_ROOT": str(root), "SGE_CELL": "default"}
        os.environ |= {"SGE_QMASTER_PORT": "6444", "SGE_EXECD_PORT": "6445"}
        self.sh(
            first,
            f"""mkdir {root}; cd {root}; mkdir -p default/common qmaster/job_scripts spooldb execd
            for each in bin lib util utilbin; do ln -s /var/lib/gridengine/$each; done
            echo {first} >default/common/act_qmaster
            sed 's|/var/spool/gridengine|{root}|; s/sgeadmin/root/' \\
              {shared}/default-bootstrap >default/common/bootstrap
            sed 's|/var/spool/gridengine|{root}|; s/ 1000$/ 0/; s|/usr/bin/mail|/bin/true|' \\
              {shared}/default-configuration >configuration
            PATH=/usr/lib/gridengine:$PATH
            spoolinit berkeleydb libspoolb {root}/spooldb init
            spooldefaults configuration configuration
            spooldefaults complexes {shared}/util/resources/centry
            spooldefaults usersets {shared}/util/resources/usersets
            spooldefaults managers root""",
        )
        self.serve(first, "env", "SGE_ND=1", "sge_qmaster")
        wait_until(lambda: "root" in self.sh(first, "qconf -sm || true"))
        # qconf makes an object by handing a template to an editor.
        edits = {
            "-msconf": {"flush_submit_sec": "1", "schedule_interval": "0:0:2"},
            "-ap mpi": {"slots": "8", "allocation_rule": "2", "control_slaves": "TRUE"},
            "-aq main": {
                "hostlist": " ".join(names),
                "pe_list": "mpi",
                "slots": "2",
                "shell": "/bin/sh",
                "tmpdir": "/dev/shm",
                "load_thresholds": "NONE",
            },
        }
        self.sh(first, f"qconf -ah {','.join(names[1:])}; qconf -as {first}")
        editor = root / "editor"
        for action, fields in edits.items():
            script = "; ".join(f"s|^{key} .*|{key} {value}|" for key, value in fields.items())
            editor.write_text(f"#!/bin/sh\nsleep 1; sed -i '{script}' $1\n")
            editor.chmod(0o755)
            self.sh(first, f"EDITOR={editor} qconf {action}")
        for name in names:
            self.serve(name, "env", "SGE_ND=1", "sge_execd")
        wait_until(lambda: self.sh(first, "qstat -f").count(" lx-") == len(names), 60)
