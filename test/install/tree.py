"""An installed tree that has been moved, and commands run as its user would run them."""

import os
import subprocess
import sys
from pathlib import Path

SOURCES = Path("test/install").absolute()
SCRATCH = Path(os.environ["TEST_TMPDIR"])
PREFIX = SCRATCH / "moved tree"
# The system's tools come first, as they would for a user, who has no conda environment.
PATH = f"{PREFIX}/bin:/usr/bin:/bin:{sys.prefix}/bin"
OFI = {"MPIXX_TRANSPORT": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}


def install() -> None:
    for _ in ["afresh", "over itself"]:
        subprocess.run(["tools/install", SCRATCH / "first"], check=True)
    (SCRATCH / "first").rename(PREFIX)


def unpack() -> None:
    subprocess.run(["tools/install", SCRATCH / "mpixx-1.tar.gz"], check=True)
    subprocess.run(["tar", "-xf", "mpixx-1.tar.gz"], cwd=SCRATCH, check=True)
    (SCRATCH / "mpixx-1").rename(PREFIX)


def binaries() -> list[Path]:
    """The tree's programs and libraries, without the links to them."""
    files = [*PREFIX.glob("bin/*"), *PREFIX.glob("lib/**/*.so*")]
    return [each for each in files if not each.is_symlink() and each.read_bytes()[:4] == b"\x7fELF"]


def attempt(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = {"PATH": PATH, **variables}
    return subprocess.run(
        command, cwd=SCRATCH, env=environment, capture_output=True, text=True, timeout=200
    )


def run(*command: str | Path, **variables: str) -> str:
    """Gives the output of a command that must succeed without a warning."""
    outcome = attempt(*command, **variables)
    assert (outcome.returncode, outcome.stderr) == (0, ""), outcome
    return outcome.stdout
