// A job that is joined through PMI-1, as mpiexec, Hydra, Flux and `srun --mpi=pmi2` offer it.
#pragma once

#include <memory>

#include "mpixx/core/boot/job.hpp"

namespace mpixx::detail {

/// Greets the launcher on `socket`. The socket stays the caller's, and must outlive the job.
std::unique_ptr<job> join_through_pmi(int socket, int rank, int size);

/// Says whether the launcher of a job that `join_through_pmi` has given is our mpiexec.
bool is_under_our_launcher(const job& client) noexcept;

}  // namespace mpixx::detail
