#!/usr/bin/env python3
"""Runs the scenes of scenes.cpp, under mpiexec and alone."""

import os
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MPIEXEC = str(Path("launch/mpiexec").absolute())
SCENES = str(Path("test/dynamic/scenes").absolute())
LIMIT_SECONDS = 60
os.environ |= {"MPIXX_MPIEXEC": MPIEXEC, "MPIXX_INTERFACE": "lo"}
os.environ |= {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
ON_NETWORK = os.environ.get("MPIXX_TRANSPORT") == "ofi"
Job = subprocess.Popen[str]


@contextmanager
def started(ranks: int, *words: str, fds: tuple[int, ...] = (), **variables: str) -> Iterator[Job]:
    """With 0 ranks there is no launcher."""
    command = [MPIEXEC, "-n", str(ranks)] * (ranks > 0) + [SCENES, *words]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdout=pipe, stderr=pipe, text=True, env=os.environ | variables, pass_fds=fds
    ) as job:
        try:
            yield job
        finally:
            job.kill()


def first_line(job: Job) -> str:
    assert job.stdout
    return job.stdout.readline().strip()


class Case(unittest.TestCase):
    def assert_ends(self, job: Job, status: int = 0, complaint: str = r"\A\Z") -> list[str]:
        output, errors = job.communicate(timeout=LIMIT_SECONDS)
        self.assertRegex(errors, complaint)
        self.assertEqual(job.returncode, status)
        return sorted(output.splitlines())

    def play(self, ranks: int, *words: str, status: int = 0, complaint: str = r"\A\Z") -> list[str]:
        with started(ranks, *words) as job:
            return self.assert_ends(job, status, complaint)


class Spawning(Case):
    def test_parents_and_children_communicate(self) -> None:
        for ranks in (0, 2):
            self.assertEqual(self.play(ranks, "family"), [f"child {n} of 3" for n in range(3)])

    def test_programs_get_their_arguments_and_hints(self) -> None:
        lines = ["0 app 0 <:> <> <-n> <a $b> - here", "1 app 1 red root", "2 app 1 red root"]
        self.assertEqual(self.play(2, "several_programs"), lines)

    def test_a_job_that_cannot_start_is_an_error_on_every_parent(self) -> None:
        self.play(2, "spawn_failures")

    def test_jobs_meet_through_a_third(self) -> None:
        self.play(2, "cousins")

    def test_finalize_delivers_what_was_sent_to_another_job(self) -> None:
        self.play(1, "abandoned_send")

    @unittest.skipIf(ON_NETWORK, "a provider takes long to load")
    def test_children_that_have_ended_cost_no_descriptors_or_mappings(self) -> None:
        self.play(1, "many_children")

    def test_no_message_to_new_children_is_lost_after_earlier_ones_have_gone(self) -> None:
        self.play(3, "generations")

    def test_threads_spawn_at_once(self) -> None:
        self.assertEqual(self.play(1, "threads"), ["child 0 of 1"] * 3)

    def test_a_connected_child_takes_its_parents_with_it(self) -> None:
        for ranks in (0, 2):
            self.play(ranks, "child_fails", "abort", status=7, complaint="spawned job, rank 1 abo")
            self.play(ranks, "child_fails", "kill", status=137, complaint="rank 1 was killed")

    def test_a_late_failure_gives_the_exit_status(self) -> None:
        lines = self.play(1, "child_fails", "late", status=5, complaint="exited with status 5")
        self.assertEqual(len(lines), 2)

    def test_children_end_with_a_killed_parent(self) -> None:
        for ranks in (0, 1):
            with started(ranks, "child_fails", "wait") as job:
                child = Path("/proc", first_line(job), "cwd")
                self.assertTrue(child.exists())
                job.kill()
                end = time.monotonic() + LIMIT_SECONDS
                while child.exists() and time.monotonic() < end:
                    time.sleep(0.02)
                self.assertFalse(child.exists())

    def test_the_universe_has_a_size(self) -> None:
        for ranks in (1, 3):
            expected = max(os.cpu_count() or 1, ranks + 1)
            self.assertEqual(self.play(ranks, "universe"), [str(expected)] * ranks)
        sized = subprocess.check_output([MPIEXEC, "-usize", "9", SCENES, "universe"], text=True)
        self.assertEqual(sized, "9\n")


class Ports(Case):
    def test_strangers_do_not_keep_a_client_out(self) -> None:
        with started(2, "server") as server:
            port = first_line(server)
            prefix, name, token, number, address = port.split(":")
            self.assertEqual(address, "127.0.0.1")
            with socket.create_connection((address, int(number))) as stranger:
                stranger.sendall(b"GET / HTTP/1.0\r\n\r\n" * 9)
            guess = ":".join([prefix, name, "0" * len(token), number, address])
            self.play(0, "client", guess, status=43, complaint="does not know this name")
            with socket.create_connection((address, int(number))):
                # With an id that no Unix socket has, the client comes by TCP.
                self.play(3, "client", port.replace(name, "0" * len(name)))
            self.assert_ends(server)

    def test_a_job_opens_its_network_for_a_client_that_needs_it(self) -> None:
        with started(2, "server", MPIXX_TRANSPORT="auto") as server:
            with started(0, "client", first_line(server), MPIXX_TRANSPORT="ofi") as client:
                self.assert_ends(client)
            self.assert_ends(server)

    @unittest.skipIf(ON_NETWORK, "a provider does not say when a silent peer has gone")
    def test_a_server_ends_when_its_connected_client_dies(self) -> None:
        with started(0, "server") as server:
            self.play(0, "client", first_line(server), "die", status=-9)
            self.assert_ends(server, 1, "of a connected job has ended without MPI_Finalize")

    def test_failures_are_errors_on_every_rank(self) -> None:
        self.play(2, "port_failures")

    def test_a_socket_joins_two_processes(self) -> None:
        ends = socket.socketpair()
        one, other = (end.fileno() for end in ends)
        with (
            ends[0],
            ends[1],
            started(0, "join", str(one), fds=(one,)) as first,
            started(0, "join", str(other), fds=(other,)) as second,
        ):
            self.assert_ends(first)
            self.assert_ends(second)


class Names(Case):
    def test_a_family_shares_its_names(self) -> None:
        for ranks in (0, 2):
            self.play(ranks, "names")

    def test_other_jobs_share_them_through_a_folder(self) -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            started(1, "server", "../a/b", MPIXX_NAME_FOLDER=folder) as server,
        ):
            first_line(server)
            self.play(0, "client", "../a/b", status=38, complaint="MPIXX_NAME_FOLDER")
            with started(2, "client", "../a/b", MPIXX_NAME_FOLDER=folder) as client:
                self.assert_ends(client)
            self.assert_ends(server)
            self.assertEqual(list(Path(folder).iterdir()), [])


if __name__ == "__main__":
    unittest.main()
