"""Checks prebuilt mpi4py and h5py: `write FILE` under mpiexec, then `read FILE` alone."""

import sys

import h5py  # type: ignore[import-not-found]
import numpy as np  # type: ignore[import-not-found]

ROWS, COLUMNS = 4, 1000
EXPECTED = np.arange(ROWS * COLUMNS, dtype="f8").reshape(ROWS, COLUMNS)


def write(path: str) -> None:
    from mpi4py import MPI  # type: ignore[import-not-found]

    world = MPI.COMM_WORLD
    rank, size = world.rank, world.size
    assert MPI.Get_library_version().startswith("mpixx") and size == ROWS
    row, total, got = EXPECTED[rank], np.empty(COLUMNS), np.empty(COLUMNS)
    world.Allreduce(row, total)
    assert (total == EXPECTED.sum(axis=0)).all()
    halves = np.full(3, rank + 0.5, dtype="f2")
    world.Allreduce(MPI.IN_PLACE, halves)
    assert (halves == 8).all()
    status = MPI.Status()
    request = world.Isend(row, (rank + 1) % size, tag=rank)
    world.Recv(got, status=status)
    request.Wait()
    assert (got == EXPECTED[rank - 1]).all() and status.tag == status.source == (rank - 1) % size
    assert world.allgather({"rank": rank}) == [{"rank": each} for each in range(size)]

    window = MPI.Win.Allocate(8 * COLUMNS, 8, comm=world)
    window.Fence()
    window.Put(row, (rank + 1) % size)
    window.Fence()
    assert (np.frombuffer(window.tomemory()) == got).all()
    window.Free()

    with h5py.File(path, "w", driver="mpio", comm=world) as file:
        file.create_dataset("rows", EXPECTED.shape, "f8")[rank] = row
        columns = file.create_dataset("columns", EXPECTED.T.shape, "f8")
        packed = file.create_dataset("packed", EXPECTED.shape, "f8", compression="gzip")
        with columns.collective:
            columns[:, rank] = row
        with packed.collective:
            packed[rank] = row


def read(path: str) -> None:
    with h5py.File(path) as file:
        for found in [file["rows"][:], file["columns"][:].T, file["packed"][:]]:
            assert (found == EXPECTED).all()


if __name__ == "__main__":
    {"read": read, "write": write}[sys.argv[1]](sys.argv[2])
