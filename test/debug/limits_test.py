#!/usr/bin/env python3
"""A soft limit is raised, a hard one is named, and each rank may have a container of its own."""

import unittest

from jobs import MPIEXEC, ON_NETWORK, SILENCE, Case, needs_namespaces, program, run

LIMITS = program("limits")
MEBIBYTE = 1 << 20
on_network = unittest.skipUnless(ON_NETWORK, "shared memory needs no descriptor for a peer")
on_one_machine = unittest.skipIf(ON_NETWORK, "this concerns shared memory")


def job(ranks: int, scene: str, *wrapper: str) -> list[str]:
    return [MPIEXEC, "-n", str(ranks), *wrapper, LIMITS, scene]


class Limits(Case):
    def assert_stops(self, command: list[str], says: str) -> None:
        status, _, errors = run(command)
        self.assertRegex(errors, says)
        self.assertIn(status, range(1, 128))

    @on_network
    def test_connections_outgrow_the_soft_limit_on_files(self) -> None:
        self.assert_ends(job(24, "talk_to_all", "prlimit", "--nofile=20:"))

    @on_network
    def test_the_hard_limit_on_files_is_named_at_either_end_of_a_connection(self) -> None:
        for scene in "talk_to_all", "all_to_one":
            self.assert_stops(job(24, scene, "prlimit", "--nofile=32"), "32 open files.*ulimit -n")

    def test_shared_memory_passes_a_soft_limit_on_file_size_and_leaves_it(self) -> None:
        self.assert_ends(job(2, "file_limit_stays", "prlimit", "--fsize=4096:"))

    def test_the_hard_limit_on_file_size_is_named(self) -> None:
        for limit in 4096, 100 * MEBIBYTE:
            self.assert_stops(job(2, "large_window", "prlimit", f"--fsize={limit}"), "ulimit -f")

    def test_the_library_passes_a_soft_limit_on_address_space(self) -> None:
        self.assert_ends(job(3, "talk_to_all", "prlimit", f"--as={32 * MEBIBYTE}:"))

    def test_a_hard_limit_on_address_space_suffices_or_is_named(self) -> None:
        for mebibytes in 32, 40, 64, 96:
            command = job(3, "everything", "prlimit", f"--as={mebibytes * MEBIBYTE}")
            status, _, errors = run(command)
            self.assertRegex(errors, "ulimit -v" if status else SILENCE)
        self.assert_stops(job(2, "large_window", "prlimit", f"--as={190 * MEBIBYTE}"), "ulimit -v")

    def test_the_limit_on_the_stack_may_be_tiny_or_huge(self) -> None:
        self.assert_ends(["prlimit", "--stack=131072", *job(3, "everything")])
        self.assert_ends(
            ["prlimit", f"--stack={8 << 30}", f"--as={4 << 30}", *job(3, "everything")]
        )

    def test_no_memory_need_be_locked(self) -> None:
        self.assert_ends(job(3, "everything", "prlimit", "--memlock=0"))

    @needs_namespaces
    def test_a_window_past_the_memory_limit_that_a_cgroups_file_shows_is_refused(self) -> None:
        setup = "mount -t tmpfs none /sys/fs/cgroup; echo 300000000 >/sys/fs/cgroup/memory.max"
        shell = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{setup}; exec "$@"', "sh"]
        self.assert_ends([*shell, *job(1, "large_window")])
        self.assert_stops([*shell, *job(2, "large_window")], "400 MiB .* its cgroup is 286 MiB")

    def test_streams_that_are_closed_after_the_start_stay_closed(self) -> None:
        self.assert_ends(job(6, "closed_streams"))

    @on_one_machine
    def test_a_rank_is_woken_while_320_others_are_stopped(self) -> None:
        self.assert_ends(job(322, "stopped_ranks"))


@needs_namespaces
class Containers(Case):
    UNSHARE = ("setarch", "-R", "unshare", "--map-root-user", "--fork")

    def test_ranks_with_one_process_id_and_the_same_addresses(self) -> None:
        for cores in "1", "64":
            command = job(3, "everything", *self.UNSHARE, "--pid")
            self.assert_ends(command, MPIXX_SINGLE_COPY="always", MPIXX_CORES=cores)

    @on_one_machine
    def test_two_launchers_with_one_process_id_each_give_their_status(self) -> None:
        # The second container starts inside the first, whose job is still running.
        script = """
            "$0" -n 1 sleep 60 &
            until "$0" --status $! 2>/dev/null; do sleep 0.05; done
            "$@"
        """
        container = [*self.UNSHARE, "--pid", "--kill-child", "sh", "-c", script, MPIEXEC]
        status, output, _ = run([*container, *container, "true"])
        self.assertEqual((status, output.count("the job of mpiexec 2:")), (0, 2))

    @on_one_machine
    def test_ranks_that_share_no_namespace(self) -> None:
        shell = ["sh", "-ec", 'mount -t tmpfs none /dev/shm; exec "$@"', "sh"]
        all_of_them = ["--pid", "--net", "--mount", "--ipc", "--uts"]
        self.assert_ends(job(3, "everything", *self.UNSHARE, *all_of_them, *shell))


if __name__ == "__main__":
    unittest.main()
