// Makes a request keep its operation's buffers alive.
#pragma once

#include <memory>
#include "mpixx/comm/request.hpp"
#include "mpixx/detail/callbacks.hpp"

namespace mpixx::detail {

/// Gives a request that stands for `inner`, and keeps `buffers` until it finishes. A collective is
/// `self_contained` if it uses no memory of the program's, and so may run on unobserved. The lane
/// is not held.
request hold(std::unique_ptr<held_buffers> buffers, request inner, bool self_contained = false);

/// Marks a collective that has no buffers as self-contained.
request hold_self_contained(request inner);

}  // namespace mpixx::detail
