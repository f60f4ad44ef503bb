"""The scenes: which program runs, on how many ranks, and over what."""

from dataclasses import dataclass, field


@dataclass
class Scene:
    source: str
    ranks: int
    arguments: str = ""
    tcp: bool = False
    times_whole_job: bool = False
    settings: dict[str, str] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    """These peers cannot run the scene, or would take many minutes."""


NEVER_YIELD = ("MPICH", "MVAPICH")
ONLY_OPEN_MPI = (*NEVER_YIELD, "Intel MPI")
AS_IF_128_CORES = {"MPIXX_CORES": "128", "OMPI_MCA_mpi_yield_when_idle": "0"}
TCP_CASES = "latency_8 latency_1M message_gap_8 send_vector allreduce_1M get_patch_created"
CROWDED_CASES = "barrier allreduce_8 allreduce_1M alltoall_32K"
PAIR_CASES = "round_trip_8 round_trip_48K halo_512 halo_16K halo_256K allreduce_64"

SCENES = {
    "program": Scene("patterns.c", 2),
    "program_tcp": Scene("patterns.c", 2, tcp=True, without=ONLY_OPEN_MPI),
    "program_crowded": Scene("patterns.c", 8, without=NEVER_YIELD),
    "full_node": Scene(
        "patterns.c", 128, f"--among {PAIR_CASES}", settings=AS_IF_128_CORES, without=ONLY_OPEN_MPI
    ),
    "memory_128": Scene(
        "footprint.c", 128, "exchange", settings={"MPIXX_CORES": "128"}, without=ONLY_OPEN_MPI
    ),
    "memory_4": Scene("footprint.c", 4, "communicators", without=NEVER_YIELD),
    "node": Scene("yardstick.c", 2),
    "tcp": Scene("yardstick.c", 2, TCP_CASES, tcp=True, without=("MVAPICH",)),
    "crowded": Scene("yardstick.c", 8, CROWDED_CASES, without=NEVER_YIELD),
    "start_2": Scene("yardstick.c", 2, "none", times_whole_job=True),
    "start_32": Scene("yardstick.c", 32, "none", times_whole_job=True),
    "sweep": Scene("sweep.c", 2),
    "fresh": Scene("sweep.c", 2, "--fresh"),
    "threads": Scene("threads.c", 1),
    "overlap": Scene("overlap.c", 2),
}
