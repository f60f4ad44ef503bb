#!/usr/bin/env python3
"""Stands in, under their names, for the remote launchers of PBS, Torque and LSF.

Each takes only the command line of its manual, and only a host spelled as in the allocation.
The task gets no input, and none of the caller's variables. Only blaunch runs it in a shell.
"""

import getopt
import os
import shlex
import stat
import subprocess
import sys
from pathlib import Path

name, words = Path(sys.argv[0]).name, sys.argv[1:]
if name == "pbsdsh":
    options, command = getopt.getopt(words, "h:")
    host = dict(options)["-h"]
else:
    _, (host, *command) = getopt.getopt(words, "n")
if name == "blaunch":
    command = ["sh", "-c", " ".join(command)]

listing = os.environ["LSB_DJOB_HOSTFILE" if name == "blaunch" else "PBS_NODEFILE"]
if host not in Path(listing).read_text().split():
    sys.exit(f"{name}: {host} is not allocated")
if any("mpixx:" in word for word in words):
    sys.exit("the command line shows the name of mpiexec's port")
for file in Path.home().iterdir():
    if stat.S_IMODE(file.stat().st_mode) != 0o600:
        sys.exit(f"others can read {file}")
task = shlex.join(["env", "-i", f"TMPDIR=/scratch/{host}", *command])
sys.exit(subprocess.run(["ssh", "-n", host, f"exec {task}"], check=False).returncode)
