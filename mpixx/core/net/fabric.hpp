// The transport over libfabric.
#pragma once

#include <memory>

#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

class job;

/// Publishes this process's address, which others can use after the job's next barrier.
std::unique_ptr<transport> open_fabric(job& processes, process_id self);

}  // namespace mpixx::detail
