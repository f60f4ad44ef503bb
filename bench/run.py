"""Times mpixx beside MPICH, Open MPI, MVAPICH and Intel MPI, on shared memory.

Times are in microseconds, each the median of the rounds. A ratio is mpixx's time over the best
peer's. The peers are installed from conda-forge the first time.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from libraries import Library, Point, peers_in
from plot import draw

SOURCES = Path(__file__).parent
CROWDED_CASES = ["barrier", "allreduce_8", "allreduce_1M", "alltoall_32K"]
# The source, the ranks and the arguments.
SUITES: dict[str, tuple[str, int, list[str]]] = {
    "yardstick": ("yardstick.c", 2, []),
    "crowded": ("yardstick.c", 8, CROWDED_CASES),
    "patterns": ("patterns.c", 2, []),
    "sweep": ("sweep.c", 2, []),
    "fresh": ("sweep.c", 2, ["--fresh"]),
    "threads": ("threads.c", 1, []),
    "overlap": ("overlap.c", 2, []),
}

type Times = dict[Point, dict[str, float]]


def measure(suite: str, libraries: list[Library], rounds: int, scratch: Path) -> Times:
    """The libraries take turns, so that a change in the machine falls on all of them."""
    source, ranks, arguments = SUITES[suite]
    samples: dict[Point, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    programs = [each.build(SOURCES / source, scratch) for each in libraries]
    for _ in range(rounds):
        for library, program in zip(libraries, programs, strict=True):
            for point, time in library.run(program, ranks, arguments).items():
                samples[point][library.name].append(time)
    return {
        point: {name: statistics.median(times) for name, times in by_library.items()}
        for point, by_library in samples.items()
    }


def report(suite: str, times: Times, names: list[str]) -> None:
    print(f"{suite:32}{''.join(f'{name:>12}' for name in names)}{'ratio':>8}")
    ratios: dict[str, list[float]] = defaultdict(list)
    for (case, size), found in times.items():
        cells = "".join(f"{found[name]:12.3f}" if name in found else f"{'-':>12}" for name in names)
        peers = [time for name, time in found.items() if name != "mpixx"]
        if peers and "mpixx" in found:
            ratios[case].append(found["mpixx"] / min(peers))
            cells += f"{ratios[case][-1]:8.2f}"
        print(f"{case:22}{size or '':>10}{cells}")
    if SUITES[suite][0] != "sweep.c":
        return
    ratios["all"] = [ratio for each in ratios.values() for ratio in each]
    for case, each in ratios.items():
        mean, over = statistics.geometric_mean(each), sum(ratio > 1.1 for ratio in each)
        print(f"{suite} {case}: geometric mean {mean:.2f}; {over} of {len(each)} points over 1.1")


def plot(times: Times, names: list[str], folder: Path) -> None:
    def curves(case: str, sizes: range) -> dict[str, dict[int, float]]:
        points = {
            size: found for (of, size), found in times.items() if of == case and size in sizes
        }
        return {name: {s: at[name] for s, at in points.items() if name in at} for name in names}

    latency = curves("ping_pong", range(1, 16385))
    draw(folder / "latency.svg", "Half a round trip, in microseconds", latency)
    rates = {
        name: {size: size / time / 1000 for size, time in curve.items()}
        for name, curve in curves("stream", range(256, 2**27)).items()
    }
    draw(folder / "bandwidth.svg", "A stream of messages, in GB/s", rates)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("suites", nargs="*", choices=list(SUITES), help="yardstick by default")
    parser.add_argument("--rounds", type=int, default=3, metavar="COUNT", help="3 by default")
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="draws the sweep there")
    parser.add_argument(
        "--peers",
        type=Path,
        metavar="FOLDER",
        default=Path.home() / ".cache/mpi-peers",
        help="where the peers are installed; ~/.cache/mpi-peers by default",
    )
    parser.add_argument(
        "--mpixx", type=Path, metavar="PREFIX", help="an installed tree, in place of the checkout"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error(f"--rounds is {options.rounds}, but must be 1 or more")
    if options.plots and "sweep" not in options.suites:
        parser.error("--plots draws the suite sweep, so name that too")
    if options.plots and not options.plots.is_dir():
        parser.error(f"--plots is {options.plots}, which is no folder")
    if options.mpixx and not (options.mpixx / "bin/mpiexec").exists():
        parser.error(f"--mpixx is {options.mpixx}, which has no bin/mpiexec")
    return options


def main(scratch: Path) -> None:
    options = read_options()
    if not options.mpixx:
        subprocess.run([SOURCES.parent / "dev", "install", scratch], check=True, stdout=sys.stderr)
    ours = Library("mpixx", (options.mpixx or scratch).resolve())
    libraries = [*peers_in(options.peers.resolve()), ours]
    names = [library.name for library in libraries]
    for suite in options.suites or ["yardstick"]:
        times = measure(suite, libraries, options.rounds, scratch)
        report(suite, times, names)
        if suite == "sweep" and options.plots:
            plot(times, names, options.plots)
    # A peer may be too slow to finish, which is a result.
    if ours.failures:
        sys.exit(f"{ours.failures} of mpixx's runs failed")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder))
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
