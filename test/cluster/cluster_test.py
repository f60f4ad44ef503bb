#!/usr/bin/env python3
"""Runs jobs across the hosts of hosts.py. With --whole, also the slow ones and other launchers."""

import functools
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice, product
from pathlib import Path

sys.dont_write_bytecode = True
import hosts  # noqa: E402

WHOLE = "--whole" in sys.argv
MPIEXEC = str(Path("launch/mpiexec").absolute())
SCENES = str(Path("test/cluster/scenes").absolute())
INFO = str(Path("launch/mpixx-info").absolute())
FOUR = "--hosts node[1-4]"
SUITES = ["engine/messages_test_program", "collective/engine_test_program"]
SUITES += ["rma/window_test_program", "capi/calls_program"]
LIMIT_SECONDS = 180
TIMEOUT = 4
os.environ |= {"MPIXX_MPIEXEC": MPIEXEC, "FI_PROVIDER": "tcp"}
# Under Bazel, Catch2 would have every rank write the same files.
for variable in ("BAZEL_TEST", "XML_OUTPUT_FILE", "TEST_PREMATURE_EXIT_FILE"):
    os.environ.pop(variable, None)
Outcome = subprocess.CompletedProcess[str]
Job = subprocess.Popen[str]
cluster: hosts.Cluster
slow = unittest.skipUnless(WHOLE, "./dev cluster runs this")


def run(*command: str, feed: str = "", **variables: str) -> Outcome:
    """Runs a command on node1."""
    return subprocess.run(
        cluster.on("node1", *command),
        input=feed,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=LIMIT_SECONDS,
        check=False,
    )


def mpiexec(options: str, *command: str, feed: str = "", **variables: str) -> Outcome:
    return run(MPIEXEC, *options.split(), *command, feed=feed, **variables)


def greetings(*numbers: int) -> list[str]:
    """Gives what the scene `hello` prints when its ranks are on these nodes."""
    return [f"{rank} on node{n} with {numbers.count(n)}" for rank, n in enumerate(numbers)]


PAIRS = greetings(1, 1, 2, 2, 3, 3, 4, 4)


@contextmanager
def busy_job(**variables: str) -> Iterator[tuple[Job, dict[int, str]]]:
    """Gives a job of two ranks on each of four hosts, and their ids. It runs until input ends."""
    command = cluster.on("node1", MPIEXEC, *FOUR.split(), "--ppn", "2", SCENES, "busy")
    pipe = subprocess.PIPE
    env = os.environ | {"MPIXX_HOST_TIMEOUT": str(TIMEOUT)} | variables
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=env) as job:
        assert job.stdout
        lines = [job.stdout.readline().split() for _ in range(8)]
        assert all(lines), job.communicate()
        yield job, {int(rank): process for rank, process in lines}


class Case(unittest.TestCase):
    def tearDown(self) -> None:
        def left(name: str) -> str:
            return " ".join(cluster.processes(name, "scenes", "mpiexec", "ssh"))

        try:
            hosts.wait_until(lambda: not any(map(left, cluster.names)))
        finally:  # Without this, every later test would fail too.
            for name in filter(left, cluster.names):
                cluster.sh(name, f"kill -9 {left(name)} || true")

    def assert_prints(self, outcome: Outcome, lines: list[str]) -> None:
        self.assertEqual((outcome.returncode, outcome.stderr), (0, ""))
        self.assertCountEqual(outcome.stdout.splitlines(), lines)

    def assert_fails(self, outcome: Outcome, status: int, pattern: str) -> None:
        self.assertRegex(outcome.stderr, pattern)
        self.assertEqual(outcome.returncode, status)

    def assert_passes(self, options: str, program: str, *choice: str, **variables: str) -> None:
        flags = ["--order=decl", "--rng-seed=1", "--filenames-as-tags", *choice]
        outcome = mpiexec(options, f"test/{program}", *flags, **variables)
        self.assertEqual(outcome.returncode, 0, outcome.stdout[-3000:] + outcome.stderr)

    def assert_runs_over(self, network: str, **variables: str) -> None:
        """All of a job's connections must have addresses that begin like `network`."""
        with busy_job(**variables) as (job, _):
            listing = cluster.sh("node3", "ss -Htn state established '( not sport = :22 )'")
            ends = [word for word in listing.split() if ":" in word]
            self.assertGreater(len(ends), 4)
            self.assertEqual([end for end in ends if not end.startswith(network)], [])
            self.assertEqual((job.communicate()[1], job.returncode), ("", 0))

    def check_launcher(self, *launcher: str) -> None:
        """The command must start two ranks on each of four hosts."""
        self.assert_prints(run(*launcher, SCENES, "hello"), PAIRS)
        self.assert_prints(run(*launcher, SCENES, "tickets"), [])
        for scene in ("abort", "die"):
            outcome = run("sh", "-c", '"$@" >/dev/null 2>&1', "sh", *launcher, SCENES, scene)
            self.assertNotEqual(outcome.returncode, 0)


