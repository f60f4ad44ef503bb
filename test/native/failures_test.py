#!/usr/bin/env python3
"""A failure on one rank never leaves the job hanging."""

import os
import subprocess
import unittest

EXECUTORS = ["engine", "io_context"]


def run(scene: str, executor: str, **settings: str) -> tuple[int, str]:
    launch = ["timeout", "60", "launch/mpiexec", "-n", "2", "test/native/failures"]
    done = subprocess.run(
        [*launch, scene, executor],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        check=False,
    )
    return done.returncode, done.stderr


class Failures(unittest.TestCase):
    def assert_ends(self, outcome: tuple[int, str], pattern: str) -> None:
        self.assertEqual(outcome[0], 1, outcome[1])
        self.assertRegex(outcome[1], pattern)

    def test_an_error_that_a_coroutine_drops_is_named_in_the_deadlock(self) -> None:
        for executor in EXECUTORS:
            with self.subTest(executor):
                outcome = run("dropped", executor, MPIXX_DEADLOCK_SECONDS="1")
                self.assert_ends(outcome, "(?s)deadlock.*after one failed: .*rank 99")

    def test_an_error_gets_past_a_collective_that_cannot_complete(self) -> None:
        for executor in EXECUTORS:
            with self.subTest(executor):
                self.assertEqual(run("recover", executor, MPIXX_ABANDON_SECONDS="0"), (0, ""))

    def test_the_error_of_a_detached_call_ends_the_job(self) -> None:
        self.assert_ends(run("detached", "engine"), "invalid destination rank 99")

    def test_an_exception_does_not_wait_for_ever_for_a_collective(self) -> None:
        outcome = run("leave", "engine", MPIXX_ABANDON_SECONDS="1", MPIXX_DEADLOCK_SECONDS="0")
        self.assert_ends(outcome, "an exception left a collective")


if __name__ == "__main__":
    unittest.main()
