#!/usr/bin/env python3
"""Deadlock, status, time limits, errors, crashes, checks and profiles, as a user sees them."""

import json
import os
import re
import signal
import sys
import tempfile
import time
import unittest
from itertools import pairwise
from pathlib import Path

from jobs import LIMIT_SECONDS, MPIEXEC, SILENCE, Case, first_line, place, program, run, started

WAITS = program("waits")
RECEIVE = "MPI_Recv at " + place("waits.c", "receive")
DEADLOCK = r"\Ampiexec: deadlock: every rank waits, and no message is on its way\n"
MIXED = (
    r"  rank 0 is busy.*\n  rank 1 is polling in MPI_Iprobe at .*\n"
    rf"  ranks 2-4 are waiting in {RECEIVE}\n    for a message from rank 0 with tag 8\n\Z"
)


class Deadlocks(Case):
    def test_each_kind_is_explained(self) -> None:
        says = {
            "ring": (
                10,
                rf"ranks 0-9 are waiting in {RECEIVE}\n"
                r"    rank 0: for a message from rank 1 with tag 5\n(.*\n){3}    and 6 more\n"
                r"  a cycle of waits: rank 0 -> rank 1 -> .* 2 more -> rank 0\n\Z",
            ),
            "after_traffic": (3, r"MPI_Probe.*\n    for a message from any rank with tag 3\n\Z"),
            "large_sends": (
                2,
                "rank 0: for rank 1 to receive its message of 1048576 bytes with tag 6",
            ),
            "wrong_communicator": (2, "MPI_Finalize.*with tag 5 on copy is there, unreceived"),
            "any_of_two": (2, "MPI_Waitany.*from rank 1 with tag 0.*from rank 1 with tag 1"),
            "missed_barrier": (
                4,
                "ranks 0-1, 3 are waiting in MPI_Barrier.*rank 2 is waiting in MPI_Finalize",
            ),
            "missed_last_barrier": (2, "MPI_Barrier.*for[^\n]* rank 1 [^\n]*on MPI_COMM_WORLD"),
            "no_post": (
                3,
                "for rank 1 to call MPI_Win_post.*MPI_Win_fence.*to call MPI_Win_complete",
            ),
            "crossed_locks": (2, "MPI_Win_lock.*rank 0: for the lock of the window's rank 1"),
            "closed_port": (2, "rank 0 -> rank 1 -> rank 0"),
            "after_child": (2, "rank 0 -> rank 1 -> rank 0"),
            "unready_partition": (2, "rank 0: for its partition 1 to be.*rank 1: for rank 0 to do"),
            "beside_other_thread": (2, "rank 0 -> rank 1 -> rank 0"),
            "threads_miss_on_a_copy": (2, "with tag 41.*with tag 42[^\n]* is there"),
            "threads_all_wait": (2, "MPI_Recv"),
            "threads_idle_in_a_pool": (2, "for a message from rank 0 with tag 5"),
            "gather_of_nothing": (
                3,
                "rank 0 is waiting in MPI_Gather.*1-2 are waiting in MPI_Barrier",
            ),
        }
        self.assert_scenes(
            [WAITS],
            {
                name: (ranks, 1, f"{DEADLOCK}(?s:.*?){text if name == 'ring' else f'(?s:{text})'}")
                for name, (ranks, text) in says.items()
            },
        )

    def test_a_process_with_no_launcher_reports_its_own(self) -> None:
        self.assert_ends([WAITS, "ring"], 1, rf"deadlock: .*{RECEIVE}\n  for a message from rank 0")

    def test_what_may_yet_go_on_is_no_deadlock(self) -> None:
        scenes = ["slow", "slow_in_turn", "threads_one_computes", "threads_stopped", "generalized"]
        self.assert_scenes(
            [WAITS],
            dict.fromkeys(scenes, (2, 0, SILENCE))
            | {"slow_parent": (1, 0, SILENCE)}
            | {"alarm": (2, 42, r"\Ampiexec: rank 0 exited")},
        )

    def test_a_thread_that_can_wake_outside_mpi_rules_deadlock_out(self) -> None:
        ways = ["with_a_limit", "for_input", "for_a_signal", "for_a_process", "in_turns"]
        self.assert_scenes([WAITS], {"threads_one_waits_" + way: (2, 0, SILENCE) for way in ways})

    def test_in_python_only_a_thread_that_can_wake_rules_deadlock_out(self) -> None:
        self.assert_scenes(
            [sys.executable, program("python_threads.py"), "capi/libmpi_abi.so.1"],
            {
                "deadlock": (2, 1, DEADLOCK + "  ranks 0-1 are waiting in MPI_Recv"),
                "timer": (2, 0, SILENCE),
                "signal": (2, 0, SILENCE),
            },
        )

    def test_a_cuda_stream_rules_deadlock_out_only_while_it_has_a_transfer(self) -> None:
        says = DEADLOCK + ".*in a call at " + place("native.cpp", "after the stream")
        command = [MPIEXEC, "-n", "2", program("native"), "stream"]
        self.assertEqual(self.assert_ends(command, 1, says, LD_LIBRARY_PATH="test/gpu"), "passed\n")

    def test_an_open_port_is_no_deadlock(self) -> None:
        self.assert_ends(
            [MPIEXEC, "--timeout", "3", "-n", "2", WAITS, "open_port"], 124, "timeout of"
        )

    def test_a_stopped_rank_is_no_deadlock(self) -> None:
        with started([MPIEXEC, "-n", "2", WAITS, "stopped"]) as job:
            rank_1 = int(first_line(job))
            time.sleep(1.5)
            os.kill(rank_1, signal.SIGSTOP)
            print(file=job.stdin, flush=True)
            time.sleep(2)
            os.kill(rank_1, signal.SIGCONT)
            self.assertEqual(job.communicate(timeout=LIMIT_SECONDS), ("", ""))
            self.assertEqual(job.returncode, 0)

    def test_the_setting_turns_the_report_off(self) -> None:
        self.assert_ends(
            [MPIEXEC, "-n", "2", WAITS, "ring"],
            124,
            r"\Ampiexec: the job has used up its timeout of 2 s\n",
            MPIXX_DEADLOCK_SECONDS="0",
            MPIEXEC_TIMEOUT="2",
        )


