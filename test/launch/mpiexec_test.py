#!/usr/bin/env python3
"""Runs mpiexec as a user does, with shell commands and the probe as its ranks."""

import os
import pty
import signal
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import IO

MPIEXEC = str(Path("launch/mpiexec").resolve())
PROBE = str(Path("test/launch/probe").resolve())
LIMIT_SECONDS = 60
Outcome = subprocess.CompletedProcess[str]


def run(*command: str, feed: str = "") -> Outcome:
    return subprocess.run(
        command, input=feed, capture_output=True, text=True, timeout=LIMIT_SECONDS, check=False
    )


def mpiexec(options: str, *command: str, feed: str = "") -> Outcome:
    return run(MPIEXEC, *options.split(), *command, feed=feed)


def shell(script: str) -> Outcome:
    """In the script, $0 is mpiexec."""
    return run("bash", "-c", script, MPIEXEC)


@contextmanager
def running(*arguments: str) -> Iterator[tuple[subprocess.Popen[str], IO[str]]]:
    """Gives the job and its output."""
    pipe = subprocess.PIPE
    with subprocess.Popen([MPIEXEC, *arguments], stdin=pipe, stdout=pipe, text=True) as job:
        assert job.stdout
        try:
            yield job, job.stdout
        finally:
            job.kill()


class Case(unittest.TestCase):
    def assert_prints(self, outcome: Outcome, lines: list[str]) -> None:
        self.assertEqual((outcome.returncode, outcome.stderr), (0, ""))
        self.assertCountEqual(outcome.stdout.splitlines(), lines)

    def assert_fails(self, outcome: Outcome, status: int, pattern: str) -> None:
        """The job must fail with one line of explanation."""
        self.assertRegex(outcome.stderr, rf"\Ampiexec: .*{pattern}.*\n\Z")
        self.assertEqual(outcome.returncode, status)


class Choices(Case):
    def lookups(self, options: str, script: str) -> int:
        outcome = mpiexec(f"--verbose {options}", "sh", "-c", script, PROBE)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return int(outcome.stderr.split("lookups of single addresses: ")[1])

    def test_ranks_that_have_all_started_look_up_no_address(self) -> None:
        self.assertEqual(self.lookups("-n 24", "$0 everyone waits && $0 everyone waits"), 0)

    def test_ranks_ask_for_addresses_only_until_all_have_started(self) -> None:
        parts_of_a_record = 5
        self.assertEqual(self.lookups("-n 24", "$0 everyone early"), 24 * parts_of_a_record)

    def test_ranks_do_without_a_table_that_is_over_the_limit_on_files(self) -> None:
        outcome = shell(f"ulimit -f 1; $0 --verbose -n 3 {PROBE} everyone waits")
        self.assertEqual(outcome.returncode, 0)
        self.assertIn("lookups of single addresses: 45", outcome.stderr)

    def test_verbose_names_hosts_placement_and_network(self) -> None:
        said = mpiexec("-verbose -n 2 --bind-to none", PROBE, "everyone", "waits").stderr
        self.assertRegex(
            said,
            r"\Ampiexec: hosts: this machine, .*\n  .*: rank 0-1\n"
            r"mpiexec: placement: --bind-to none\n(mpiexec: rank . on .* is not bound\n){2}"
            r"mpiexec: network: none",
        )


