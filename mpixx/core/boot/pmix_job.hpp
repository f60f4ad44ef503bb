// A job that is joined through PMIx, as Open MPI's PRRTE and `srun --mpi=pmix` offer it.
#pragma once

#include <memory>

#include "mpixx/core/boot/job.hpp"

namespace mpixx::detail {

/// Loads libpmix, which finds its server from the environment.
std::unique_ptr<job> join_through_pmix();

}  // namespace mpixx::detail