class Launching(Case):
    def test_ranks_share_memory_on_a_host_and_cross_the_network_between(self) -> None:
        self.assert_prints(mpiexec(f"{FOUR} --ppn 2", SCENES, "hello"), PAIRS)

    def test_a_host_file_from_windows_works_from_a_host_that_runs_no_rank(self) -> None:
        file = cluster.folder / "hostfile"
        file.write_bytes(b"# mine\r\nnode2 slots=2\r\n\r\nnode3:1 # small\r\n")
        outcome = mpiexec(f"-n 4 --hostfile {file}", SCENES, "hello")
        self.assert_prints(outcome, greetings(2, 2, 3, 2))

    def test_arguments_and_variables_arrive_as_typed(self) -> None:
        words = [
            "",
            "a  b",
            "$(x)",
            "`x`",
            "'",
            '"',
            "\\",
            "*",
            "x\ny",
            "é\udcff",
            "-n",
            "w" * 99999,
        ]
        value = "".join(words[:-1])
        show = ["sh", "-c", 'printf "<%s>" "$A" "$B" "$@"', "sh", *words]
        outcome = mpiexec("--host node2 -env B", value, *show, A=value)
        self.assertEqual(outcome.stdout, "".join(f"<{word}>" for word in [value, value, *words]))

    def test_programs_have_their_own_hosts_and_folders(self) -> None:
        show = [
            "sh",
            "-c",
            "echo $PMI_RANK $MPI_LOCALRANKID/$MPI_LOCALNRANKS $(hostname) $(pwd -P)",
        ]
        outcome = mpiexec("--host node2:2 -n 2 -wdir /", *show, ":", "--host", "node3", *show)
        self.assert_prints(outcome, ["0 0/2 node2 /", "1 1/2 node2 /", f"2 0/1 node3 {Path.cwd()}"])

    def test_other_hosts_are_mapped_and_bound_by_their_hardware(self) -> None:
        last = max(os.sched_getaffinity(0))
        show = [
            "sh",
            "-c",
            "echo $(hostname) $(grep Cpus_allowed_list /proc/self/status | cut -f2)",
        ]
        options = f"-l -n 2 --hosts node[2-4] --map-by ppr:1:node --bind-to user:{last}"
        self.assert_prints(mpiexec(options, *show), [f"[0] node2 {last}", f"[1] node3 {last}"])

    def test_a_rank_on_another_host_reads_input_and_only_listed_variables(self) -> None:
        options = "-l --hosts node[1-3] --stdin 2 -genvlist PATH,A"
        outcome = mpiexec(options, "sh", "-c", "echo $A$B$(cat)", feed="c", A="a", B="b")
        self.assert_prints(outcome, ["[0] ab", "[1] a", "[2] ac"])

    def test_streams_cross_hosts_whole(self) -> None:
        data = "".join(f"{number}\n" for number in range(300000))
        self.assertEqual(mpiexec("--hosts node2,node3", "cat", feed=data).stdout, data)
        script = "head -c 300000 /dev/zero | tr '\\0' $PMI_RANK; echo"
        lines = [f"[{rank}] " + str(rank) * 300000 for rank in range(4)]
        self.assert_prints(mpiexec(f"{FOUR} -l", "sh", "-c", script), lines)
        outcome = mpiexec("--host node2", "sh", "-c", "printf out; printf err >&2")
        self.assertEqual((outcome.stdout, outcome.stderr), ("out", "err"))
        piped = run("bash", "-c", f"{MPIEXEC} --host node2 yes | head -n 1; echo $PIPESTATUS")
        self.assertEqual(piped.stdout, "y\n141\n")

    def test_a_reader_that_stalls_loses_neither_a_host_nor_output(self) -> None:
        script = f"{MPIEXEC} --host node2 head -c 50000000 /dev/zero | (sleep 4; wc -c)"
        self.assert_prints(run("sh", "-c", script, MPIXX_HOST_TIMEOUT="2"), ["50000000"])

    def test_an_agent_stays_until_its_output_has_been_read(self) -> None:
        done = cluster.folder / "written"
        script = f"yes | head -c 200000; touch {done}"
        command = cluster.on("node1", MPIEXEC, "--host", "node2", "sh", "-c", script)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
            hosts.wait_until(done.exists)
            time.sleep(0.5)
            self.assertEqual(len(cluster.processes("node2", "mpiexec")), 1)
            self.assertEqual(job.communicate(timeout=LIMIT_SECONDS)[0], b"y\n" * 100000)
        self.assertEqual(job.returncode, 0)

    def test_a_network_that_leads_nowhere_is_refused(self) -> None:
        cluster.sh("node1", "ip -4 address flush dev eth1")
        self.addCleanup(cluster.sh, "node1", "ip address add 10.78.0.1/24 dev eth1")
        self.assert_fails(mpiexec("--host node2 -iface eth1 true"), 1, "not link-local")
        outcome = mpiexec("--host node2 -iface docker0 true")
        self.assert_fails(outcome, 1, "node2 cannot connect back .* reached at 172.17.0.1")

    def test_these_tests_are_skipped_where_namespaces_cannot_be_made(self) -> None:
        warnings = cluster.folder / "warnings"
        confined = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"]
        outcome = run(
            *confined, sys.executable, sys.argv[0], "Case", TEST_WARNINGS_OUTPUT_FILE=str(warnings)
        )
        self.assertRegex(warnings.read_text(), "^skipped.*unshare")
        self.assert_prints(outcome, warnings.read_text().splitlines())

    def test_what_keeps_a_host_from_starting_is_named(self) -> None:
        for name, reason in [("absent", "No route|timed out"), ("unknown", "Could not resolve")]:
            outcome = mpiexec(f"--hosts node1,node2,{name}", "echo", "ran")
            self.assert_fails(outcome, 1, f"cannot start ranks on {name}: .*\n.*({reason})")
            self.assertEqual(outcome.stdout, "")
        self.assert_fails(mpiexec("--host node2 ./missing"), 127, "on node2: cannot run .*missing")
        self.assert_fails(mpiexec("--host node2 -wdir /no true"), 1, "on node2: .*/no")
        outcome = mpiexec("--host node2 -iface ib9 true")
        self.assert_fails(outcome, 1, r"no such interface; it has .*eth1 \(10.78.0.1\)")

    def test_children_are_spawned_on_other_hosts(self) -> None:
        outcome = mpiexec("--hosts node1,node2", SCENES, "spawn", "node3,node1")
        self.assert_prints(outcome, ["child 0 on node3", "child 1 on node1"])
        self.assert_prints(run(SCENES, "spawn", "node4"), ["child 0 on node4", "child 1 on node4"])

    def test_names_are_shared_between_hosts(self) -> None:
        self.assert_prints(mpiexec(FOUR, SCENES, "names"), [])

    def test_the_chosen_interface_carries_all_connections(self) -> None:
        for choice, network in [("any", "10.77."), ("eth1", "10.78."), ("10.78.0.0/16", "10.78.")]:
            self.assert_runs_over(network, MPIXX_INTERFACE=choice)

    def test_two_names_of_one_host_are_one_host(self) -> None:
        outcome = mpiexec("--hosts node2,node1,10.77.0.2,node1-fast,node2-fast", SCENES, "hello")
        self.assert_prints(outcome, greetings(2, 1, 2, 1, 2))
        outcome = mpiexec("-n 4 --ppn 2 --hosts node2,node2-fast,node3", SCENES, "hello")
        self.assert_prints(outcome, greetings(2, 2, 3, 3))
        one, two = (
            mpiexec(f"--dry-run --bind-to hwthread --hosts {names}", "true").stderr
            for names in ("node2:2", "node2,node2-fast")
        )
        self.assertIn("rank 1 on node2 is bound", one)
        self.assertEqual(one, two)

    def test_verbose_gives_the_choices_and_no_address_is_looked_up(self) -> None:
        outcome = mpiexec("--verbose --hosts node[1-4]:2,node4-fast", SCENES, "everyone")
        self.assertEqual(outcome.returncode, 0)
        for words in [
            "launcher: ssh, because this is no job of a batch system\n",
            "  node4: rank 6-8\n  node4-fast is another name of node4\n",
            "network of ranks 0-8: tcp on eth0\n  why tcp: FI_PROVIDER is tcp\n"
            "  why eth0: mpiexec's connection between hosts uses it\n  libfabric: ",
            "lookups of single addresses: 0\n",
        ]:
            self.assertIn(words, outcome.stderr)


