#!/usr/bin/env python3
"""Runs the scenes of launcher_scenes.c under `mpiexec --survive`."""

import os
import random
import signal
import subprocess
import time
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MPIEXEC = str(Path("launch/mpiexec").absolute())
SCENES = str(Path("test/fault/launcher_scenes").absolute())
LIMIT_SECONDS = 60
os.environ |= {"MPIXX_MPIEXEC": MPIEXEC, "MPIXX_INTERFACE": "lo"}
os.environ |= {"FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
KILLED = "killed by SIGKILL (signal 9, Killed)"
Job = subprocess.Popen[str]
Ending = tuple[int, list[str], list[str]]


@contextmanager
def started(options: str, scene: str, script: str = "", **variables: str) -> Iterator[Job]:
    """With no options there is no launcher. A script gets the scene's command as "$@"."""
    launcher = [MPIEXEC, *options.split()] if options else []
    wrapper = ["sh", "-c", script, "sh"] if script else []
    command = [*launcher, *wrapper, SCENES, *scene.split()]
    pipe, env = subprocess.PIPE, os.environ | variables
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=env) as job:
        try:
            yield job
        finally:
            job.kill()


def ending_of(job: Job) -> Ending:
    """Gives the status, the output, and mpiexec's own lines."""
    assert job.stdout
    assert job.stderr
    status = job.wait(LIMIT_SECONDS)
    lines = [line.removeprefix("mpiexec: ") for line in job.stderr.read().splitlines()]
    return status, sorted(job.stdout.read().splitlines()), lines


def play(ranks: int, scene: str, script: str = "", **variables: str) -> Ending:
    with started(f"--survive -n {ranks}", scene, script, **variables) as job:
        return ending_of(job)


def read_lines(job: Job, count: int) -> list[list[str]]:
    assert job.stdout
    return sorted(job.stdout.readline().split() for _ in range(count))


def ends_soon(process: str) -> bool:
    for _ in range(LIMIT_SECONDS * 20):
        if not Path("/proc", process, "exe").exists():
            return True
        time.sleep(0.05)
    return False


class TurningItOn(unittest.TestCase):
    def status_with(self, options: str, script: str = "", **variables: str) -> int:
        with started(f"-n 2 {options}", "ends kill during 1", script, **variables) as job:
            return ending_of(job)[0]

    def test_each_spelling_does(self) -> None:
        for options in [
            "--with-ft ulfm",
            "--with-ft=MPI",
            "--mca mpi_ft_enable true",
            "--enable-recovery",
            "--runtime-options recoverable,notifyerrors",
            "-disable-auto-cleanup",
            "-x MPIXX_SURVIVE=1",
        ]:
            self.assertEqual(self.status_with(options), 0, options)
        self.assertEqual(self.status_with("", MPIXX_SURVIVE="1"), 0)
        self.assertEqual(self.status_with("", OMPI_MCA_mpi_ft_enable="1"), 0)

    def test_options_outrank_variables(self) -> None:
        self.assertEqual(self.status_with("--with-ft no", MPIXX_SURVIVE="1"), 137)
        self.assertEqual(self.status_with("--survive", OMPI_MCA_mpi_ft_enable="0"), 0)

    def test_a_wrapper_cannot_make_a_rank_disagree(self) -> None:
        self.assertEqual(self.status_with("--survive", 'MPIXX_SURVIVE=0 exec "$@"'), 0)
        self.assertEqual(self.status_with("", 'MPIXX_SURVIVE=1 exec "$@"'), 137)

    def test_the_initial_error_handler_is_chosen(self) -> None:
        with started("--initial-errhandler MPI_Errors_Return", "mistakes") as job:
            self.assertEqual(ending_of(job), (0, ["mpi_errors_return"], []))
        with started("--initial-errhandler abort", "mistakes") as job:
            self.assertEqual(ending_of(job)[:2], (6, ["mpi_errors_abort"]))


