#!/usr/bin/env python3
"""Runs the scenes of the bindings and of the native API, and the resilient heat solver."""

import os
import subprocess
import unittest

LIMIT_SECONDS = "60"
C_PROGRAMS = ["bindings", "mpich_bindings", "openmpi_bindings"]


def run(*command: str, **settings: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["timeout", LIMIT_SECONDS, "launch/mpiexec", *command],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        check=False,
    )


class Case(unittest.TestCase):
    def assert_finish(self, count: int, *command: str, **settings: str) -> None:
        """A rank that finds something wrong exits, and so is one finished rank too few."""
        with self.subTest(command):
            done = run(*command, **settings)
            self.assertEqual(done.stdout.count("finished"), count, done.stderr)
            self.assertEqual(done.returncode, 0, done.stderr)


class Bindings(Case):
    def play(self, scene: str) -> None:
        for program in C_PROGRAMS:
            self.assert_finish(3, "--survive", "-n", "4", f"test/fault/{program}", scene)

    def test_the_classes_and_calls_work_in_a_job_that_does_not_survive(self) -> None:
        for program in C_PROGRAMS:
            for scene in ("classes", "without_deaths"):
                self.assert_finish(4, "-n", "4", f"test/fault/{program}", scene)

    def test_an_agreement_gives_its_flag_and_fails_until_all_have_acknowledged(self) -> None:
        self.play("acknowledgement")

    def test_a_shrunken_communicator_has_the_handler_and_no_attributes(self) -> None:
        self.play("shrinking")

    def test_every_completion_call_leaves_a_stalled_wildcard_pending(self) -> None:
        self.play("wildcards")
        self.play("persistent_wildcards")

    def test_a_failed_request_ends_the_wait_for_the_others(self) -> None:
        self.play("failed_requests")

    def test_windows_and_files_are_revoked_apart_from_their_communicator(self) -> None:
        self.play("windows_and_files")

    def test_the_default_handler_ends_the_job(self) -> None:
        done = run("--survive", "-n", "4", "test/fault/bindings", "fatal")
        self.assertEqual((done.returncode, done.stdout), (101, ""))
        self.assertIn("MPI_Recv: rank 3 has failed", done.stderr)

    def test_fortran_has_the_calls_in_all_three_bindings(self) -> None:
        for program in ("fortran_bindings", "mpich_fortran_bindings"):
            self.assert_finish(3, "--survive", "-n", "4", f"test/fault/{program}")


class Native(Case):
    def play(self, survivors: int, *scene: str, **settings: str) -> None:
        command = ["--survive", "-n", "5", "test/fault/native", *scene]
        self.assert_finish(survivors, *command, **settings)

    def test_every_form_of_call_throws_the_failed_ranks(self) -> None:
        self.play(4, "forms")

    def test_a_communicator_agrees_revokes_and_shrinks(self) -> None:
        self.play(4, "members")

    def test_a_revocation_reaches_hidden_duplicates(self) -> None:
        self.play(5, "hidden_duplicates")

    def test_objects_unwind_without_waiting_for_the_dead(self) -> None:
        self.play(4, "unwinding", MPIXX_ABANDON_SECONDS="100")

    def test_a_collective_that_an_exception_leaves_is_revoked(self) -> None:
        self.play(5, "abandoned_collective", MPIXX_ABANDON_SECONDS="0")
        self.play(5, "abandoned_collective")

    def test_closing_a_window_does_not_wait_for_a_rank_that_has_left_the_step(self) -> None:
        self.play(4, "window_outside_the_step")

    def test_a_step_is_repeated_on_the_survivors(self) -> None:
        self.play(3, "retry")

    def test_an_error_that_repeating_cannot_cure_reaches_every_rank(self) -> None:
        self.play(5, "foreign_exception")
        self.play(4, "failure_elsewhere")

    def test_survivors_and_newcomers_get_the_parts_of_the_dead(self) -> None:
        self.play(3, "checkpoints")
        self.play(4, "newcomer")

    def test_a_checkpoint_is_whole_whenever_ranks_die(self) -> None:
        for seed in range(8):
            self.play(3, "deaths_while_saving", str(seed))


class Heat(Case):
    def test_the_field_is_that_of_an_undisturbed_run(self) -> None:
        for deaths in [
            "",
            "0:1 1:1",
            "2:20 3:21",
            "1:19:50 4:20",
            "3:40:20 0:40:300",
            "5:400 4:399",
        ]:
            with self.subTest(deaths):
                done = run("--survive", "-n", "6", "examples/resilient_heat", *deaths.split())
                self.assertIn(
                    "4 of 6 ranks finished, with the same field", done.stdout, done.stderr
                )
                self.assertEqual(done.returncode, 0, done.stderr)


if __name__ == "__main__":
    unittest.main()