class Ipv6(Case):
    def test_a_job_needs_no_ipv4(self) -> None:
        with cluster.with_ipv6(keeps_ipv4=False):
            outcome = mpiexec("--hosts [fd77::1]:2,node2,fd77::3,[fd78::2]", SCENES, "hello")
            self.assert_prints(outcome, greetings(1, 1, 2, 3, 2))
            outcome = mpiexec("--hosts node1,node2", SCENES, "spawn", "node3,node1")
            self.assert_prints(outcome, ["child 0 on node3", "child 1 on node1"])
            self.assert_runs_over("[fd78:", MPIXX_INTERFACE="eth1")

    def test_with_both_families_ipv4_is_the_default(self) -> None:
        with cluster.with_ipv6(keeps_ipv4=True):
            self.assert_runs_over("10.77.")
            self.assert_runs_over("[fd78:", MPIXX_INTERFACE="fd78::/64")

    @slow
    def test_two_hosts_that_lose_each_other_end_the_job(self) -> None:
        with cluster.with_ipv6(keeps_ipv4=False), busy_job() as (job, _):
            for name in ("node2", "node3"):
                self.addCleanup(cluster.plug, name)
                hosts.sh(f"ip link set {name}-0 type bridge_slave isolated on")
            job.wait(LIMIT_SECONDS)
            self.assertRegex(job.communicate()[1], "cannot be reached from .* at fd77::[23]")


class MockedBatchSystems(Case):
    """The launchers here are those of batch_mock.py."""

    def job_of(self, launcher: str, **variables: str) -> dict[str, str]:
        folder = Path(tempfile.mkdtemp(dir=cluster.folder))
        (folder / launcher).symlink_to(Path("test/cluster/batch_mock.py").absolute())
        (folder / "nodes").write_text("".join(f"node{n}\n" for n in (1, 1, 2, 2, 3, 3, 4, 4)))
        home = folder / "it's home"
        home.mkdir()
        listing = "LSB_DJOB_HOSTFILE" if launcher == "blaunch" else "PBS_NODEFILE"
        job = {"PATH": f"{folder}:{os.environ['PATH']}", "HOME": str(home), "MPIXX_SSH": "false"}
        return job | {listing: str(folder / "nodes")} | variables

    def test_ranks_start_through_the_systems_own_launcher(self) -> None:
        for launcher in ("pbs_tmrsh", "pbsdsh", "blaunch"):
            with self.subTest(launcher):
                job = self.job_of(launcher, TMPDIR="/first", A="a")
                self.assert_prints(mpiexec("", SCENES, "hello", **job), PAIRS)
                show = ["sh", "-c", "echo $A $TMPDIR"]
                outcome = mpiexec("--hosts node1,NODE2.site.example", *show, **job)
                self.assert_prints(outcome, ["a /first", "a /scratch/node2"])
                self.assertEqual(list(Path(job["HOME"]).iterdir()), [])

    def test_ssh_serves_where_the_launcher_cannot(self) -> None:
        for launcher, host, why in [
            ("pbs_tmrsh", "node2-fast", "PBS has not allocated node2-fast"),
            ("other", "node2", "the launcher of PBS is not on PATH"),
        ]:
            job = self.job_of(launcher, MPIXX_SSH="ssh")
            outcome = mpiexec(f"--verbose --host {host}", "hostname", **job)
            self.assertIn(f"launcher: ssh, because {why}", outcome.stderr)
            self.assertEqual(outcome.stdout, "node2\n")

    def test_a_refusal_is_passed_on(self) -> None:
        job = self.job_of("blaunch", MPIXX_LAUNCHER="blaunch")
        outcome = mpiexec("--host absent", "true", **job)
        self.assert_fails(outcome, 1, "on absent: blaunch has ended\n.*not allocated\n.*=ssh")
        self.assertEqual(list(Path(job["HOME"]).iterdir()), [])


class TwoLevels(Case):
    def test_collectives_hold_for_blocks_and_for_dealt_ranks(self) -> None:
        for options in ["--hosts node1:3,node2:2", "--hosts node1,node2 -n 5"]:
            self.assert_passes(options, "collective/engine_test_program", "[#collectives_test]")

    def test_windows_mix_mapped_and_remote_targets_and_stay_atomic(self) -> None:
        self.assert_prints(mpiexec("--hosts node[1-3] --ppn 2", SCENES, "tickets"), [])
        self.assert_passes(
            "--hosts node1,node2 --ppn 2", "rma/window_test_program", "[#shapes_test]"
        )

    def test_windows_mix_mapped_targets_and_rdma(self) -> None:
        for provider in ["tcp", "tcp;ofi_rxm"]:
            forced = {"MPIXX_RDMA": "always", "FI_PROVIDER": provider}
            options, needs_one_host = "--hosts node1,node2 --ppn 2", "a passive target*"
            self.assert_passes(options, "rma/window_test_program", f"~{needs_one_host}", **forced)


