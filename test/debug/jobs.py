"""Runs the scenes of a test program under mpiexec."""

import os
import subprocess
import unittest
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from skips import needs

MPIEXEC = str(Path("launch/mpiexec").absolute())
LIMIT_SECONDS = 120
SILENCE = r"\A\Z"
ON_NETWORK = os.environ.get("MPIXX_TRANSPORT") == "ofi"
os.environ |= {"MPIXX_DEADLOCK_SECONDS": "1", "MPIXX_INTERFACE": "lo", "MPIXX_MPIEXEC": MPIEXEC}
Job = subprocess.Popen[str]


def program(name: str) -> str:
    return str(Path("test/debug", name).absolute())


def place(source: str, comment: str) -> str:
    """A pattern for the line of a source that ends in this comment."""
    lines = Path("test/debug", source).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"/* {comment} */")]
    return rf"\S*{source}:{number}\b"


@contextmanager
def started(command: Sequence[str], **variables: str) -> Iterator[Job]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=os.environ | variables
    ) as job:
        try:
            yield job
        finally:
            job.kill()


def first_line(job: Job) -> str:
    assert job.stdout
    return job.stdout.readline()


def run(command: Sequence[str], **variables: str) -> tuple[int, str, str]:
    with started(command, **variables) as job:
        output, errors = job.communicate(timeout=LIMIT_SECONDS)
        return job.returncode, output, errors


needs_namespaces = needs(
    run(["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", "/dev/shm"])[0]
    == 0,
    "this machine lets no user make namespaces",
)


class Case(unittest.TestCase):
    def assert_ends(
        self, command: Sequence[str], status: int = 0, says: str = SILENCE, **variables: str
    ) -> str:
        ended, output, errors = run(command, **variables)
        self.assertRegex(errors, says)
        self.assertEqual(ended, status, errors)
        return output

    def assert_scenes(
        self, command: Sequence[str], scenes: Mapping[str, tuple[int, int, str]]
    ) -> None:
        """Each scene has its ranks, its exit status and a pattern. Several run at once."""
        with ThreadPoolExecutor(6) as pool:
            runs = {
                name: pool.submit(
                    self.assert_ends, [MPIEXEC, "-n", str(ranks), *command, name], status, says
                )
                for name, (ranks, status, says) in scenes.items()
            }
        for name, outcome in runs.items():
            with self.subTest(name):
                outcome.result()
