#!/usr/bin/env python3
"""Sessions are local, under our launcher and under MPICH's."""

import shutil
import tempfile
import unittest
from pathlib import Path

from jobs import MPIEXEC, ON_NETWORK, SILENCE, Case, needs_namespaces, program
from skips import needs

SESSIONS = program("sessions")
HYDRA = shutil.which("mpiexec.hydra")
# These need neither a rank's address before all have started, nor an exit without handlers.
UNDER_ANY_LAUNCHER = ["before_init_on_one_rank", "one_after_another", "many_in_turn"]
UNDER_ANY_LAUNCHER += ["after_finalize", "across_finalize_on_some_ranks", "one_rank_leaves_early"]
# Over a network, PMI-1 makes every rank open a session.
WITHOUT_ADDRESSES = ["one_rank_alone", "partner_comes_late"]


class Sessions(Case):
    def play(self, launcher: list[str], scene: str, status: int = 0, says: str = SILENCE) -> None:
        with self.subTest(scene), tempfile.TemporaryDirectory() as folder:
            command = [launcher[0], "-n", "3", "-wdir", folder, *launcher[1:], SESSIONS, scene]
            self.assert_ends(command, status, says)

    def test_any_order_works(self) -> None:
        more = ["send_and_vanish", "cancel_at_a_rank_that_exits"]
        for scene in UNDER_ANY_LAUNCHER + WITHOUT_ADDRESSES + more:
            self.play([MPIEXEC], scene)

    def test_a_process_may_end_in_any_way(self) -> None:
        self.play([MPIEXEC], "session_while_finalizing")
        self.play([MPIEXEC], "main_thread_exits_after_finalize")
        self.play([MPIEXEC], "main_thread_exits_after_a_session")
        self.play([MPIEXEC], "main_thread_exits_before_finalize")
        self.play([MPIEXEC], "main_thread_exits_beside_a_world")

    def test_no_output_is_lost_at_exit(self) -> None:
        results = {"descriptors_are_reused": "x" * 12, "finalize_in_an_exit_handler": "child"}
        for scene, result in results.items():
            with self.subTest(scene), tempfile.TemporaryDirectory() as folder:
                self.assert_ends([MPIEXEC, "-n", "2", "-wdir", folder, SESSIONS, scene], 0, SILENCE)
                self.assertEqual(Path(folder, "result").read_text(), result)

    def test_a_script_may_run_programs_in_turn(self) -> None:
        for scene in "after_finalize", "many_in_turn":
            self.play([MPIEXEC, "sh", "-ec", '"$0" "$1"; "$0" "$1"; "$0" "$1"'], scene)

    def test_a_wait_for_a_rank_that_is_gone_is_reported(self) -> None:
        says = "rank 0 cannot be reached: it has exited" if ON_NETWORK else "rank 0 is no longer"
        self.play([MPIEXEC], "partner_never_comes", 16 if ON_NETWORK else 1, says)
        self.play(
            [MPIEXEC], "partner_is_done", 1, r"deadlock(?s:.*)MPI_Ssend(?s:.*)ranks to finish"
        )

    @needs(HYDRA, "MPICH's launcher is not installed")
    def test_another_launcher(self) -> None:
        for scene in UNDER_ANY_LAUNCHER + WITHOUT_ADDRESSES * (not ON_NETWORK):
            self.play([str(HYDRA)], scene)

    @unittest.skipIf(ON_NETWORK, "such a rank has no network")
    @needs(HYDRA, "MPICH's launcher is not installed")
    @needs_namespaces
    def test_another_launcher_with_a_network_namespace_for_each_rank(self) -> None:
        self.play([str(HYDRA), "unshare", "--map-root-user", "--net"], "after_finalize")


if __name__ == "__main__":
    unittest.main()