class BatchSystems(Case):
    """A script stands in for the launcher, and starts no agent."""

    def launch_by(self, launcher: str, script: str, *variables: str) -> Outcome:
        """The job must leave no file in the home folder."""
        with tempfile.TemporaryDirectory() as folder:
            mock = Path(folder, launcher)
            mock.write_text(f"#!/bin/sh\n{script}\n")
            mock.chmod(0o700)
            own = [f"HOME={folder}", f"PATH={folder}:{os.environ['PATH']}", "MPIXX_INTERFACE=lo"]
            outcome = run("env", *own, f"MPIXX_LAUNCHER={launcher}", *variables, MPIEXEC, "true")
            self.assertEqual(list(Path(folder).iterdir()), [mock])
        return outcome

    def test_a_signal_during_the_start_removes_the_file_with_the_token(self) -> None:
        job = ["SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=mock1"]
        outcome = self.launch_by("pbs_tmrsh", 'test -s "$4" && kill $PPID; sleep 9', *job)
        self.assertEqual(outcome.returncode, -signal.SIGTERM)

    def test_a_step_inherits_no_count_of_gpus_that_contradicts_its_own(self) -> None:
        for counts in [
            "SLURM_GPUS=4 SLURM_NTASKS_PER_GPU=1",
            "SLURM_GPUS_PER_TASK=1 SLURM_TRES_PER_TASK=gres/gpu=1",
        ]:
            job = f"SLURM_JOB_ID=1 SLURM_JOB_NODELIST=mock[1-2] SLURM_TASKS_PER_NODE=2(x2) {counts}"
            script = 'echo "$*" $(env | grep -c "^SLURM_.*\\(GPU\\|TRES\\)") >&2'
            said = self.launch_by("srun", script, *job.split()).stderr
            self.assertRegex(said, "--wait=0 .* --gres=gpu:2 .* --agent 0\n")


class CommandLine(Case):
    def test_programs_share_one_world(self) -> None:
        lines = [f"rank {rank} of 3, program {rank // 2}, 3 local" for rank in range(3)]
        self.assert_prints(mpiexec("-np 2", PROBE, ":", "-n", "1", PROBE), lines)

    def test_arguments_arrive_as_typed(self) -> None:
        words = ["-n", "", "a  b", "--", "-genv", "x", "y", "--help", "[1,2]", "$HOME", "++", "-l"]
        self.assert_prints(mpiexec("", "printf", "<%s>\n", *words), [f"<{w}>" for w in words])

    def test_variables_are_set_for_all_programs_or_for_one(self) -> None:
        show = ["sh", "-c", 'echo "$A $B $C"']
        first = "-x HOME -x A=1=2 -genv B -5 -env C own"
        outcome = mpiexec(first, *show, ":", "-genv", "C=[a, b]", *show)
        self.assert_prints(outcome, ["1=2 -5 own", "1=2 -5 [a, b]"])

    def test_a_program_is_found_and_run_in_its_folder(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "where").write_text("pwd -P\n")
            Path(folder, "where").chmod(0o755)
            self.assert_prints(mpiexec("-wdir", folder, "where"), [os.path.realpath(folder)])

    def test_flags_for_other_launchers_are_accepted(self) -> None:
        flags = "--oversubscribe --allow-run-as-root -host localhost:2 -bind-to none --np=2"
        flags += " -memory-alloc-kinds system,cuda:device"
        self.assert_prints(mpiexec(flags, "echo", "hi"), ["hi", "hi"])

    def test_questions_are_answered(self) -> None:
        for flag, answer in [("-h", "--np"), ("--version", "mpixx"), ("--settings", "MPIXX_")]:
            self.assertIn(answer, mpiexec(flag).stdout)

    def test_mistakes_get_one_line(self) -> None:
        for words, status, pattern in [
            ("", 1, "no program"),
            ("-n 2 true :", 1, "no program"),
            ("-n 0 true", 1, "from 1 to"),
            ("-n 2x true", 1, "from 1 to"),
            ("-n 99999999999 true", 1, "from 1 to"),
            ("-frobnicate true", 1, "unknown option -frobnicate"),
            ("--bind-to moon true", 1, "must be share, none, .*core"),
            ("--bind-to", 1, "--bind-to lacks a value"),
            ("--mca btl", 1, "--mca lacks a value"),
            ("--map-by dist true", 1, '"dist" is neither'),
            ("--mca rmaps_base_n_pernode 2 true", 1, "rmaps_base_n_pernode 2.* is not supported"),
            ("--continuous true", 1, "not supported; mpiexec restarts no rank"),
            ("--with-ft maybe true", 1, "not supported; it may be ulfm"),
            ("--initial-errhandler ignore true", 1, "must be mpi_errors_are_fatal"),
            ("-x MPIXX_SURVIVE=yes true", 1, "MPIXX_SURVIVE is .yes"),
            ("--stdin 2 true", 1, "names rank 2"),
            ("--stdout out.%q true", 1, "%q is no field"),
            ("--stdout /dev/null/x true", 1, "cannot create the file"),
            ("--output-filename= true", 1, "name is empty"),
            ("--app /dev/null", 1, "does not end with a program"),
            ("--app /dev/null true", 1, "cannot follow"),
            ("--hosts a:0 true", 1, "no number of slots"),
            ("--hosts=-v true", 1, "no host name"),
            ("--hostfile /no/such true", 1, "host file .*/no/such.*No such file"),
            ("--hostfile /dev/zero true", 1, "over 16 MiB"),
            ("-wdir /no/such true", 1, "/no/such"),
            ("-n 4 ./missing", 127, "missing.*No such file"),
            ("-n 4 /dev/null", 126, "Permission denied"),
            ("-n 4 /", 126, "Is a directory"),
        ]:
            with self.subTest(words):
                self.assert_fails(mpiexec(words), status, pattern)


