// The memory that buffered sends are copied to.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "mpixx/comm/request.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

class envelope;
class peer;
class send_buffer;

/// Where a buffer is attached: the `attached_buffer` of a communicator or of the runtime.
using buffer_slot = std::shared_ptr<send_buffer>;

/// The user's memory, or nothing for MPI_BUFFER_AUTOMATIC, which allocates as needed.
using buffer_memory = std::optional<std::span<std::byte>>;

void attach_buffer(buffer_slot& slot, buffer_memory memory);
/// Waits until the buffered messages have left. With no buffer attached, gives an empty span.
buffer_memory detach_buffer(buffer_slot& slot);
/// Completes when the messages that are in the buffer now have left.
request start_flush(const buffer_slot& slot);

/// Copies a message to the buffer and starts sending it. The lane is held.
void send_buffered(const buffer_slot& slot, peer& to, const envelope& key, std::uint32_t context,
                   const buffer& data);

}  // namespace mpixx::detail