class Faults(Case):
    def assert_ends(self, job: Job, status: int, pattern: str) -> None:
        job.wait(LIMIT_SECONDS)
        self.assertRegex(job.communicate()[1], pattern)
        self.assertEqual(job.returncode, status)

    def test_a_rank_that_dies_or_aborts_is_named_with_its_host(self) -> None:
        self.assert_fails(mpiexec(FOUR, SCENES, "die"), 137, "rank 3 on node4 was killed by SIGK")
        self.assert_fails(mpiexec(FOUR, SCENES, "abort"), 7, "rank 3 on node4 aborted")

    def test_a_deadlock_across_hosts_is_reported(self) -> None:
        outcome = mpiexec(f"{FOUR} --ppn 2", SCENES, "stuck", MPIXX_DEADLOCK_SECONDS="1")
        self.assert_fails(outcome, 1, r"(?s)deadlock.*0-6 are waiting in MPI_Barrier.*MPI_Probe")

    def test_a_deadlock_between_hosts_is_reported(self) -> None:
        outcome = mpiexec("--hosts node1,node2:2", SCENES, "deadlock")
        self.assert_fails(outcome, 1, "a cycle of waits: rank 0 -> rank 1 -> rank 2 -> rank 0")

    def test_a_launcher_that_is_killed_leaves_no_process(self) -> None:
        for name, status, pattern in [("node1", -9, r"\A\Z"), ("node3", 1, "lost the host node3")]:
            with busy_job() as (job, _):
                cluster.sh(name, f"kill -9 {cluster.processes(name, 'mpiexec')[0]}")
                self.assert_ends(job, status, pattern)
            self.tearDown()

    def test_a_signal_reaches_every_host(self) -> None:
        with busy_job() as (job, _):
            cluster.sh("node1", f"kill -TERM {cluster.processes('node1', 'mpiexec')[0]}")
            self.assert_ends(job, 143, "ended on SIGTERM")

    def test_a_host_that_vanishes_ends_the_job_on_both_sides(self) -> None:
        self.addCleanup(cluster.plug, "node3")
        with busy_job() as (job, _):
            cluster.plug("node3", "nomaster")
            self.assert_ends(job, 1, "mpiexec: lost the host node3, with rank 4 and 1 more")

    def test_a_host_whose_processes_are_stuck_is_left_behind(self) -> None:
        with busy_job(MPIXX_HOST_TIMEOUT="2") as (job, processes):
            agent = cluster.processes("node3", "mpiexec")[0]
            cluster.sh("node3", f"kill -STOP {agent}")
            try:
                cluster.sh("node1", f"kill -9 {processes[0]}")
                self.assert_ends(job, 137, "(?s)rank 4 on node3 has not ended.*rank 0 was killed")
            finally:
                cluster.sh("node3", f"kill -CONT {agent}")

    def test_two_hosts_that_lose_each_other_end_the_job(self) -> None:
        for provider in ["tcp", "tcp;ofi_rxm"] if WHOLE else ["tcp"]:
            with self.subTest(provider), busy_job(FI_PROVIDER=provider) as (job, _):
                for name in ("node2", "node3"):
                    self.addCleanup(cluster.plug, name)
                    hosts.sh(f"ip link set {name}-0 type bridge_slave isolated on")
                self.assert_ends(job, 1, "rank [2-5] on node[23] cannot be reached from node[23]")
            self.doCleanups()

    def test_a_stopped_rank_is_not_lost(self) -> None:
        with busy_job() as (job, processes):
            cluster.sh("node3", f"kill -STOP {processes[4]} {processes[5]}")
            time.sleep(2 * TIMEOUT)
            cluster.sh("node3", f"kill -CONT {processes[4]} {processes[5]}")
            self.assertEqual((job.communicate()[1], job.returncode), ("", 0))

    @slow
    def test_nor_is_one_whose_queue_of_connections_is_short(self) -> None:
        self.addCleanup(cluster.sh, "node3", "echo 4096 >/proc/sys/net/core/somaxconn")
        cluster.sh("node3", "echo 4 >/proc/sys/net/core/somaxconn")
        outcome = mpiexec("--hosts node[1-3]", SCENES, "stopped", "8", MPIXX_HOST_TIMEOUT="2")
        self.assert_prints(outcome, [])

    def test_lost_packets_only_slow_a_job(self) -> None:
        hosts.sh("tc qdisc add dev node2-0 root tbf rate 100mbit burst 4k limit 6k")
        self.addCleanup(hosts.sh, "tc qdisc delete dev node2-0 root")
        self.assert_prints(mpiexec(f"{FOUR} --ppn 2", SCENES, "hello"), PAIRS)
        self.assertRegex(hosts.sh("tc -s qdisc show dev node2-0"), r"dropped [1-9]")


