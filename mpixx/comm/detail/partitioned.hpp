// Partitioned sends and receives, on untyped buffers. These take the lane themselves.
//
// The two sides pair up in the order in which they are made, and never meet an ordinary message.
// They may divide the data differently.
#pragma once

#include <cstdint>
#include <span>

#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/comm/request.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

/// Both calls give an inactive persistent request. `first` is the first of the consecutive
/// partitions.
request partitioned_send(comm_state& comm, const buffer& first, int partitions, int to, int tag);
request partitioned_receive(comm_state& comm, const buffer& first, int partitions, int from,
                            int tag);

/// Sends the partitions from `low` to `high`, both included.
void mark_ready(const request& sending, int low, int high);
void mark_ready(const request& sending, std::span<const int> partitions);
/// Makes progress if the partition has not arrived. It is true for an inactive request.
bool has_arrived(const request& receiving, int partition);

}  // namespace mpixx::detail
