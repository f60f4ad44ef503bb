// A stream socket between two processes that cannot yet send each other messages.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {

using deadline = std::chrono::steady_clock::time_point;

/// Makes two connected Unix sockets that close on exec. A failure reads "cannot <action>".
std::pair<descriptor, descriptor> make_socket_pair(std::string_view action);

/// Makes an empty file in memory, for the ranks of a machine to share.
descriptor make_machine_memory();

/// Gives the credentials of a Unix socket's peer. If they are unknown, they match no process and no
/// user.
ucred other_end_of(int socket) noexcept;

/// These work as send(2) and recv(2) on a Unix socket, with up to two descriptors beside the bytes.
/// Sending does not block. Receiving fails with EMFILE if the process cannot hold the descriptors.
ssize_t send_with(int socket, std::string_view bytes, std::span<const int> attached) noexcept;
ssize_t receive_with(int socket, std::span<char> bytes, std::span<descriptor> attached) noexcept;

/// These wait for the events of poll(2), and return false if the time runs out.
bool await_sockets(std::span<pollfd> wanted, deadline end);
bool await_socket(int socket, short events, deadline end = deadline::max());

/// While this is a descriptor, the calling thread's waits also watch it, and throw once it is
/// readable.
inline constinit thread_local int interrupting_socket = -1;

/// Sends `ours` while it reads exactly `bytes` bytes, so that neither end can block the other.
/// Gives nothing if the connection ends or the time runs out. The socket's mode does not matter.
std::optional<std::string> exchange_bytes(int socket, std::string_view ours, std::size_t bytes,
                                          deadline end = deadline::max());

struct connection_ended : error {
  connection_ended() : error{errc::port, "the connection to the other group's leader has ended"} {}
};

/// Sends `ours`, and gives what the other end passed to its own call of this function. A failure is
/// an `errc::port`, which may be a `connection_ended`.
std::string exchange_messages(int socket, std::string_view ours, deadline end = deadline::max());

}  // namespace mpixx::detail
