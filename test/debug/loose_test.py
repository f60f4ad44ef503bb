#!/usr/bin/env python3
"""What only other libraries allow runs here too, and the checks report it."""

import unittest

from jobs import MPIEXEC, SILENCE, Case, program, run

LOOSE = program("loose")
CHECKED = program("checked")
LITTLE_CREDIT = {"MPIXX_UNEXPECTED_LIMIT": "256K"}
FINDINGS = [
    *(
        f"MPI_{call}: not valid MPI: one buffer is passed to send and to receive"
        for call in ["Allgather", "Scatter", "Ialltoall", "Reduce_scatter", "Allreduce", "Scan"]
    ),
    "MPI_Reduce_local: not valid MPI: the source and the destination are one buffer",
    "receive count describes 16 bytes, but rank . sent 4",
    "calls MPI_Reduce, where this rank calls MPI_Allreduce",
    "MPI_SUM is not defined for MPI_BYTE",
    "MPI_MAX is not defined for MPI_CHARACTER",
    "MPI-3 removed MPI_UB",
    "MPI_Type_create_darray: .* has size 0",
    "index 4 lies beyond size 1",
    "MPI_Bcast: .* is not committed",
    "MPI_Type_free: .* is predefined",
    "MPI_Unpack: .* has only 8 left",
    'spelt "external32"',
    "the color is -1",
    "the tag is MPI_ANY_TAG",
    "a rank to translate is MPI_UNDEFINED",
    "MPI_Cart_get: .* maxdims is 1",
    "MPI_Cart_coords: .* maxdims is 1",
    "only one of sourceweights and destweights",
    "MPI_Dist_graph_create: .* a neighbour is MPI_PROC_NULL",
    "MPI_MODE_NOPRECEDE is asserted",
    "an epoch open\n  end it with MPI_Win_fence",
    "an epoch open\n  end it with MPI_Win_unlock",
    "MPI_DOUBLE cannot be compared and swapped",
    "MPI_Win_flush: .* is not locked",
    "cannot start at the null address",
    "which is attached already",
    "no attached region starts",
    "must be a power of two",
    "differ in MPI_MODE_CREATE",
    "not a whole number of etypes",
]


class LooseCalls(Case):
    def test_they_give_the_result_that_is_meant(self) -> None:
        for ranks, cores in [("2", "auto"), ("5", "2"), ("5", "64")]:
            self.assert_ends([MPIEXEC, "-n", ranks, LOOSE, "calls"], MPIXX_CORES=cores)

    def test_uneven_room_gives_the_data_or_an_error(self) -> None:
        for few in ["2", "8"]:
            job = [MPIEXEC, "-n", "5", LOOSE, "uneven"]
            self.assert_ends(job, MPIXX_CORES="64", MPIXX_FEW_RANKS=few)

    def test_the_first_finding_ends_a_checked_job(self) -> None:
        self.assert_ends([MPIEXEC, "--check", "-n", "2", LOOSE, "calls"], 1, FINDINGS[0])

    def test_a_job_that_goes_on_reports_each(self) -> None:
        status, _, errors = run([MPIEXEC, "--check-continue", "-n", "2", LOOSE, "calls"])
        self.assertEqual(status, 0, errors)
        for finding in FINDINGS:
            self.assertRegex(errors, finding)


class ChoiceOfChecks(Case):
    def test_a_place_is_reported_once(self) -> None:
        finding = r"mpixx: ranks 0-1: MPI_Allreduce: not valid MPI: .*\n  at \S*loose.c:\d+\n"
        command = [MPIEXEC, "--check-continue", "-n", "2", LOOSE, "repeated"]
        self.assert_ends(command, 0, rf"\A({finding}){{2}}\Z")

    def test_a_message_of_the_wrong_type_is_delivered_if_the_job_goes_on(self) -> None:
        command = [MPIEXEC, "--check-continue", "-n", "2", CHECKED, "exchanged_types"]
        self.assert_ends(command, 0, "type signatures differ")

    def test_only_the_named_checks_are_left_out(self) -> None:
        for name, scene in {
            "types": "exchanged_types",
            "collectives": "different_types",
            "buffers": "changed_in_reduction",
            "windows": "window_two_puts",
            "buffering": "both_send_first",
            "leaks": "leaked_handles",
        }.items():
            command = [MPIEXEC, "--check-skip", f"standard,{name}", "-n", "2", CHECKED]
            self.assert_ends([*command, scene], 0, SILENCE)
        self.assert_ends([*command, "window_two_puts"], 1, "accesses conflict")
        self.assert_ends([MPIEXEC, "--check-skip", "standard", "-n", "2", LOOSE, "repeated"])

    def test_an_unknown_name_is_refused(self) -> None:
        status, _, errors = run([MPIEXEC, "--check-skip", "typos", LOOSE, "repeated"])
        self.assertNotEqual(status, 0)
        self.assertIn('"typos", but the checks are: types, collectives', errors)


class Credit(Case):
    def test_sends_are_buffered_sooner_than_deadlock(self) -> None:
        for ranks, scene in [("1", "sends_first"), ("3", "sends_first"), ("2", "polls_first")]:
            self.assert_ends([MPIEXEC, "-n", ranks, LOOSE, scene], 0, SILENCE, **LITTLE_CREDIT)

    def test_a_flood_at_a_slow_receiver_stays_within_the_credit(self) -> None:
        command = [MPIEXEC, "-n", "3", LOOSE, "slow_receiver"]
        self.assertLess(int(self.assert_ends(command, 0, SILENCE, **LITTLE_CREDIT)), 300)


if __name__ == "__main__":
    unittest.main()