class Status(Case):
    def test_alike_ranks_are_grouped_and_the_job_goes_on(self) -> None:
        with started([MPIEXEC, "-n", "5", WAITS, "mixed"]) as job:
            first_line(job)
            # On a loaded machine, a rank may be too slow to answer.
            for _ in range(30):
                shown = self.assert_ends([MPIEXEC, "--status", str(job.pid)])
                if re.search(MIXED, shown):
                    break
            self.assertRegex(shown, MIXED)
            self.assertIsNone(job.poll())

    def test_a_time_limit_shows_the_ranks(self) -> None:
        command = [MPIEXEC, "--timeout", "1", "-n", "3", "sleep", "100"]
        self.assert_ends(command, 124, r"timeout of 1 s\n  ranks 0-2 are not yet in MPI_Init\n\Z")

    def test_bad_values_are_refused(self) -> None:
        self.assert_ends([MPIEXEC, "--status", str(os.getpid())], 1, "is no mpiexec")
        self.assert_ends([MPIEXEC, "--status", "me"], 1, "must be the process id")
        self.assert_ends([MPIEXEC, "--timeout", "-1", "true"], 1, "must be whole seconds")
        self.assert_ends(
            [MPIEXEC, "--timeline", "/no/such", "true"], 1, "cannot write the timeline"
        )
        self.assert_ends([WAITS, "slow"], 13, "MPIXX_CHECK.*must be one of", MPIXX_CHECK="maybe")


