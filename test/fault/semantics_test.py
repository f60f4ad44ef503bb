#!/usr/bin/env python3
"""Runs each scene of semantics.c."""

import subprocess
import unittest


class Semantics(unittest.TestCase):
    def expect(self, scene: str, survivors: int, *options: str) -> None:
        with self.subTest(scene=scene, options=options):
            job = subprocess.run(
                [
                    "timeout",
                    "60",
                    "launch/mpiexec",
                    *options,
                    "-n",
                    "4",
                    "test/fault/semantics",
                    scene,
                ],
                capture_output=True,
                text=True,
                check=False,
            )
            self.assertEqual((job.returncode, job.stdout), (0, "right\n" * survivors), job.stderr)

    def test_calls_after_a_death(self) -> None:
        for scene in [
            "pending_transfers_fail",
            "last_messages_stay_in_order",
            "stalled_wildcard_keeps_its_turn",
            "agreement_needs_every_acknowledgement",
            "other_groups_go_on",
            "intercommunicator_shrinks",
            "leader_tells_of_its_group",
            "collective_ends_without_revocation",
            "group_is_made_again_with_its_tag",
            "barrier_needs_every_rank",
            "whole_message_outlasts_one_of_another_communicator",
            "failed_duplicate_can_only_be_freed",
            "freed_wildcard_does_not_hold_up_a_disconnect",
            "late_partition_hears_of_the_failure",
        ]:
            self.expect(scene, 3, "--survive")

    def test_checked_sends_do_not_wait_for_the_dead(self) -> None:
        self.expect("pending_transfers_fail", 3, "--survive", "--check", "--check-skip=leaks")

    def test_revocation_needs_no_option(self) -> None:
        for options in [[], ["--survive"]]:
            self.expect("revocation_ends_everything", 4, *options)
            self.expect("revocation_ends_half_done_transfers", 4, *options)
            self.expect("late_collective_reads_no_other_communicator", 4, *options)
            self.expect("revocations_leave_nothing", 4, *options)

    def test_a_window_that_is_never_made_keeps_no_memory(self) -> None:
        self.expect("revoked_window_constructors_leave_nothing", 4, "--survive")

    def test_checks_bear_a_revocation(self) -> None:
        self.expect("refused_collectives_are_no_finding", 4, "--check", "--check-skip=leaks")


if __name__ == "__main__":
    unittest.main()
