// Requests that are made of other requests.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/comm/request.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

using request_starter = std::function<request(comm_state&)>;

/// Gives an inactive persistent request. Each start calls `start`, for a nonblocking one.
request repeat(comm_state& comm, request_starter start);
/// Does so for a collective. Ranks may start persistent collectives in different orders, so this
/// duplicates the communicator, and `start` gets the duplicate.
request repeat_collective(comm_state& comm, request_starter start);

/// Sends one message, and receives another as `start_unsized_receive` does.
request start_unsized_exchange(comm_state& comm, const buffer& out, int to, int send_tag,
                               std::unique_ptr<std::byte[]>& bytes, int from, int receive_tag);

}  // namespace mpixx::detail
