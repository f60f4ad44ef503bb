#!/usr/bin/env python3
"""Runs random_deaths.c for a range of seeds: MPIEXEC PROGRAM FIRST_SEED LAST_SEED."""

import os
import re
import subprocess
import sys

# Each leads collectives down another path: a star, trees, and several levels of shared memory.
SETTINGS = [
    {"MPIXX_CORES": "2"},
    {"MPIXX_CORES": "64", "MPIXX_SPIN_MICROSECONDS": "50"},
    {"MPIXX_FEW_RANKS": "2", "MPIXX_FEW_CROWDED_RANKS": "3", "MPIXX_UNEXPECTED_LIMIT": "256K"},
]


def fault_in(job: subprocess.CompletedProcess[str], ranks: int) -> str | None:
    if job.returncode != 0:
        return f"the status is {job.returncode}"
    finished = re.findall(r"^rank (\d+) finished as (\d+) of (\d+)$", job.stdout, re.MULTILINE)
    survivors = sorted(tuple(map(int, each)) for each in finished)
    if len(survivors) < ranks - 3:
        return "too few ranks have finished"
    new_ranks = [new_rank for _, new_rank, _ in survivors]
    if len({size for _, _, size in survivors}) != 1 or new_ranks != sorted(set(new_ranks)):
        return "the survivors disagree on their communicator"
    return None


def main(mpiexec: str, program: str, first: str, last: str) -> int:
    faults = deaths = 0
    for seed in range(int(first), int(last) + 1):
        ranks = [4, 5, 8, 11][seed % 4]
        job = subprocess.run(
            ["timeout", "60", mpiexec, "--survive", "-n", str(ranks), program, str(seed)],
            env=os.environ | SETTINGS[seed % len(SETTINGS)],
            capture_output=True,
            text=True,
            check=False,
        )
        deaths += ranks - job.stdout.count("finished")
        if fault := fault_in(job, ranks):
            faults += 1
            print(f"seed {seed}, {ranks} ranks: {fault}\n{job.stdout}{job.stderr}", flush=True)
    print(f"seeds {first} to {last}: {deaths} ranks died, and {faults} runs went wrong")
    return 1 if faults or not deaths else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
