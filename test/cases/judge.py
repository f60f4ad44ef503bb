#!/usr/bin/env python3
"""Runs one self-checking program, and judges it as its first lines say.

ranks: N        how many processes it gets
says: A & B|C   it is erroneous: the job must fail, and its output must match every pattern,
                letter case aside. Without this line it must exit with 0.
checked: A & B  it runs, but is erroneous in this way under --check

"Needs NAME=VALUE" in a comment sets that variable for the run. A program runs in an empty folder,
and one of three or more ranks both as on a machine with too few cores, and as on one with enough.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT_SECONDS = 120
TIMED_OUT = 124


def fault(source: str, status: int, output: str) -> str | None:
    says = re.search(r"says: (.*?)(?: \*/|\n)", source)
    if status == TIMED_OUT:
        return "the job hangs"
    if not says:
        return f"the job ends with {status}" if status else None
    if status == 0:
        return "the job ends as if nothing were wrong"
    missing = [p for p in says[1].split(" & ") if not re.search(p, output, re.IGNORECASE)]
    return f"the job fails without saying: {', '.join(missing)}" if missing else None


def run(mpiexec: Path, program: Path, source: str, ranks: str, cores: str) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        job = subprocess.run(
            ["timeout", "--kill-after=10", str(LIMIT_SECONDS), mpiexec, "-n", ranks, program],
            cwd=folder,
            env=os.environ
            | {"MPIXX_MPIEXEC": str(mpiexec), "MPIXX_CORES": cores}
            | dict(re.findall(r"Needs (\w+)=(\w+)", source)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
    print(f"With MPIXX_CORES={cores}:\n{job.stdout}")
    return fault(source, job.returncode, job.stdout)


def main(mpiexec: str, program: str, source_path: str) -> str | None:
    source = Path(source_path).read_text()
    ranks = re.findall(r"ranks: (\d+)", source)[0]
    for cores in ["2", "64"] if int(ranks) > 2 else ["auto"]:
        if found := run(Path(mpiexec).absolute(), Path(program).absolute(), source, ranks, cores):
            return found
    if "checked: " not in source:
        return None
    source = source.replace("checked: ", "Needs MPIXX_CHECK=1, says: ")
    return run(Path(mpiexec).absolute(), Path(program).absolute(), source, ranks, "auto")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