class LostHosts(Case):
    """Jobs with --survive. Their programs are those of test/fault/launcher_scenes.c."""

    PROGRAM = str(Path("test/fault/launcher_scenes").absolute())

    def tearDown(self) -> None:
        hosts.wait_until(lambda: not any(map(self.ranks_on, cluster.names)))
        super().tearDown()

    def ranks_on(self, name: str) -> list[str]:
        return cluster.processes(name, "launcher_scenes")

    @contextmanager
    def started(self, options: str, scene: str, lines: int, **variables: str) -> Iterator[Job]:
        """Gives a job when it has printed so many lines."""
        words = [MPIEXEC, "--survive", *options.split(), self.PROGRAM, *scene.split()]
        command, pipe = cluster.on("node1", *words), subprocess.PIPE
        env = os.environ | {"MPIXX_HOST_TIMEOUT": str(TIMEOUT)} | variables
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=env) as job:
            assert job.stdout
            assert all(job.stdout.readline() for _ in range(lines)), job.communicate()
            try:
                yield job
            finally:
                job.kill()

    def assert_six_finish(self, job: Job, why: str) -> None:
        output, errors = job.communicate(timeout=LIMIT_SECONDS)
        self.assertRegex(errors, f"ranks 4-5 were lost with the host node3: {why}.*\n.*other 6 fin")
        self.assertEqual((job.returncode, set(output.splitlines())), (0, {"6 survive"}))

    def test_a_killed_host_is_survived(self) -> None:
        for victims in (["mpiexec"], ["mpiexec", "launcher_scenes"]):
            with self.started(f"{FOUR} --ppn 2", "counts 6", 8) as job:
                cluster.sh(
                    "node3", f"kill -9 {' '.join(cluster.processes('node3', *victims))} || :"
                )
                self.assert_six_finish(job, "its mpiexec has been killed")

    def test_no_barrier_succeeds_without_the_dead(self) -> None:
        program = str(Path("test/fault/semantics").absolute())
        words = [MPIEXEC, "--survive", "--hosts", "node1:2,node2:2", program]
        job = subprocess.run(
            cluster.on("node1", *words, "barrier_needs_every_rank"),
            capture_output=True,
            text=True,
            timeout=LIMIT_SECONDS,
            check=False,
        )
        self.assertEqual((job.returncode, job.stdout), (0, "right\n" * 3), job.stderr)

    def test_a_host_that_is_cut_off_has_no_ranks_when_the_others_hear(self) -> None:
        self.addCleanup(cluster.plug, "node3")
        with self.started(f"{FOUR} --ppn 2", "counts 6", 8) as job:
            cluster.plug("node3", "nomaster")
            assert job.stdout
            self.assertEqual(job.stdout.readline(), "6 survive\n")
            self.assertEqual(self.ranks_on("node3"), [])
            job.wait(LIMIT_SECONDS)
            self.assertEqual(job.stdout.read(), "6 survive\n" * 5)
            self.assertRegex(
                job.communicate()[1], "ranks 4-5 were lost with the host node3: no answ"
            )
            self.assertEqual(job.returncode, 0)

    def test_a_death_behind_a_wrapper_on_another_host_is_heard(self) -> None:
        script = ["sh", "-c", '"$@" || sleep 1000', "sh", self.PROGRAM, "ends", "3", "during", "3"]
        outcome = mpiexec(f"--survive {FOUR}", *script)
        self.assert_fails(outcome, 0, "rank 3 on node4 ended without calling MPI_Finalize")
        self.assertEqual(outcome.stdout, "3 survive\n" * 3)

    def test_replacements_on_other_hosts_outlive_their_parents(self) -> None:
        outcome = mpiexec(
            "--survive --hosts node2,node3", self.PROGRAM, "relay", "3", CHILDREN_ON="node4"
        )
        self.assert_fails(outcome, 0, "3 of 5 processes died, and the other 2 finished")
        self.assertEqual(outcome.stdout, "2 hold wood\n" * 2)

    def test_a_spawned_job_is_lost_with_the_host_of_its_parent(self) -> None:
        self.addCleanup(cluster.plug, "node2")
        with self.started("--host node2", "lingers", 2, CHILDREN_ON="node3") as job:
            cluster.plug("node2", "nomaster")
            self.assertIn("all 2 ranks were lost", job.communicate(timeout=LIMIT_SECONDS)[1])
            self.assertEqual(job.returncode, 137)


STRANGER = """
import socket, sys
noise = bytes.fromhex(sys.stdin.read())
for end in sys.argv[1:]:
    host, port = end.replace("0.0.0.0", "127.0.0.1").split(":")
    for length in (0, 1, 32, 100, len(noise)):
        with socket.create_connection((host, int(port))) as connection:
            connection.send(noise[:length])
"""

# Another user's socket, which has the name that mpiexec's has on its own host.
NAMESAKE = """
import os, socket, sys
os.setuid(65534)
with socket.socket(socket.AF_UNIX) as server:
    server.bind(f"\\0mpixx-port-{sys.argv[1]}".ljust(108, "\\0"))
    server.listen()
    print(flush=True)
    print(server.accept()[0].recv(100))
"""


class Outsiders(Case):
    def send_noise(self, name: str) -> int:
        """Connects a stranger to every port of the job on that host."""
        listing = cluster.sh(name, "ss -Htlnp").splitlines()
        ends = [line.split()[3] for line in listing if '"scenes"' in line or '"mpiexec"' in line]
        noise = random.Random(1).randbytes(4000).hex()
        stranger = cluster.on(name, sys.executable, "-c", STRANGER, *ends)
        subprocess.run(stranger, input=noise, text=True, check=True)
        return len(ends)

    def test_stray_bytes_do_the_ranks_no_harm(self) -> None:
        with busy_job() as (job, _):
            self.assertEqual([self.send_noise(name) for name in ("node1", "node2")], [2, 2])
            time.sleep(0.5)
            self.assertEqual((job.communicate()[1], job.returncode), ("", 0))

    def test_the_launcher_admits_only_its_agents_and_shows_no_secret(self) -> None:
        gate = cluster.folder / "gate"
        shell = cluster.folder / "late_ssh"
        seen = cluster.folder / "seen"
        shell.write_text(f'#!/bin/sh\ncat >{seen}\nread -r _ <{gate}\nssh "$@" <{seen}\n')
        shell.chmod(0o755)
        os.mkfifo(gate)
        command = cluster.on("node1", MPIEXEC, "--host", "node2", "sh", "-c", "ps -eo args; env")
        env = os.environ | {"MPIXX_SSH": str(shell)}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as job:
            with gate.open("w"):
                self.assertEqual(self.send_noise("node1"), 1)
                visible = cluster.sh("node1", "ps -eo args")
                _, port, token, *_ = seen.read_text().split(":")
                listen = cluster.on("node2", sys.executable, "-c", NAMESAKE, port)
                namesake = subprocess.Popen(listen, stdout=subprocess.PIPE, text=True)
                assert namesake.stdout
                namesake.stdout.readline()
            visible += job.communicate(timeout=LIMIT_SECONDS)[0]
        self.assertEqual(job.returncode, 0)
        self.assertIn("--agent", visible)
        self.assertNotIn(token, visible)
        self.assertEqual(namesake.communicate(timeout=LIMIT_SECONDS)[0], "b''\n")


class Site(Case):
    def test_mpixx_info_sets_an_odd_host_apart_and_times_every_link(self) -> None:
        odd = f'[ "$(hostname)" != node3 ] || ulimit -f 12345; exec {INFO}'
        outcome = mpiexec(f"{FOUR} --ppn 2", "bash", "-c", odd)
        self.assertEqual((outcome.returncode, outcome.stderr), (0, ""))
        self.assertRegex(
            outcome.stdout, r"hosts: node3\n(.+\n)*hard limits: .*12641280 bytes in a file"
        )
        self.assertIn("hosts: node1 node2 node4\n", outcome.stdout)
        self.assertIn("links: 6 timed", outcome.stdout)

    def test_hosts_with_different_providers_are_told_so(self) -> None:
        odd = f"[ $(hostname) != node2 ] || export FI_PROVIDER='tcp;ofi_rxm'; exec {INFO}"
        outcome = mpiexec("--hosts node1,node2", "bash", "-c", odd)
        self.assertNotEqual(outcome.returncode, 0)
        self.assertIn("set FI_PROVIDER to one that every host has", outcome.stderr)


