// Sends, receives and probes on untyped buffers, under both the native API and the C bindings.
//
// These check ranks and tags, and take the lane themselves. A `status&` is filled in even when the
// call throws for a truncated message.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/comm/request.hpp"
#include "mpixx/comm/send_mode.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

class unexpected_message;

void send(comm_state& comm, const buffer& data, int to, int tag, send_mode mode);
request start_send(comm_state& comm, const buffer& data, int to, int tag, send_mode mode);
/// Sends if the send would be complete at once, and says whether it did.
bool send_at_once(comm_state& comm, const buffer& data, int to, int tag);
request persistent_send(comm_state& comm, const buffer& data, int to, int tag, send_mode mode);

void receive(comm_state& comm, const buffer& data, int from, int tag, status& result);
/// What becomes of a pending receive from any source when a rank fails.
enum class on_failure : bool { ends, stays_pending };
request start_receive(comm_state& comm, const buffer& data, int from, int tag,
                      on_failure wildcard = on_failure::ends);
request persistent_receive(comm_state& comm, const buffer& data, int from, int tag,
                           on_failure wildcard = on_failure::ends);
/// Allocates room for whatever message matches. `bytes` must outlive the request, and stays null
/// for an empty message.
request start_unsized_receive(comm_state& comm, std::unique_ptr<std::byte[]>& bytes, int from,
                              int tag);

void send_receive(comm_state& comm, const buffer& out, int to, int send_tag, const buffer& in,
                  int from, int receive_tag, status& result);
request start_send_receive(comm_state& comm, const buffer& out, int to, int send_tag,
                           const buffer& in, int from, int receive_tag);
void send_receive_replace(comm_state& comm, const buffer& data, int to, int send_tag, int from,
                          int receive_tag, status& result);
request start_send_receive_replace(comm_state& comm, const buffer& data, int to, int send_tag,
                                   int from, int receive_tag);

/// A message that a matched probe took out of matching. It must be received exactly once.
struct matched_message {
  unexpected_message* message = nullptr;  ///< Null for a message from `proc_null`.
  std::uint32_t context = 0;              ///< The context id of the message's communicator.
  status envelope;
};

status probe(comm_state& comm, int from, int tag);
std::optional<status> try_probe(comm_state& comm, int from, int tag);
matched_message match(comm_state& comm, int from, int tag);
std::optional<matched_message> try_match(comm_state& comm, int from, int tag);
void receive(const matched_message& matched, const buffer& data, status& result);
request start_receive(const matched_message& matched, const buffer& data);

}  // namespace mpixx::detail
