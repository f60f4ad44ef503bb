// Finds out from /proc whether the program's other threads can do anything by themselves.
//
// A thread is *blocked* if it sleeps with no time limit on a futex that is private to its process.
// So do the idle workers of OpenMP and OpenBLAS, and all who wait for a mutex, a condition variable
// or a semaphore. Only another thread of the process can end that sleep, or a signal's handler.
#pragma once

#include <cstddef>
#include <span>

namespace mpixx::detail {

/// Whether, at one moment, each thread but the caller and the library's passive ones was blocked,
/// and no signal could have woken any. In doubt the answer is false. Threads that wait in MPI sleep
/// on a futex within `mpi_waits`.
bool other_threads_are_blocked(std::span<const std::byte> mpi_waits);

}  // namespace mpixx::detail