@slow
class Providers(Case):
    def check_provider(self, provider: str) -> None:
        """Runs with the environment's libfabric and the newest. Some suites need a single host."""
        variables = {"FI_PROVIDER": provider, "MPIXX_TRANSPORT": "ofi"}
        for library in ("", f"{os.environ['HYDRA_PREFIX']}/lib/libfabric.so.1"):
            preload = f"-x LD_PRELOAD={library}"
            for program in SUITES:
                with self.subTest(program, libfabric=library):
                    self.assert_passes(f"-n 2 {preload}", program, **variables)
            for scene, lines in [("hello", PAIRS), ("tickets", [])] * (provider != "shm"):
                with self.subTest(scene, libfabric=library):
                    outcome = mpiexec(
                        f"{FOUR} --ppn 2 {preload}", SCENES, scene, FI_PROVIDER=provider
                    )
                    self.assert_prints(outcome, lines)

    def test_tcp(self) -> None:
        self.check_provider("tcp")

    def test_rxm(self) -> None:
        self.check_provider("tcp;ofi_rxm")

    def test_shm(self) -> None:
        self.check_provider("shm")


@slow
class Scale(Case):
    def test_256_ranks_on_8_hosts_need_under_8_mib_each(self) -> None:
        for each in (4, 32):
            outcome = mpiexec(f"--hosts node[1-8] --ppn {each}", SCENES, "memory")
            self.assertEqual(outcome.stderr, "")
            print(f"{8 * each} ranks: at most {outcome.stdout.strip()} KiB", end="; ", flush=True)
            self.assertLess(int(outcome.stdout), 8 << 10)


@slow
class Simulator(Case):
    def test_every_algorithm_serves_as_many_ranks_as_memory_holds(self) -> None:
        subprocess.run(
            ["test/collective/algorithms_program", "[large]", "--durations=yes"], check=True
        )


def hydra(*options: str) -> list[str]:
    launcher = f"{os.environ['HYDRA_PREFIX']}/bin/mpiexec.hydra"
    return [launcher, "-n", "8", "-ppn", "2", "-hosts", "node1,node2,node3,node4", *options]


def prrte(*options: str) -> list[str]:
    prefix = os.environ["PRRTE_PREFIX"]
    # The launcher warns of a harmless race of its own now and then.
    command = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
    command += [f"{prefix}/bin/mpirun", "--allow-run-as-root", "--prefix", prefix, "-n", "8"]
    command += ["--host", "node1:2,node2:2,node3:2,node4:2", "-x", "FI_PROVIDER"]
    return [*command, "--bind-to", "none", "--prtemca", "if_include", "eth0", *options]


def end_prrte() -> None:
    """After a failed job a daemon may hang, with Open MPI's own programs too."""
    for name in cluster.names:
        cluster.sh(name, f"kill -9 {' '.join(cluster.processes(name, 'prted'))} 2>&- || true")


@functools.cache
def start_slurm() -> None:
    if not all(map(shutil.which, ["slurmctld", "slurmd", "srun", "munged"])):
        raise RuntimeError("install Debian's slurm-wlm and munge, and libpmix-dev")
    cluster.start_slurm()


@slow
class OtherLaunchers(Case):
    def test_hydra(self) -> None:
        self.check_launcher(*hydra())

    def test_prrte(self) -> None:
        self.check_launcher(*prrte())
        self.assert_prints(run(*prrte(), SCENES, "names"), [])
        end_prrte()


