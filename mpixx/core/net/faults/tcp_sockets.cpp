// Goes through this process's descriptors, and looks at the ends of those that are connections.
#include "mpixx/core/net/faults/tcp_sockets.hpp"

#include <dirent.h>
#include <sys/socket.h>

#include <memory>
#include <tuple>

#include "mpixx/core/base/strings.hpp"

namespace mpixx::detail {
namespace {

template <class Visit>
void visit_if_connected(int number, Visit& visit) {
  sockaddr_storage other{};
  socklen_t size = sizeof other;
  if (::getpeername(number, reinterpret_cast<sockaddr*>(&other), &size) != 0) return;
  const auto far_end = socket_address::from(&other, size);
  const auto near_end = socket_address::of(number);
  if (far_end && near_end) visit(number, tcp_connection{*far_end, near_end->port});
}

template <class Visit>
void for_each_connection(Visit visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing{::opendir("/proc/thread-self/fd"), ::closedir};
  if (!listing) {
    // The program holds every descriptor that it may.
    for (long each = ::sysconf(_SC_OPEN_MAX); each-- > 0;) {
      visit_if_connected(static_cast<int>(each), visit);
    }
    return;
  }
  while (const dirent* const entry = ::readdir(listing.get())) {
    if (const auto number = parse_integer(entry->d_name)) visit_if_connected(*number, visit);
  }
}

}  // namespace

near_port_table near_ports() {
  near_port_table found;
  for_each_connection([&](int /*socket*/, const tcp_connection& each) {
    found.emplace(std::pair{each.far_end.host, each.far_end.port}, each.near_port);
  });
  return found;
}

// connect(2) dissolves a connection if it is given the family AF_UNSPEC.
void reset_connection(const tcp_connection& which) noexcept {
  const auto ends_of = [](const tcp_connection& each) {
    return std::tuple{each.far_end.host, each.far_end.port, each.near_port};
  };
  // All ranks of a host may be lost at once, so one search serves every connection that is older.
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): without memory the job must end.
  static auto& sockets = *new std::map<decltype(ends_of(which)), int>;
  static constinit std::chrono::steady_clock::time_point searched_at;
  if (searched_at <= which.known_since) {
    searched_at = std::chrono::steady_clock::now();
    sockets.clear();
    for_each_connection(
        [&](int socket, const tcp_connection& each) { sockets[ends_of(each)] = socket; });
  }
  const auto reset = [&](int socket, const tcp_connection& each) {
    if (ends_of(each) != ends_of(which)) return;
    const sockaddr nowhere{.sa_family = AF_UNSPEC, .sa_data = {}};
    if (::connect(socket, &nowhere, sizeof nowhere) != 0) ::shutdown(socket, SHUT_RDWR);
  };
  if (const auto found = sockets.extract(ends_of(which))) visit_if_connected(found.mapped(), reset);
}

}  // namespace mpixx::detail