class OtherLaunchers(Case):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(chdir(self.folder))

    def files(self) -> dict[str, str]:
        return {str(file): file.read_text() for file in Path().rglob("*") if file.is_file()}

    def test_tuning_is_ignored_with_one_line(self) -> None:
        outcome = mpiexec("--mca btl ^openib -mca pml ob1 -n 2", "echo", "hi")
        self.assertRegex(outcome.stderr, r"\Ampiexec: ignoring .*btl \^openib, -mca pml ob1\n\Z")
        self.assertEqual(outcome.stdout, "hi\nhi\n")
        self.assert_prints(mpiexec("-q --mca btl self true"), [])
        self.assert_prints(run("env", "OMPI_MCA_btl=self", MPIEXEC, "true"), [])

    def test_scripts_find_their_place_under_every_name(self) -> None:
        names = ["RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE", "NODE_RANK"]
        script = "echo " + " ".join(f"$OMPI_COMM_WORLD_{name}" for name in names)
        self.assert_prints(mpiexec("-n 2", "sh", "-c", script), ["0 2 0 2 0", "1 2 1 2 1"])

    def test_a_file_of_programs_stays_text(self) -> None:
        Path("programs").write_bytes(
            b"\xef\xbb\xbf# two programs\r\n-genv A '{0} %r'\r\n\r\n"
            b"-np 1 printf '<%s>\\n' \"a  b\" $HOME `id` * '' x#y # note\r\n"
            b"printenv A : -n 1 echo last :\r\n"
        )
        first = [f"<{word}>" for word in ["a  b", "$HOME", "`id`", "*", "", "x#y"]]
        for option in ["--app", "-configfile"]:
            outcome = mpiexec(f"-n 2 {option} programs")
            self.assert_prints(outcome, [*first, "{0} %r", "{0} %r", "last"])
        Path("programs").write_text("true\n-n x true\n")
        self.assert_fails(mpiexec("--app programs"), 1, "line 2: the number of ranks")

    def test_output_goes_to_files(self) -> None:
        both = ["sh", "-c", "echo o$PMI_RANK; echo e$PMI_RANK >&2"]
        self.assert_prints(
            mpiexec("-n 2 -outfile-pattern o.%r -errfile-pattern /dev/null", *both), []
        )
        self.assert_prints(mpiexec("-l --output merge,file=m:nocopy", *both), [])
        copied = mpiexec("--output-filename", "a b%r", *both)
        self.assertEqual((copied.stdout, copied.stderr), ("o0\n", "e0\n"))
        files = self.files()
        self.assertCountEqual(files.pop("m.0.out").splitlines(), ["[0] o0", "[0] e0"])
        logs = {"a b%r/1/rank.0/stdout": "o0\n", "a b%r/1/rank.0/stderr": "e0\n"}
        self.assertEqual(files, {"o.0": "o0\n", "o.1": "o1\n", **logs})
        self.assert_fails(mpiexec("--stdout /dev/full echo hi"), 1, "No space left")

    def test_lines_get_each_launchers_labels(self) -> None:
        self.assert_prints(mpiexec("--tag-output echo hi"), ["[1,0]<stdout>: hi"])
        self.assert_prints(mpiexec("-n 2 -prepend-pattern %r%%: echo hi"), ["0%:hi", "1%:hi"])
        self.assert_prints(mpiexec("-prepend-pattern [[aa]] echo hi"), ["[[aa]]hi"])
        stamped = mpiexec("--timestamp-output -prepend-rank echo hi").stdout
        self.assertRegex(stamped, r"\A\[[-\d]{10} [:\d]{8}\] \[0\] hi\n\Z")

    def test_any_rank_or_none_reads_input(self) -> None:
        self.assert_prints(mpiexec("-n 3 -l --stdin 2 cat", feed="a\n"), ["[2] a"])
        self.assert_prints(mpiexec("-n 2 -stdin none cat", feed="a\n"), [])

    def test_checks_to_leave_out_add_up(self) -> None:
        outcome = mpiexec("--check-skip types --check-skip leaks printenv MPIXX_CHECK_SKIP")
        self.assert_prints(outcome, ["types,leaks"])

    def test_a_path_is_searched_first(self) -> None:
        Path("own").mkdir()
        Path("own/true").symlink_to("/bin/echo")
        self.assertIn("hi", mpiexec("-path none:own -wdir / true hi").stdout)

    def test_every_status_is_reported(self) -> None:
        outcome = mpiexec("-print-all-exitcodes", "sh", "-c", "exit 3")
        self.assertIn("exit statuses are 3\n", outcome.stderr)

    def test_a_dry_run_reports_and_starts_nothing(self) -> None:
        machine = "HWLOC_SYNTHETIC=pack:2 core:2 pu:2"
        outcome = run("env", machine, MPIEXEC, "--dry-run", "-npersocket", "1", "touch", "ran")
        report = (
            r"0 on .* processor 0-3 \(package 0, core 0-1\)\n.* 1 on .* 4-7 \(package 1, core 2-3"
        )
        self.assertRegex(outcome.stderr, report)
        self.assertEqual((outcome.returncode, self.files()), (0, {}))

    def test_a_rank_runs_where_it_was_placed(self) -> None:
        allowed = sorted(os.sched_getaffinity(0))
        show = ["grep", "Cpus_allowed_list", "/proc/self/status"]
        outcome = mpiexec(f"-l -n 2 -bind-to user:{allowed[-1]},{allowed[0]}", *show)
        lines = [f"[{rank}] Cpus_allowed_list:\t{allowed[rank - 1]}" for rank in range(2)]
        self.assert_prints(outcome, lines)

    def test_another_library_is_named_once_as_it_joins(self) -> None:
        requests = ["init pmi_version=1", "get_maxes", "finalize"]
        script = "".join(f"echo cmd={each} >&$PMI_FD; read -ru $PMI_FD;" for each in requests)
        self.assert_fails(mpiexec("-n 2", "bash", "-c", script), 0, "another MPI .* --drop-in")