@slow
class Slurm(Case):
    SHAPE = ("--nodelist=node[1-4]", "--nodes=4", "--ntasks-per-node=2", "--quiet")

    @classmethod
    def setUpClass(cls) -> None:
        start_slurm()

    def test_pmi2(self) -> None:
        self.check_launcher("srun", "--mpi=pmi2", "--kill-on-bad-exit", *self.SHAPE)

    def test_pmix(self) -> None:
        self.check_launcher("srun", "--mpi=pmix", "--kill-on-bad-exit", *self.SHAPE)

    def test_under_pmix_no_address_is_asked_for(self) -> None:
        # Only Slurm's own release of PMIx shares memory with its server. Others ask their host's.
        library = next(Path("/usr/lib").glob("*/libpmix.so.2"))
        logged = {"PMIX_MCA_pmix_client_get_verbose": "2", "LD_PRELOAD": str(library)}
        outcome = run("srun", "--mpi=pmix", *self.SHAPE, SCENES, "everyone", **logged)
        self.assertEqual(outcome.returncode, 0)
        lines = [line for line in outcome.stderr.splitlines() if "mpixx.fabric" in line]
        self.assertNotEqual(lines, [])
        self.assertEqual([line for line in lines if "REQUESTING DATA FROM SERVER" in line], [])

    def test_ranks_may_be_dealt_in_a_cycle(self) -> None:
        for kind in ("pmi2", "pmix"):
            outcome = run("srun", f"--mpi={kind}", "-mcyclic", *self.SHAPE, SCENES, "hello")
            self.assert_prints(outcome, greetings(1, 2, 3, 4, 1, 2, 3, 4))

    def test_a_launch_without_pmi_is_refused(self) -> None:
        self.assertIn("cannot join", run("srun", *self.SHAPE, SCENES, "hello").stderr)

    def test_a_launch_by_a_rank_is_a_job_of_its_own(self) -> None:
        def through(kind: str) -> Outcome:
            inner = f"srun --mpi={kind} {' '.join(self.SHAPE)} {SCENES} hello"
            return mpiexec("-n 1", SCENES, "start", inner)

        for kind in ("pmi2", "pmix"):
            self.assert_prints(through(kind), PAIRS)
        self.assert_fails(through("none"), 99, "cannot join")
        for kind in ("pmi2", "pmix"):
            outcome = run("srun", f"--mpi={kind}", *self.SHAPE, SCENES, "start", f"{SCENES} hello")
            self.assert_prints(outcome, greetings(1))

    def test_mpiexec_fills_an_allocation_through_srun(self) -> None:
        salloc = ["salloc", *self.SHAPE, MPIEXEC]
        self.assert_prints(run(*salloc, SCENES, "hello", MPIXX_SSH="false"), PAIRS)
        self.assert_fails(run(*salloc, SCENES, "die"), 137, "rank 7 on node4 was killed")
        outcome = run(*salloc, "-n", "3", SCENES, "spawn", "node4", MPIXX_SSH="false")
        self.assert_prints(outcome, ["child 0 on node4", "child 1 on node4"])

    def test_a_step_of_agents_survives_one_of_them(self) -> None:
        script = '[ $PMI_RANK != 4 ] || (sleep 1; kill -9 $PPID) & exec "$@"'
        program = ["sh", "-c", script, "sh", LostHosts.PROGRAM, "counts", "6"]
        outcome = run("salloc", *self.SHAPE, MPIEXEC, "--survive", *program, MPIXX_SSH="false")
        self.assert_fails(outcome, 0, "ranks 4-5 were lost with the host node3.*\n.*other 6 fin")

    def test_all_ranks_are_in_one_step(self) -> None:
        show = ["sh", "-c", "echo $(hostname) $SLURM_STEP_ID $(cat)"]
        outcome = run("salloc", *self.SHAPE, MPIEXEC, "--ppn", "1", *show, feed="input")
        self.assert_prints(outcome, ["node1 0 input", "node2 0", "node3 0", "node4 0"])
        from_outside = ["salloc", "--quiet", "--nodelist=node[2-3]", "--nodes=2", MPIEXEC]
        self.assert_prints(run(*from_outside, *show), ["node2 0", "node3 0"])

    def test_a_batch_script_runs_jobs_side_by_side(self) -> None:
        log, done = cluster.folder / "batch.log", cluster.folder / "batch.done"
        script = f"{MPIEXEC} {SCENES} hello & {MPIEXEC} {SCENES} hello; wait; touch {done}"
        run("sbatch", *self.SHAPE, "-c2", f"--output={log}", f"--wrap={script}")
        hosts.wait_until(done.exists)
        self.assertCountEqual(log.read_text().splitlines(), 2 * PAIRS)

    def test_ranks_see_all_gpus_that_the_job_has_on_their_node(self) -> None:
        show = ["sh", "-c", "echo $(hostname) $CUDA_VISIBLE_DEVICES"]
        for gpus in ("--gpus-per-task=1", "--gpus=8", "--gres=gpu:2"):
            for options, nodes in [("--ppn 1", "1234"), ("--hosts node1,node3", "13")]:
                with self.subTest(gpus, options=options):
                    outcome = run("salloc", *self.SHAPE, gpus, MPIEXEC, *options.split(), *show)
                    self.assert_prints(outcome, [f"node{n} 0,1" for n in nodes])

    def test_with_uneven_gpus_the_step_has_the_jobs_shape(self) -> None:
        job = ["salloc", "--quiet", "--nodelist=node[1-3]", "-N3", "-n5", "--gpus-per-task=1"]
        # Slurm 22.05 sets no list where a node's tasks are not bound.
        show = ["sh", "-c", "echo $(hostname) $SLURM_STEP_NUM_TASKS ${CUDA_VISIBLE_DEVICES-0,1}"]
        outcome = run(*job, MPIEXEC, "--hosts", "node1,node3", *show)
        self.assert_prints(outcome, ["node1 5 0,1", "node3 5 0"])

    def test_a_node_outside_the_allocation_is_refused(self) -> None:
        outcome = run("salloc", *self.SHAPE, MPIEXEC, "--hosts", "node2,node5", "true")
        self.assert_fails(outcome, 1, "(?s)srun has ended\n.*Requested node")

    def test_an_agent_that_is_killed_is_named(self) -> None:
        script = '[ "$(hostname)" != node3 ] || kill -9 $PPID; sleep 100'
        outcome = run("salloc", *self.SHAPE, MPIEXEC, "sh", "-c", script)
        self.assert_fails(outcome, 1, "lost the host node3")


