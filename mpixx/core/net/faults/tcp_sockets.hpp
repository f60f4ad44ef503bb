// Finds the sockets that libfabric's tcp provider has made.
//
// That provider cannot be told to drop a connection: fi_cancel passes over a receive that a message
// has matched, and fi_av_remove closes nothing. Yet the rest of a message may come long after its
// sender was given up, so the connection must be ended from outside.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <utility>

#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::detail {

/// A connection is told from all others by its far end and by the port of its near end.
struct tcp_connection {
  socket_address far_end;
  std::uint16_t near_port = 0;
  std::chrono::steady_clock::time_point known_since = std::chrono::steady_clock::now();
};

using near_port_table = std::multimap<std::pair<ip_address, std::uint16_t>, std::uint16_t>;

/// Gives the near port of each of this process's connections, by the host and port of its far end.
near_port_table near_ports();

/// Resets a connection and discards what it holds. Its socket stays open, and reports an error.
/// The lane is held.
void reset_connection(const tcp_connection& which) noexcept;

}  // namespace mpixx::detail
