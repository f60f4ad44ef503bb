"""Installs the other MPI libraries, and builds and runs a benchmark on any of them."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from scenes import Scene

RUN_SECONDS = 300
OVER_TCP = {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}

type Point = tuple[str, int]
"""A case, and its size in bytes if it has one."""


@dataclass
class Library:
    name: str
    prefix: Path
    flags: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    headers: Path | None = None
    tcp_settings: dict[str, str] = field(default_factory=dict)
    failures: int = 0

    def build(self, source: Path, folder: Path) -> Path:
        program = folder / f"{source.stem}-{self.name.replace(' ', '')}"
        lib = self.prefix / "lib"
        paths = [f"-I{self.headers or self.prefix}/include", f"-L{lib}", f"-Wl,-rpath,{lib}"]
        flags = ["-O2", "-w", "-pthread", "-Wl,--allow-shlib-undefined"]
        command = ["gcc", *flags, str(source), *paths, "-lmpi", "-o", str(program)]
        subprocess.run(command, check=True)
        return program

    def run(self, program: Path, scene: Scene) -> dict[Point, float]:
        """Gives nothing, and says so, if the run fails."""
        # One rank's threads need every core.
        binding = ["--bind-to", "core" if scene.ranks == 2 else "none"] if self.headers else []
        launcher = [str(self.prefix / "bin/mpiexec"), *self.flags, *binding, "-n", str(scene.ranks)]
        settings = self.settings | scene.settings | (self.tcp_settings if scene.tcp else {})
        began = time.monotonic()
        done = subprocess.run(
            ["timeout", str(RUN_SECONDS), *launcher, str(program), *scene.arguments.split()],
            cwd=program.parent,
            env={**os.environ, "PATH": f"{self.prefix}/bin:{os.environ['PATH']}", **settings},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            self.failures += 1
            status = f"{self.name} failed with status {done.returncode}"
            print(f"{status}: {done.stderr.strip()[-300:]}", file=sys.stderr)
            return {}
        if scene.times_whole_job:
            return {("wall", 0): 1e6 * (time.monotonic() - began)}
        rows = [line.split() for line in done.stdout.splitlines()]
        sized = {(row[0], int(row[1])): float(row[2]) for row in rows if len(row) == 3}
        return sized or {(row[0], 0): float(row[1]) for row in rows if len(row) == 4}


def peers_in(folder: Path) -> list[Library]:
    """Each is installed from conda-forge the first time."""

    def installed(name: str, package: str) -> Path:
        if not (folder / name / "bin/mpiexec").exists():
            manager = os.environ.get("PACKAGE_MANAGER")
            if not manager:
                sys.exit(f"none of micromamba, mamba and conda is on PATH, to install {package}")
            channel = ["--override-channels", "--channel", "conda-forge"]
            command = [manager, "create", "--yes", "--quiet", "--prefix", str(folder / name)]
            subprocess.run([*command, *channel, package], check=True, stdout=sys.stderr)
        return folder / name

    mpich = installed("mpich", "mpich=5.0.2")
    openmpi = installed("openmpi", "openmpi=5.0.11")
    mvapich = installed("mvapich", "mvapich=4.1")
    intel = installed("impi", "impi_rt=2021.17.0")
    mpich_tcp = OVER_TCP | {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi"}
    openmpi_flags = ["--allow-run-as-root", "--oversubscribe"]
    openmpi_settings = {"OMPI_MCA_btl_tcp_if_include": "lo"}
    openmpi_tcp = {
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_osc": "^sm",
        "UCX_TLS": "self,tcp",
    }
    intel_settings = {"I_MPI_ROOT": str(intel), "I_MPI_FABRICS": "shm"}
    return [
        Library("MPICH", mpich, headers=mpich, tcp_settings=mpich_tcp),
        Library("Open MPI", openmpi, openmpi_flags, openmpi_settings, openmpi, openmpi_tcp),
        Library("MVAPICH", mvapich, headers=mvapich),
        # This package has no header, and shares MPICH's ABI.
        Library("Intel MPI", intel, [], intel_settings, mpich, OVER_TCP | {"I_MPI_FABRICS": "ofi"}),
    ]
