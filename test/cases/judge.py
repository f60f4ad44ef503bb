#!/usr/bin/env python3
"""Runs one self-checking program, and judges it as its first lines say.

ranks: N        how many processes it gets
says: A & B|C   it is erroneous: the job must fail, and its output must match every pattern,
                letter case aside. Without this line it must exit with 0.

"Needs NAME=VALUE" in a comment sets that variable for the run.
"""

import os
import re
import subprocess
import sys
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


def main(mpiexec: str, program: str, source_path: str) -> str | None:
    source = Path(source_path).read_text()
    ranks = re.findall(r"ranks: (\d+)", source)[0]
    job = subprocess.run(
        ["timeout", "--kill-after=10", str(LIMIT_SECONDS), mpiexec, "-n", ranks, program],
        env=os.environ
        | {"MPIXX_MPIEXEC": mpiexec}
        | dict(re.findall(r"Needs (\w+)=(\w+)", source)),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    print(job.stdout)
    return fault(source, job.returncode, job.stdout)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