class Joining(Case):
    def test_without_a_launcher_the_world_has_one_rank(self) -> None:
        self.assert_prints(run(PROBE), ["rank 0 of 1, program 0, 1 local"])

    def test_a_launch_that_cannot_be_joined_is_refused(self) -> None:
        for setting in ["SLURM_STEP_NUM_TASKS=2", "OMPI_COMM_WORLD_SIZE=2", "PMIX_RANK=0"]:
            self.assertIn("cannot join", run("env", setting, PROBE).stderr)
        self.assertIn("cannot join", run("env", "PMIX_NAMESPACE=gone", "PMIX_RANK=0", PROBE).stderr)
        self.assertIn("not a connection", run("env", "PMI_FD=1", PROBE).stderr)
        self.assertEqual(run("env", "SLURM_NTASKS=4", PROBE).returncode, 0)

    def test_children_of_a_rank_leave_the_job_alone(self) -> None:
        ranks = [f"rank {rank} of 2, program 0, 2 local" for rank in range(2)]
        self.assert_prints(mpiexec("-n 2", PROBE, "fork"), ranks)
        alone = "rank 0 of 1, program 0, 1 local"
        self.assert_prints(mpiexec("-n 2", PROBE, "start", PROBE), [*ranks, alone])

    def test_256_ranks_run_under_a_low_soft_limit(self) -> None:
        lines = [f"rank {rank} of 256, program 0, 256 local" for rank in range(256)]
        self.assert_prints(shell(f"ulimit -Sn 64; $0 -n 256 {PROBE}"), lines)

    def test_a_low_hard_limit_is_named(self) -> None:
        self.assert_fails(shell("ulimit -n 64; $0 -n 50 true"), 1, "limit is 64")
        self.assert_prints(shell("ulimit -n 64; $0 -n 13 true"), [])

    def test_ranks_that_fit_get_processors_of_their_own(self) -> None:
        allowed = sorted(os.sched_getaffinity(0))[:2]
        pinned = ["taskset", "-c", ",".join(map(str, allowed)), MPIEXEC]
        show = ["python3", "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]
        fitting = run(*pinned, "-n", str(len(allowed)), *show)
        self.assert_prints(fitting, [str([processor]) for processor in allowed])
        self.assert_prints(run(*pinned, "-n", "3", *show), [str(allowed)] * 3)
        one_core = mpiexec("--bind-to core", "sh", "-c", "cat /proc/self/status").stdout
        siblings = Path(f"/sys/devices/system/cpu/cpu{allowed[0]}/topology/thread_siblings_list")
        self.assertIn(f"Cpus_allowed_list:\t{siblings.read_text()}", one_core)


class Streams(Case):
    def test_long_lines_stay_whole(self) -> None:
        script = "head -c 300000 /dev/zero | tr '\\0' $PMI_RANK; echo"
        lines = [f"[{rank}] " + str(rank) * 300000 for rank in range(4)]
        self.assert_prints(mpiexec("-n 4 -l", "sh", "-c", script), lines)

    def test_one_ranks_bytes_pass_unchanged(self) -> None:
        self.assert_prints(shell("$0 cat $0 | cmp - $0"), [])

    def test_standard_error_stays_apart(self) -> None:
        outcome = mpiexec("", "sh", "-c", "printf out; printf err >&2")
        self.assertEqual((outcome.stdout, outcome.stderr), ("out", "err"))

    def test_only_rank_0_reads_input(self) -> None:
        self.assert_prints(mpiexec("-n 3 -l", "cat", feed="a\nb\n"), ["[0] a", "[0] b"])

    def test_a_prompt_appears_before_its_answer(self) -> None:
        with running("sh", "-c", "printf 'size? '; read size; echo got $size") as (job, output):
            self.assertEqual(output.read(6), "size? ")
            self.assertEqual(job.communicate("7\n")[0], "got 7\n")

    def test_rank_0_reads_a_terminal(self) -> None:
        child, terminal = pty.fork()
        if child == 0:
            os.execv(MPIEXEC, [MPIEXEC, "sh", "-c", "read status; exit $status"])
        os.write(terminal, b"42\n")
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), 42)

    def test_a_closed_pipe_ends_the_job(self) -> None:
        self.assertEqual(shell("$0 -n 2 yes | head -n 1; echo $PIPESTATUS").stdout, "y\n141\n")

    def test_output_that_cannot_be_written_is_a_failure(self) -> None:
        self.assert_fails(shell("$0 echo hi >/dev/full"), 1, "No space left")

    def test_closed_standard_streams_do_no_harm(self) -> None:
        self.assert_prints(shell(f"$0 -n 2 {PROBE} <&- >&-"), [])