@slow
class SurvivalUnderOtherLaunchers(Case):
    PROGRAM = str(Path("test/cluster/casualties").absolute())
    # Hydra kills a host's ranks when it sees one of them die of a signal.
    SHIELD = ("sh", "-c", '"$@"; exit', "sh")
    SETTINGS = ("env", "MPIXX_SURVIVE=1", f"MPIXX_HOST_TIMEOUT={TIMEOUT}")

    @classmethod
    def setUpClass(cls) -> None:
        start_slurm()

    def tearDown(self) -> None:
        end_prrte()
        hosts.wait_until(lambda: not any(map(self.ranks_on, cluster.names)))

    def ranks_on(self, name: str) -> list[str]:
        return cluster.processes(name, "casualties")

    def srun(self, kind: str) -> list[str]:
        return ["srun", f"--mpi={kind}", "--no-kill", *Slurm.SHAPE]

    def surviving(self) -> dict[str, list[str]]:
        return {
            "pmi2": [*self.SETTINGS, *self.srun("pmi2")],
            "pmix": [*self.SETTINGS, *self.srun("pmix")],
            "hydra": [*self.SETTINGS, *hydra(*self.SHIELD)],
            "prrte": prrte("--with-ft", "ulfm", "-x", self.SETTINGS[-1]),
        }

    def assert_finished(self, lines: list[str], ranks: list[int], left: list[int]) -> None:
        """The communicator ends with `ranks`, of which those that are `left` get to say so."""
        self.assertCountEqual(
            [line for line in lines if " finished as " in line],
            [f"{rank} finished as {ranks.index(rank)} of {len(ranks)}" for rank in left],
        )

    @contextmanager
    def waiting_for(self, survivors: int, launcher: list[str]) -> Iterator[tuple[Job, list[str]]]:
        """Gives a job that runs until so many ranks are left, and the ranks' ids."""
        command = cluster.on("node1", *launcher, self.PROGRAM, "wait", str(survivors))
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        with subprocess.Popen(
            command, stdin=nowhere, stdout=pipe, stderr=nowhere, text=True
        ) as job:
            assert job.stdout
            limit = threading.Timer(LIMIT_SECONDS, self.end_launchers)
            limit.start()
            try:
                yield job, [line.split()[1] for line in sorted(islice(job.stdout, 8))]
            finally:
                limit.cancel()
                self.end_launchers()

    def end_launchers(self) -> None:
        run("scancel", "--user=root")
        for name in cluster.names:
            left = cluster.processes(name, "srun", "mpiexec.hydra", "prte", "ssh", "casualties")
            cluster.sh(name, f"kill -9 {' '.join(left)} 2>&- || true")

    def test_ranks_die_one_after_another(self) -> None:
        for (name, launcher), scene in product(self.surviving().items(), ["kill", "exit"]):
            with self.subTest(name, scene=scene):
                lines = run(*launcher, self.PROGRAM, scene, "4", *"0574").stdout.splitlines()
                self.assert_finished(lines, [1, 2, 3, 6], [1, 2, 3, 6])

    def test_ranks_die_while_the_others_finalize(self) -> None:
        for name, launcher in self.surviving().items():
            with self.subTest(name):
                lines = run(*launcher, self.PROGRAM, "finalize", "8", *"045").stdout.splitlines()
                self.assert_finished(lines, list(range(8)), [1, 2, 3, 6, 7])

    def test_a_job_that_loses_nobody_succeeds(self) -> None:
        for name, launcher in self.surviving().items():
            with self.subTest(name):
                self.assert_prints(run(*launcher, SCENES, "hello"), PAIRS)

    def test_an_abort_still_ends_the_job(self) -> None:
        for name, launcher in self.surviving().items():
            with self.subTest(name):
                outcome = run(*launcher, self.PROGRAM, "abort", "7", "5")
                self.assertNotIn("finished", outcome.stdout)
                self.assertNotEqual(outcome.returncode, 0)

    def test_without_the_option_a_death_ends_the_job(self) -> None:
        launchers = [self.srun("pmi2"), self.srun("pmix"), hydra(), prrte()]
        for launcher, scene in product(launchers, ["kill", "exit"]):
            with self.subTest(launcher, scene=scene):
                outcome = run(*launcher, self.PROGRAM, scene, "7", "5")
                self.assertNotIn("finished", outcome.stdout)
                self.assertNotEqual(outcome.returncode, 0)
        outcome = run(*self.srun("pmi2"), SCENES, "die")
        self.assertIn("rank 7 has ended without MPI_Finalize", outcome.stderr)

    def test_the_option_must_reach_every_host(self) -> None:
        script = '[ "$(hostname)" != node3 ] || export MPIXX_SURVIVE=1; exec "$@"'
        outcome = run(*self.srun("pmi2"), "sh", "-c", script, "sh", SCENES, "hello")
        self.assertRegex(outcome.stderr, "MPIXX_SURVIVE is . here, but . for rank")

    def test_a_stopped_rank_is_not_taken_for_dead(self) -> None:
        with self.waiting_for(7, self.surviving()["pmi2"]) as (job, ids):
            cluster.sh("node2", f"kill -STOP {ids[2]}; sleep {2 * TIMEOUT}; kill -CONT {ids[2]}")
            cluster.sh("node4", f"kill -9 {ids[7]}")
            assert job.stdout
            self.assert_finished(job.stdout.read().splitlines(), list(range(7)), list(range(7)))

    def test_a_host_that_is_cut_off_has_no_ranks_when_the_others_finish(self) -> None:
        left = [0, 1, 2, 3, 6, 7]
        for name, launcher in self.surviving().items():
            with (
                self.subTest(name),
                self.waiting_for(6, launcher) as (job, _),
                ExitStack() as stack,
            ):
                stack.callback(cluster.plug, "node3")
                cluster.plug("node3", "nomaster")
                assert job.stdout
                lines = [line.strip() for line in islice(job.stdout, 6)]
                self.assertEqual(self.ranks_on("node3"), [])
                self.assert_finished(lines, left, left)

    def test_without_the_option_a_lost_host_ends_the_others(self) -> None:
        self.addCleanup(cluster.plug, "node3")
        with self.waiting_for(6, ["env", self.SETTINGS[-1], *self.srun("pmi2")]):
            cluster.plug("node3", "nomaster")
            hosts.wait_until(lambda: not any(map(self.ranks_on, cluster.names)), 60)


@slow
class GridEngine(Case):
    @classmethod
    def setUpClass(cls) -> None:
        if not all(map(shutil.which, ["sge_qmaster", "sge_execd", "qsub"])):
            raise RuntimeError("install Debian's gridengine-master, -exec and -client")
        cluster.start_grid_engine()

    @classmethod
    def tearDownClass(cls) -> None:
        """Other tests would take the daemons' connections for those of a job."""
        for name in cluster.names:
            for daemon in cluster.processes(name, "sge_execd", "sge_qmaster"):
                cluster.sh(name, f"kill -9 {daemon} || true")

    def test_mpiexec_fills_an_allocation_through_qrsh(self) -> None:
        script, log = cluster.folder / "job.sh", cluster.folder / "job.log"
        script.write_text(f"""export MPIXX_SSH=false FI_PROVIDER=tcp
            {MPIEXEC} {SCENES} hello
            {MPIEXEC} --ppn 1 sh -c 'test -d $TMPDIR && echo $(hostname) has its folder'
            {MPIEXEC} {SCENES} die""")
        options = ["-sync", "y", "-cwd", "-pe", "mpi", "8", "-masterq", "main@node1", "-j", "y"]
        outcome = run("qsub", *options, "-o", str(log), str(script))
        *lines, last = log.read_text().splitlines()
        # Grid Engine chooses the order of the other hosts.
        self.assertCountEqual(
            [line.split(" on ")[-1] for line in lines],
            [f"node{n} {what}" for n in "1234" for what in ("with 2", "with 2", "has its folder")],
        )
        self.assertRegex(last, "rank 7 on node. was killed")
        self.assertEqual(outcome.returncode, 137)


if __name__ == "__main__":
    with ExitStack() as stack:
        try:
            hosts.isolate()
            folder = tempfile.TemporaryDirectory("-mpixx-cluster", ignore_cleanup_errors=True)
            cluster = hosts.Cluster(Path(stack.enter_context(folder)), 8 if WHOLE else 4)
        except OSError as obstacle:
            warning = f"skipped, as the test cluster cannot be made here: {obstacle}\n"
            Path(os.environ.get("TEST_WARNINGS_OUTPUT_FILE", os.devnull)).write_text(warning)
            print(warning, end="")
            sys.exit(WHOLE)
        words = [word for word in sys.argv if word != "--whole"]
        passed = unittest.main(argv=words, verbosity=2, exit=False).result.wasSuccessful()
    # The kernel ends every process of a namespace with its first one.
    sys.exit(not passed)