class Ranks(unittest.TestCase):
    def test_the_others_finish_however_one_ends(self) -> None:
        for how, when, fate in [
            ("kill", "before", f"was {KILLED}"),
            ("kill", "during", f"was {KILLED}"),
            ("0", "before", "exited without calling MPI_Init"),
            ("3", "before", "exited with status 3 without calling MPI_Init"),
            ("0", "during", "exited with status 0 without calling MPI_Finalize"),
            ("err_on_self", "during", "exited with status 6 without calling MPI_Finalize"),
            ("abort_self", "during", "exited with status 7 without calling MPI_Finalize"),
        ]:
            status, output, lines = play(3, f"ends {how} {when} 2")
            self.assertEqual((status, output), (0, ["2 survive"] * 2))
            last = [f"rank 2 {fate}", "1 of 3 ranks died, and the other 2 finished"]
            self.assertEqual(lines[-2:], last)

    def test_a_job_without_deaths_says_nothing(self) -> None:
        self.assertEqual(play(2, "ends kill during 2"), (0, ["2 survive"] * 2, []))
        self.assertEqual(play(2, "ends 0 before 0"), (0, [], []))

    def test_a_status_after_finalize_counts_but_a_death_does_not(self) -> None:
        output = ["2 survive"] * 2
        self.assertEqual(play(2, "ends 3 after 1"), (3, output, ["rank 1 exited with status 3"]))
        self.assertEqual(play(2, "ends kill after 1")[:2], (0, output))

    def test_a_job_in_which_nobody_finishes_fails(self) -> None:
        lines = [f"ranks 0-2 were {KILLED}", "3 of 3 ranks died, and none finished"]
        self.assertEqual(play(3, "ends kill during 0"), (137, [], lines))
        self.assertEqual(play(2, "ends 0 during 0")[0], 1)
        self.assertEqual(play(2, "ends rank before 0")[0], 1)

    def test_an_abort_or_a_fatal_error_ends_the_job(self) -> None:
        status, output, lines = play(3, "ends abort_world during 2")
        self.assertEqual((status, output, lines[-1]), (7, [], "rank 2 aborted the job with code 7"))
        status, _, lines = play(3, "fatal")
        self.assertNotEqual(status, 0)
        self.assertEqual(
            lines[-2:], [f"rank 1 was {KILLED}", "1 of 3 ranks died, and none finished"]
        )

    def test_many_deaths_take_few_lines(self) -> None:
        status, output, lines = play(60, "ends rank before 1")
        self.assertEqual((status, output, len(lines)), (0, ["1 survive"], 10))
        self.assertEqual(
            lines[8:], ["and 51 more died", "59 of 60 ranks died, and the other 1 finished"]
        )

    def test_a_rank_may_die_at_any_moment(self) -> None:
        began = time.monotonic()
        play(3, "timed 9 0")
        microseconds, moments = (time.monotonic() - began) * 1e6, random.Random(1)
        for _ in range(12):
            scene = f"timed {moments.randrange(3)} {moments.random() * microseconds:.0f}"
            status, output, _ = play(3, scene)
            self.assertEqual((status, len(set(output))), (0, 1), scene)

    def test_sessions_hear_too(self) -> None:
        for when in ("before", "open", "closed"):
            self.assertEqual(play(3, f"in_session {when}")[:2], (0, ["failed"] * 2))

    def test_a_process_still_ends_with_its_last_thread(self) -> None:
        self.assertEqual(play(2, "last_thread")[:2], (137, ["alone"]))

    def test_a_wrapper_that_runs_on_hides_no_death(self) -> None:
        for script in ['"$@" || sleep 1000', '"$@" || "$@"']:
            status, output, lines = play(3, "ends 3 during 2", script)
            self.assertEqual((status, output), (0, ["2 survive"] * 2))
            self.assertEqual(lines[0], "rank 2 ended without calling MPI_Finalize")

    def test_a_script_may_run_programs_in_turn(self) -> None:
        self.assertEqual(play(2, "ends kill during 2", '"$@"; "$@"'), (0, ["2 survive"] * 4, []))
        self.assertEqual(play(3, "ends 3 during 2", '"$@"; "$@"')[:2], (0, ["2 survive"] * 4))

    def test_a_rank_may_die_between_two_programs(self) -> None:
        script = '"$@"; [ $PMI_RANK = 2 ] && kill -9 $$; "$@"'
        status, output, _ = play(3, "ends kill during 3", script)
        self.assertEqual((status, output), (0, ["2 survive"] * 2 + ["3 survive"] * 3))

    def test_nothing_is_left_of_a_dead_rank(self) -> None:
        script = '[ $PMI_RANK = 0 ] && exec "$@"; sleep 1000 & echo 2 $! $$; setsid "$@"; :'
        with started("--survive -n 2", "watches", script) as job:
            _, (_, program), (_, helper, shell) = read_lines(job, 3)
            os.kill(int(shell), signal.SIGKILL)
            self.assertEqual(ending_of(job)[:2], (0, ["1 survive", "heard"]))
            self.assertTrue(ends_soon(program) and ends_soon(helper))

    def test_a_stopped_survivor_holds_nobody_up_and_misses_nothing(self) -> None:
        with started("--survive -n 3", "watches") as job:
            processes = [int(process) for _, process in read_lines(job, 3)]
            os.kill(processes[0], signal.SIGSTOP)
            os.kill(processes[2], signal.SIGKILL)
            self.assertEqual(read_lines(job, 1), [["heard"]])
            asked = [MPIEXEC, "--status", str(job.pid)]
            self.assertIn("rank 2 is dead", subprocess.check_output(asked, text=True))
            os.kill(processes[0], signal.SIGCONT)
            self.assertEqual(ending_of(job)[:2], (0, ["2 survive", "2 survive", "heard"]))