class Ending(Case):
    def test_a_failure_is_named_and_earlier_output_kept(self) -> None:
        for action, status, pattern in [
            ("die 9", 137, "rank 1 was killed by SIGKILL"),
            ("abort 7", 7, "rank 1 aborted the job with code 7"),
            ("abort 256", 1, "code 256"),
            ("abort 0", 0, "code 0"),
            ("exit 0", 1, "rank 1 .* without calling MPI_Finalize"),
            ("exit 5", 5, "rank 1 exited with status 5"),
        ]:
            with self.subTest(action):
                outcome = mpiexec("-n 3", PROBE, *action.split())
                self.assert_fails(outcome, status, pattern)
                self.assertEqual(len(outcome.stdout.splitlines()), 3)

    def test_a_rank_that_never_joins_is_not_awaited(self) -> None:
        self.assert_fails(mpiexec("", PROBE, ":", "true"), 1, "rank 1 has exited")

    def test_ranks_that_ignore_sigterm_are_killed(self) -> None:
        script = "trap '' TERM; [ $PMI_RANK = 1 ] && exit 3; sleep 1000"
        self.assert_fails(mpiexec("-n 3", "sh", "-c", script), 3, "rank 1")

    def test_a_failure_after_leaving_lets_the_others_finish(self) -> None:
        script = f"{PROBE} >/dev/null; [ $PMI_RANK = 1 ] && exit 3; sleep 1; echo written"
        outcome = mpiexec("-n 2", "sh", "-c", script)
        self.assertEqual((outcome.returncode, outcome.stdout), (3, "written\n"))

    def test_nonsense_on_the_pmi_socket_is_named(self) -> None:
        script = "echo nonsense >&$PMI_FD; sleep 1000"
        self.assert_fails(mpiexec("", "bash", "-c", script), 1, "rank 0 .*nonsense")

    def test_signals_reach_every_rank(self) -> None:
        for number in [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1]:
            script = f"trap 'echo got; exit' {number.value}; echo; while :; do :; done"
            with running("--grace", "60", "-n", "2", "sh", "-c", script) as (job, output):
                output.read(2)
                job.send_signal(number)
                self.assertEqual(output.read(), "got\ngot\n")

    def test_a_signal_ends_a_job_whose_output_nobody_reads(self) -> None:
        with running("-n", "2", "yes") as (job, output):
            output.readline()
            job.terminate()
            self.assertEqual(job.wait(LIMIT_SECONDS), 143)

    def test_killing_mpiexec_kills_ranks_behind_wrappers(self) -> None:
        # Every process of the job holds this pipe, so its end shows that all are gone.
        script = f"$0 -n 3 sh -c '{PROBE} hang; true' 9>&1 & read -r; kill -9 $!"
        pipe = subprocess.PIPE
        with subprocess.Popen(["bash", "-c", script, MPIEXEC], stdin=pipe, stdout=pipe) as job:
            assert job.stdout
            for _ in range(3):
                self.assertIn(b"of 3", job.stdout.readline())
            self.assertEqual(job.communicate(b"\n", LIMIT_SECONDS)[0], b"")

    def test_a_process_left_running_does_not_hold_the_job(self) -> None:
        self.assert_prints(mpiexec("", "sh", "-c", "sleep 1000 & echo done"), ["done"])


if __name__ == "__main__":
    unittest.main()
