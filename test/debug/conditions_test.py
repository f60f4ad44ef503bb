#!/usr/bin/env python3
"""A correct program survives floods, kills, containers and the tools that look for its faults."""

import os
import random
import re
import shutil
import signal
import tempfile
import time
import unittest
from contextlib import suppress
from pathlib import Path

from jobs import (
    LIMIT_SECONDS,
    MPIEXEC,
    ON_NETWORK,
    SILENCE,
    Case,
    needs_namespaces,
    program,
    run,
    started,
)
from skips import needs

CONDITIONS = program("conditions")
# Where Valgrind faults libfabric's tcp provider, and glibc as it loads that library.
FOREIGN = ["xnet_handle_event_list", "xnet_ep_disable", "_dl_map_object_deps", "is_dst"]
on_one_machine = unittest.skipIf(ON_NETWORK, "this does not depend on the transport")


def job(ranks: int, scene: str, *wrapper: str) -> list[str]:
    return [MPIEXEC, "-n", str(ranks), *wrapper, CONDITIONS, scene]


def processes_with(variable: str) -> list[int]:
    found = []
    for each in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            found += [int(each.parent.name)] * (variable.encode() in each.read_bytes().split(b"\0"))
    return found


class Process(Case):
    def test_a_wanted_message_passes_two_million_in_bounded_memory(self) -> None:
        self.assertLess(int(self.assert_ends(job(2, "flood"))), 256)

    def test_what_a_rank_does_to_itself_does_no_harm(self) -> None:
        scenes = ["denied", "interrupted", "children", "out_of_memory"]
        self.assert_scenes([CONDITIONS], dict.fromkeys(scenes, (2, 0, SILENCE)))

    def test_a_kill_at_any_moment_leaves_nothing(self) -> None:
        draw = random.Random(1)
        for _ in range(12):
            with tempfile.TemporaryDirectory() as folder:
                mark = f"TMPDIR={folder}"
                with started(job(3, "forever"), TMPDIR=folder, HOME=folder) as running:
                    time.sleep(0.001 * 2 ** draw.uniform(0, 9))
                    # Before its exec, even mpiexec lacks the mark.
                    victims = processes_with(mark) or [running.pid]
                    held = [link for each in victims for link in self.mappings_of(each)]
                    os.kill(victims[draw.randrange(4) % len(victims)], signal.SIGKILL)
                    running.communicate(timeout=LIMIT_SECONDS)
                end = time.monotonic() + LIMIT_SECONDS
                while processes_with(mark) and time.monotonic() < end:
                    time.sleep(0.01)
                self.assertEqual(processes_with(mark), [])
                self.assertEqual(list(Path(folder).iterdir()), [])
                self.assertEqual([each for each in held if "/dev/shm/" in each], [])

    @staticmethod
    def mappings_of(process: int) -> list[str]:
        with suppress(OSError):
            return Path(f"/proc/{process}/maps").read_text().splitlines()
        return []

    @on_one_machine
    def test_64_ranks_share_two_cores(self) -> None:
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
        self.assert_ends(["taskset", "-c", cores, *job(64, "small")])

    @on_one_machine
    def test_few_descriptors_suffice_or_are_named(self) -> None:
        self.assert_ends(["prlimit", "--nofile=64", *job(8, "plain")])
        for limit in range(8, 20):
            status, _, errors = run(job(2, "small", "prlimit", f"--nofile={limit}"))
            self.assertRegex(errors, "Too many open files" if status else SILENCE)


@on_one_machine
@needs_namespaces
class Container(Case):
    def assert_runs_after(self, setup: str) -> None:
        unshare = ["unshare", "--map-root-user", "--mount", "--net", "--uts"]
        self.assert_ends([*unshare, "sh", "-ec", f'{setup}; exec "$@"', "sh", *job(3, "plain")])

    def test_a_small_or_absent_dev_shm_and_no_network(self) -> None:
        self.assert_runs_after("mount -t tmpfs -o size=64k none /dev/shm")
        self.assert_runs_after("mount -t tmpfs none /dev")

    def test_a_host_name_that_nobody_knows(self) -> None:
        self.assert_runs_after("hostname nowhere.invalid")

    def test_a_cpu_quota_as_its_file_shows_it(self) -> None:
        self.assert_runs_after(
            "mount -t tmpfs none /sys/fs/cgroup; echo 50000 100000 >/sys/fs/cgroup/cpu.max"
        )

    def test_a_user_with_no_privilege(self) -> None:
        self.assert_runs_after('set -- unshare --map-user=4321 --map-group=4321 "$@"')


class Tools(Case):
    def test_the_sanitizers_find_nothing(self) -> None:
        for sanitizer in "address", "thread":
            with self.subTest(sanitizer):
                # GCC 12's sanitizers cannot start where the kernel scatters mappings widely.
                command = ["setarch", "-R", program(f"conditions_{sanitizer}"), "plain"]
                self.assert_ends([MPIEXEC, "-n", "2", *command], MPIXX_SINGLE_COPY="always")

    def test_threads_that_call_at_once_draw_a_report_only_for_their_own_race(self) -> None:
        self.assert_scenes(
            ["setarch", "-R", program("conditions_thread")],
            {"threads": (2, 0, SILENCE), "threads_race": (1, 66, "data race.*conditions.c")},
        )

    @needs(shutil.which("valgrind"), "Valgrind is not installed")
    def test_valgrind_finds_nothing(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            valgrind = ["valgrind", "-q", "--leak-check=full", f"--log-file={folder}/%p"]
            self.assert_ends(job(2, "plain", *valgrind), MPIXX_SINGLE_COPY="always")
            logs = [each.read_text() for each in Path(folder).iterdir()]
        self.assertEqual(len(logs), 2)
        for report in filter(None, re.split(r"==\d+== \n", "".join(logs))):
            # Valgrind names the thread first if the report before was another's.
            lines = [line for line in report.splitlines() if not re.search(r"= Thread \d+", line)]
            innermost = "".join(lines[:4])
            self.assertTrue(ON_NETWORK and any(name in innermost for name in FOREIGN), report)


if __name__ == "__main__":
    unittest.main()
