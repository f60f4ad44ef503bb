// A nonblocking receive that allocates room for whatever message matches it.
#pragma once

#include <cstddef>
#include <memory>

#include "mpixx/comm/comm_state.hpp"
#include "mpixx/engine/request.hpp"

namespace mpixx::detail {

/// `bytes` must outlive the request. It stays null for an empty message.
request start_unsized_receive(comm_state& comm, std::unique_ptr<std::byte[]>& bytes, int from,
                              int tag);

}  // namespace mpixx::detail
