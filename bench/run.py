"""Times mpixx beside MPICH, Open MPI, MVAPICH and Intel MPI.

Times are in microseconds and memory is in MiB, each the median of the rounds. A ratio is mpixx's
figure over the best peer's. The peers are installed from conda-forge the first time.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from libraries import OVER_TCP, Library, Point, peers_in
from plot import draw
from scenes import SCENES, Scene

SOURCES = Path(__file__).parent

type Times = dict[Point, dict[str, float]]


def measure(scene: Scene, libraries: list[Library], rounds: int, scratch: Path) -> Times:
    """The libraries take turns, so that a change in the machine falls on all of them."""
    libraries = [each for each in libraries if each.name not in scene.without]
    samples: dict[Point, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    programs = [each.build(SOURCES / scene.source, scratch) for each in libraries]
    for _ in range(rounds):
        for library, program in zip(libraries, programs, strict=True):
            for point, time in library.run(program, scene).items():
                samples[point][library.name].append(time)
    return {
        point: {name: statistics.median(times) for name, times in by_library.items()}
        for point, by_library in samples.items()
    }


def report(scene: str, times: Times, names: list[str]) -> None:
    print(f"{scene:32}{''.join(f'{name:>12}' for name in names)}{'ratio':>8}")
    ratios: dict[str, list[float]] = defaultdict(list)
    for (case, size), found in times.items():
        cells = "".join(f"{found[name]:12.3f}" if name in found else f"{'-':>12}" for name in names)
        peers = [time for name, time in found.items() if name != "mpixx"]
        if peers and "mpixx" in found:
            ratios[case].append(found["mpixx"] / min(peers))
            cells += f"{ratios[case][-1]:8.2f}"
        print(f"{case:22}{size or '':>10}{cells}")
    ratios["all"] = [ratio for each in ratios.values() for ratio in each]
    for case, each in ratios.items():
        if len(each) > 1:
            mean, behind = statistics.geometric_mean(each), sum(ratio > 1 for ratio in each)
            summary = f"geometric mean {mean:.2f}, worst {max(each):.2f}"
            print(f"{scene} {case}: {summary}, behind in {behind} of {len(each)}")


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
    parser.add_argument("scenes", nargs="*", choices=list(SCENES), help="program by default")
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
    if options.plots and "sweep" not in options.scenes:
        parser.error("--plots draws the scene sweep, so name that too")
    if options.plots and not options.plots.is_dir():
        parser.error(f"--plots is {options.plots}, which is no folder")
    if options.mpixx and not (options.mpixx / "bin/mpiexec").exists():
        parser.error(f"--mpixx is {options.mpixx}, which has no bin/mpiexec")
    return options


def main(scratch: Path) -> None:
    options = read_options()
    if not options.mpixx:
        subprocess.run([SOURCES.parent / "dev", "install", scratch], check=True, stdout=sys.stderr)
    prefix = (options.mpixx or scratch).resolve()
    ours = Library("mpixx", prefix, tcp_settings=OVER_TCP | {"MPIXX_TRANSPORT": "ofi"})
    libraries = [*peers_in(options.peers.resolve()), ours]
    names = [library.name for library in libraries]
    for scene in options.scenes or ["program"]:
        times = measure(SCENES[scene], libraries, options.rounds, scratch)
        report(scene, times, names)
        if scene == "sweep" and options.plots:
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