class Reports(unittest.TestCase):
    def test_waiting_for_a_rank_that_dies_is_no_deadlock(self) -> None:
        for wait in ("receive", "finalize"):
            self.assertEqual(play(3, f"late {wait}", MPIXX_DEADLOCK_SECONDS="1")[0], 0)

    def test_a_deadlock_among_survivors_is_found(self) -> None:
        status, _, lines = play(4, "late stuck", MPIXX_DEADLOCK_SECONDS="1")
        self.assertEqual(status, 1)
        self.assertIn("  rank 3 is dead", lines)
        self.assertIn("  a cycle of waits: rank 0 -> rank 1 -> rank 0", lines)

    def test_checks_and_the_profile_cover_the_survivors(self) -> None:
        with started("--survive --check-skip leaks --profile -n 3", "ends kill during 2") as job:
            status, output, lines = ending_of(job)
        self.assertEqual((status, output), (0, ["2 survive"] * 2))
        self.assertRegex(lines[0], "^profile of 2 of 3 ranks")


class OtherJobs(unittest.TestCase):
    def test_spawned_jobs_outlive_all_who_spawned_them(self) -> None:
        lines = [f"ranks 0-1 were {KILLED}", *[f"in a spawned job, rank 0 was {KILLED}"] * 2]
        lines += ["4 of 6 processes died, and the other 2 finished"]
        self.assertEqual(play(2, "relay 4"), (0, ["2 hold wood"] * 2, lines))

    def test_parents_and_siblings_survive_a_child(self) -> None:
        lines = [f"in a spawned job, rank 1 was {KILLED}"]
        lines += ["1 of 4 processes died, and the other 3 finished"]
        self.assertEqual(play(2, "family kill during"), (0, ["3 survive"] * 3, lines))

    def test_any_process_may_die_at_any_moment_of_spawning(self) -> None:
        began = time.monotonic()
        play(3, "turmoil 0 0 1000000000")
        microseconds = (time.monotonic() - began) * 1e6
        for seed in range(4):
            status, output, lines = play(3, f"turmoil {seed} 0 {microseconds / 2:.0f}")
            if not any(line.endswith("none finished") for line in lines):
                self.assertEqual((status, len(set(output[:1] + output))), (0, 1), (seed, lines))

    def test_a_parent_without_a_launcher_does_too(self) -> None:
        with started("", "family kill during", MPIXX_SURVIVE="1") as job:
            self.assertEqual(ending_of(job)[:2], (0, ["2 survive"] * 2))

    def test_a_child_that_does_not_start_fails_the_call(self) -> None:
        self.assertEqual(play(2, "family kill before")[:2], (0, ["failed"] * 2))
        self.assertEqual(play(2, "family 3 before")[:2], (0, ["spawn"] * 2))

    def test_an_abort_ends_only_the_spawned_job_and_gives_the_status(self) -> None:
        self.assertEqual(play(2, "family abort_world during")[:2], (7, ["2 survive"] * 2))

    def test_a_child_that_cannot_handle_a_failure_only_dies(self) -> None:
        status, output, lines = play(2, "family kill fatally")
        self.assertEqual((status, output), (0, ["2 survive"] * 2))
        self.assertEqual(lines[-1], "2 of 4 processes died, and the other 2 finished")

    def test_orphans_end_with_the_first_mpiexec(self) -> None:
        for number, status in [(signal.SIGKILL, -9), (signal.SIGTERM, 143)]:
            with started("--survive -n 1", "lingers") as job:
                processes = [each for line in read_lines(job, 2) for each in line]
                job.send_signal(number)
                self.assertEqual(ending_of(job)[0], status)
                self.assertTrue(all(map(ends_soon, processes)))

    def test_a_spawned_job_is_lost_with_its_mpiexec(self) -> None:
        with started("--survive -n 1", "lingers") as job:
            os.kill(int(read_lines(job, 2)[0][0]), signal.SIGKILL)
            status, _, lines = ending_of(job)
        self.assertEqual(status, 137)
        self.assertIn("in a spawned job, all 2 ranks were lost with its mpiexec", lines)

    def test_a_death_ends_the_wait_at_a_port(self) -> None:
        for call in ("accept", "connect"):
            self.assertEqual(play(3, f"accepts_in_vain {call}")[:2], (0, ["2 survive"] * 2))

    def test_a_server_hears_whether_any_kind_of_client_has_failed(self) -> None:
        for launcher in ("--survive", "-n 1", ""):
            for how, failed in [("kill", 1), ("leave", 0)]:
                with started("--survive -n 2", f"serves {how}") as server:
                    with started(launcher, f"calls {how} {read_lines(server, 1)[0][0]}") as client:
                        self.assertEqual(ending_of(client)[0] != 0, failed)
                    self.assertEqual(ending_of(server), (0, [f"{failed} failed"] * 2, []))


if __name__ == "__main__":
    unittest.main()