class Failures(Case):
    def test_an_error_of_many_ranks_prints_once_with_its_line(self) -> None:
        for scene in "same_error", "similar_errors":
            status, _, errors = run([MPIEXEC, "-n", "12", WAITS, scene])
            self.assertNotEqual(status, 0)
            self.assertEqual(errors.count("MPI_Send"), 1, errors)
            line = place("waits.c", "negative") if scene == "same_error" else r"\S*waits.c:\d+"
            self.assertRegex(errors, rf"\n  at {line}\n")

    def test_a_crash_shows_its_line_and_keeps_its_signal(self) -> None:
        segv, abrt = 128 + signal.SIGSEGV, 128 + signal.SIGABRT
        self.assert_scenes(
            [WAITS],
            {
                "crash": (
                    2,
                    segv,
                    rf"\Ampixx: rank 1: SIGSEGV at {place('waits.c', 'crash')}\nmpiexec: rank 1",
                ),
                "crash_inside": (1, segv, r"SIGSEGV in MPI_Sendrecv at \S*waits.c:\d+"),
                "overflow": (1, segv, r"SIGSEGV at \S*waits.c:\d+"),
                "aborts": (1, abrt, "SIGABRT at " + place("waits.c", "abort")),
            },
        )

    def test_the_cpp_interface_shows_the_programs_line_and_not_its_own(self) -> None:
        command = [MPIEXEC, "-n", "3", program("native")]
        error = rf"\Ampixx: .*uncaught mpixx::error: .*99.*\n  at {place('native.cpp', 'send')}\n"
        self.assert_ends([*command, "uncaught"], 128 + signal.SIGABRT, error + "mpiexec")
        self.assert_ends([*command, "hang"], 1, "in a call at " + place("native.cpp", "receive"))

    def test_without_addr2line_the_place_is_an_offset(self) -> None:
        self.assert_ends([WAITS, "same_error"], 2, r"\n  at waits\+0x[0-9a-f]+\n", PATH="/nowhere")


class Checks(Case):
    def test_each_mistake_is_named(self) -> None:
        type_error = 3
        at = {name: place("checked.c", name) for name in ["persistent", "leaked", "roots"]}
        says = {
            "large_floats_as_ints": (type_error, "MPI_Recv: .* sent MPI_FLOAT .* takes MPI_INT"),
            "swapped_members": (
                type_error,
                "mixed types that begin with MPI_INT .* with MPI_DOUBLE",
            ),
            "synchronous_type": (type_error, "MPI_Recv: type signatures differ"),
            "nonblocking_synchronous_type": (type_error, "MPI_Recv: type signatures differ"),
            "right_modes_on_one_tag": (0, SILENCE),
            "overlap_with_an_inner_receive": (1, "MPI_Send: a buffer overlaps"),
            "exchanged_types": (type_error, "MPI_Sendrecv: type signatures differ"),
            "buffered_type": (type_error, "MPI_Recv: type signatures differ"),
            "both_send_first": (1, r"deadlock(?s:.*)MPI_Send(?s:.*)lets no send be buffered"),
            "changed_in_second_run": (
                1,
                f"MPI_Wait: .*MPI_Send_init at {at['persistent']} was changed",
            ),
            "overlapping_receives": (
                1,
                "MPI_Irecv: a buffer overlaps the one that the MPI_Irecv at",
            ),
            "send_from_pending_receive": (1, "MPI_Send: a buffer overlaps"),
            "overlap_in_one_call": (1, "MPI_Sendrecv: its send and receive buffers overlap"),
            "overlap_out_of_order": (1, "MPI_Irecv: a buffer overlaps"),
            "right_matched_probe": (0, SILENCE),
            "right_cancel": (0, SILENCE),
            "right_predefined_handles": (0, SILENCE),
            "changed_in_broadcast": (1, "MPI_Ibcast at .* was changed"),
            "inter_operations": (1, "MPI_Allreduce with MPI_(SUM|MAX), and this rank with MPI_"),
            "inter_types": (1, "MPI_Bcast with .*4 bytes of MPI_FLOAT"),
            "leaked_request": (1, f"MPI_Ibarrier at {at['leaked']} is leaked"),
            "never_received": (1, "with tag 7 was never received"),
            "leaked_handles": (
                0,
                r"\Ampixx: ranks 0-1: warning: .*: 1 communicator, 2 datatypes\n\Z",
            ),
            "right_messages": (0, SILENCE),
            "different_roots": (
                1,
                rf"MPI_Bcast with root ., and this rank with root .\n  at {at['roots']}",
            ),
            "different_counts": (1, "MPI_Reduce with .*4 bytes of MPI_INT"),
            "gather_of_nothing": (1, "MPI_Gather with .*0 bytes"),
            "different_types_much_later": (1, "MPI_Allreduce with .*4 bytes of MPI_FLOAT"),
            "different_types": (1, "MPI_Bcast with .*4 bytes of MPI_FLOAT"),
            "own_block_differs": (1, "MPI_Allgather: .*own block is 4 bytes of MPI_INT.*MPI_FLOAT"),
            "different_forms": (
                1,
                "calls MPI_I?[bB]arrier, where this rank calls MPI_I?[bB]arrier",
            ),
            "skipped_collective": (1, "rank 0 has called MPI_Bcast, and this rank ends without"),
            "changed_in_reduction": (1, "MPI_Iallreduce at .* was changed"),
            "window_two_puts": (
                1,
                r"MPI_Put of rank 0 and an MPI_Put of rank 1 .*\n  bytes 4 to 7",
            ),
            "window_types": (1, "MPI_Get: .*the origin has MPI_INT, and the target MPI_FLOAT"),
            "window_origin_changed": (1, "MPI_Win_fence: the origin buffer of the MPI_Put at"),
            "window_unflushed": (1, "MPI_Win_unlock: accesses conflict"),
            "window_started": (
                1,
                "MPI_Win_wait: .*MPI_Get of rank 0 and an MPI_Accumulate of rank 1",
            ),
            "window_right": (0, SILENCE),
        }
        scenes = {name: (2, status, text) for name, (status, text) in says.items()}
        scenes["inter_right"] = (3, 0, SILENCE)
        self.assert_scenes(["--check", program("checked")], scenes)

    def test_fortran_calls_are_told_apart_and_staged_sections_are_no_mistake(self) -> None:
        says = {"staged": (2, 0, SILENCE), "overlap": (2, 1, "MPI_Irecv: a buffer overlaps")}
        says["roots"] = (2, 1, r"this rank with root .\n  at .*fortran")
        self.assert_scenes(["--check", program("fortran")], says)


