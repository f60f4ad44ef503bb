// A job under another library's launcher, whose ranks find out by themselves who has died.
#pragma once

#include <memory>

#include "mpixx/core/boot/job.hpp"

namespace mpixx::detail {

/// Gives a job that passes each call on to the launcher's client, except those about failures.
std::unique_ptr<job> with_rank_watch(std::unique_ptr<job> client);

}  // namespace mpixx::detail
