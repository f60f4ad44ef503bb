// This machine's IP addresses, and TCP connections that notice a silent network.
#pragma once

#include <netinet/in.h>

#include <array>
#include <chrono>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::detail {

/// In this variable mpiexec tells a rank by which address its host has reached the job's other
/// hosts.
inline constexpr const char* host_address_variable = "MPIXX_HOST_ADDRESS";

/// An address of IPv6, or one of IPv4 in its mapped form, ::ffff:a.b.c.d.
struct ip_address {
  [[nodiscard]] int family() const noexcept;
  auto operator<=>(const ip_address&) const = default;

  std::array<std::uint8_t, 16> bytes{};
};

inline constexpr ip_address any_ipv4{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}};

struct socket_address {
  /// Reads a `sockaddr_in` or a `sockaddr_in6`, and gives nothing for any other bytes.
  static std::optional<socket_address> from(const void* bytes, std::size_t size) noexcept;
  /// Gives the address of a socket's own end, if it is an IP socket.
  static std::optional<socket_address> of(int socket) noexcept;
  /// Calls bind(2) or connect(2) with this address.
  int pass_to(int (*call)(int, const sockaddr*, socklen_t), int socket) const noexcept;

  ip_address host;
  std::uint16_t port = 0;
};

std::string host_name();
std::string to_text(ip_address address);
std::optional<ip_address> parse_address(const std::string& written);
bool is_own_address(ip_address address);

/// Gives the address of the interface that MPIXX_INTERFACE chooses, if that is set.
std::optional<ip_address> chosen_address();
/// Lists the chosen address, or else all but loopback's and link-local ones, with the likeliest to
/// reach other hosts first. Where there are several, this may resolve the host's name.
std::vector<ip_address> outward_addresses();

/// Reads MPIXX_HOST_TIMEOUT, and checks its range.
std::chrono::seconds host_timeout();
/// Makes the kernel end a TCP connection whose other machine is silent for `host_timeout`. That
/// works while either process is stopped.
void watch_for_silence(int socket);
/// Makes the kernel end such a connection so much earlier that `time_to_fence` can still pass
/// within `host_timeout`. The bound holds only while this end sends nothing.
void watch_for_loss(int socket);
/// Says how long after one end of such a connection has seen it close, or else time out, the other
/// end has seen that too and has killed its ranks.
std::chrono::milliseconds time_to_fence(bool has_closed);

/// Makes a stream socket that does not block, and on TCP does not hold small writes back. One of
/// IPv6 can also accept IPv4.
descriptor make_stream_socket(int family);

/// A TCP connection that is being made.
class connection_attempt {
 public:
  explicit connection_attempt(const socket_address& to);

  /// Gives 0 once the connection is established, EINPROGRESS until then, or the `errno` of its
  /// failure.
  int outcome();

  descriptor socket;

 private:
  int outcome_ = 0;
};

}  // namespace mpixx::detail