class Profiles(Case):
    def test_the_summary_and_the_timeline_count_every_call(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            timeline = Path(folder, "calls.json")
            for options in ["--profile"], ["--timeline", str(timeline)]:
                self.assert_ends(
                    [MPIEXEC, *options, "-n", "3", WAITS, "unbalanced"],
                    0,
                    r"(?s)profile of 3 of 3 ranks.*"
                    r"  MPI_Allreduce [^\n]* 30 +11.7 KiB\n.*imbalance: rank \d",
                )
            events = json.loads(timeline.read_text())["traceEvents"]
        names = [each["args"]["name"] for each in events if each["ph"] == "M"]
        self.assertEqual(names, ["rank 0", "rank 1", "rank 2"])
        calls = [each for each in events if each["name"] == "MPI_Allreduce" and each["pid"] == 2]
        self.assertEqual([each["args"]["bytes"] for each in calls], [400] * 10)
        # That rank sleeps for 50 ms before each.
        for earlier, later in pairwise(calls):
            self.assertGreater(later["ts"] - earlier["ts"] - earlier["dur"], 49_000)

    def test_native_calls_are_counted_once_under_their_own_names(self) -> None:
        status, _, errors = run([MPIEXEC, "--profile", "-n", "2", program("native"), "calls"])
        self.assertEqual(status, 0, errors)
        rows = re.findall(r"(?m)^  (\S+) +[\d.]+ +[\d.]+%(?: +\S+){3} +(\d+) +(.*)$", errors)
        self.assertEqual(
            {name: (int(calls), size) for name, calls, size in rows},
            {
                "start_send": (2, "80 B"),
                "receive": (2, "80 B"),
                "wait": (4, "-"),  # A put waits until data that is no view has left.
                "allreduce": (6, "24 B"),
                "window": (2, "-"),
                "fence": (2, "-"),
                "put": (2, "80 B"),
                "epoch::close": (2, "-"),
                "~window": (2, "-"),
                "~session": (2, "-"),
                "exit": (2, "-"),
            },
        )

    def test_partitions_probes_and_topologies_are_native_calls_too(self) -> None:
        command = [MPIEXEC, "--profile", "-n", "2", program("native"), "rarer_calls"]
        status, _, errors = run(command)
        self.assertEqual(status, 0, errors)
        for name in [
            "session::create",
            "cartesian_communicator",
            "subgrid",
            "graph_communicator",
            "partitioned_send",
            "partitioned_receive",
            "mark_ready",
            "has_arrived",
            "attach_buffer",
            "start_probe",
            "start_match",
            "~message",
            "detach_buffer",
        ]:
            self.assertRegex(errors, rf"(?m)^  {name} .* 2 +-$")


if __name__ == "__main__":
    unittest.main()
