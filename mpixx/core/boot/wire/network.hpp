// This machine's IPv4 addresses, and TCP connections that notice a silent network.
#pragma once

#include <netinet/in.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::detail {

/// In this variable mpiexec tells a rank by which address its host has reached the job's other
/// hosts.
inline constexpr const char* host_address_variable = "MPIXX_HOST_ADDRESS";

std::string host_name();
std::string to_text(in_addr address);
std::optional<in_addr> parse_address(const std::string& dotted);
bool is_own_address(in_addr address);

/// Gives the address of the interface that MPIXX_INTERFACE chooses, if that is set.
std::optional<in_addr> chosen_address();
/// Lists the chosen address, or else all but loopback's, with the likeliest to reach other hosts
/// first. Where there are several, this may resolve the host's name.
std::vector<in_addr> outward_addresses();

/// Reads MPIXX_HOST_TIMEOUT, and checks its range.
std::chrono::seconds host_timeout();
/// Makes the kernel end a TCP connection whose other machine is silent for `host_timeout`. That
/// works while either process is stopped.
void watch_for_silence(int socket);

/// Makes a stream socket that does not block, and on TCP does not hold small writes back.
descriptor make_stream_socket(int family);

/// A TCP connection that is being made.
class connection_attempt {
 public:
  explicit connection_attempt(const sockaddr_in& to);

  /// Gives 0 once the connection is established, EINPROGRESS until then, or the `errno` of its
  /// failure.
  int outcome();

  descriptor socket;

 private:
  int outcome_ = 0;
};

}  // namespace mpixx::detail
