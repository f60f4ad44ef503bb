// Opens ports and connects to them. A name is mpixx:ID:TOKEN, then :NUMBER:ADDRESS... for TCP.
//
// The client sends the token, the owner answers yes or no, and the client confirms: so a client
// that gave up while it stood in line is not taken for one that is there.
#include "mpixx/boot/port.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <memory>
#include <ranges>

#include "mpixx/base/fail.hpp"
#include "mpixx/base/settings.hpp"
#include "mpixx/boot/channel.hpp"
#include "mpixx/boot/protocol.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr std::size_t id_bytes = 8;
constexpr std::size_t token_bytes = 16;
constexpr std::size_t most_addresses = 8;
/// A stranger holds the line up for this long at most. A client that is slower tries again.
constexpr auto time_for_token = 1s;
constexpr auto time_to_reach_address = 5s;

sockaddr_un unix_address(std::string_view id) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  text("mpixx-port-{}", id).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

sockaddr_in tcp_address(in_addr host, int number) {
  return {.sin_family = AF_INET, .sin_port = htons(number), .sin_addr = host, .sin_zero = {}};
}

descriptor make_socket(int family) {
  descriptor made{::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (!made) fail_system("make a socket");
  const int yes = 1;
  if (family == AF_INET) ::setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  return made;
}

template <class Address>
descriptor listen_at(int family, Address& address) {
  descriptor made = make_socket(family);
  auto* const raw = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (::bind(made.get(), raw, size) != 0 || ::listen(made.get(), SOMAXCONN) != 0 ||
      ::getsockname(made.get(), raw, &size) != 0) {
    fail_system("open a port");
  }
  return made;
}

/// Empty if nothing listens there.
template <class Address>
descriptor reach(int family, const Address& address) {
  descriptor made = make_socket(family);
  if (::connect(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return made;
  }
  int failure = errno;
  socklen_t size = sizeof failure;
  if (failure == EINPROGRESS &&
      await_socket(made.get(), POLLOUT, clock::now() + time_to_reach_address)) {
    ::getsockopt(made.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
  }
  return failure == 0 ? std::move(made) : descriptor{};
}

/// Those of the chosen interface, or of all but loopback.
std::vector<in_addr> own_addresses(std::string_view interface) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) fail_system("list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, ::freeifaddrs};
  std::vector<in_addr> found;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const bool wanted = interface == "any" ? (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP
                                           : interface == each->ifa_name;
    if (wanted && each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET) {
      found.push_back(reinterpret_cast<const sockaddr_in*>(each->ifa_addr)->sin_addr);
    }
  }
  if (found.empty() && interface != "any") {
    fail(errc::arg, "MPIXX_INTERFACE is {:?}, but no interface of that name has an IPv4 address",
         interface);
  }
  found.resize(std::min(found.size(), interface == "any" ? most_addresses : 1));
  return found;
}

struct port_name {
  explicit port_name(std::string_view name) {
    std::vector<std::string> parts;
    for (const auto part : std::views::split(name, ':'))
      parts.emplace_back(part.begin(), part.end());
    bool valid = parts.size() >= 3 && parts[0] == "mpixx" && parts[1].size() == 2 * id_bytes &&
                 parts[2].size() == 2 * token_bytes;
    for (std::size_t each = 4; valid && each < parts.size(); ++each) {
      in_addr host{};
      valid = ::inet_pton(AF_INET, parts[each].c_str(), &host) == 1;
      remote.push_back(tcp_address(host, parse_integer(parts[3]).value_or(0)));
    }
    if (!valid) fail(errc::port, "{:.300?} is no name that MPI_Open_port has made", name);
    local = unix_address(parts[1]);
    token = parts[2];
  }

  sockaddr_un local;
  std::string token;
  std::vector<sockaddr_in> remote;
};

}  // namespace

listening_port::listening_port(bool for_other_machines) : token_{random_digits(token_bytes)} {
  const std::string id = random_digits(id_bytes);
  name_ = text("mpixx:{}:{}", id, token_);
  sockaddr_un local = unix_address(id);
  sockets_.push_back(listen_at(AF_UNIX, local));
  if (!for_other_machines) return;
  const std::vector<in_addr> hosts = own_addresses(setting{"MPIXX_INTERFACE"}.text());
  if (hosts.empty()) return;
  sockaddr_in remote = tcp_address(hosts.size() == 1 ? hosts[0] : in_addr{INADDR_ANY}, 0);
  sockets_.push_back(listen_at(AF_INET, remote));
  name_ += text(":{}", ntohs(remote.sin_port));
  for (const in_addr host : hosts) name_ += text(":{}", ::inet_ntoa(host));
}

descriptor listening_port::accept() const {
  std::vector<pollfd> wanted;
  for (const descriptor& each : sockets_) wanted.push_back({each.get(), POLLIN, 0});
  while (!closed_) {
    ::poll(wanted.data(), wanted.size(), -1);
    for (const descriptor& each : sockets_) {
      descriptor client{::accept4(each.get(), nullptr, nullptr, SOCK_CLOEXEC)};
      if (!client && (errno == EMFILE || errno == ENFILE)) fail_system("accept a connection");
      if (!client) continue;
      const deadline soon = clock::now() + time_for_token;
      const auto token = swap_bytes(client.get(), "", token_.size(), soon);
      if (token == token_ && swap_bytes(client.get(), "y", 1)) return client;
      if (token && token != token_) swap_bytes(client.get(), "n", 0, soon);
    }
  }
  fail(errc::port, "the port was closed");
}

void listening_port::close() noexcept {
  closed_ = true;
  for (const descriptor& each : sockets_) ::shutdown(each.get(), SHUT_RDWR);
}

descriptor connect_to_port(std::string_view name, std::chrono::seconds patience) {
  const port_name port{name};
  for (const deadline end = clock::now() + patience;;) {
    descriptor server = reach(AF_UNIX, port.local);
    for (const sockaddr_in& each : port.remote) {
      if (!server) server = reach(AF_INET, each);
    }
    if (!server) fail(errc::port, "the port is closed, or its machine cannot be reached");
    const auto answer = swap_bytes(server.get(), port.token, 1, end);
    if (answer == "y" && swap_bytes(server.get(), "y", 0)) return server;
    if (answer) fail(errc::port, "the port's owner does not know this name: is it whole?");
    if (clock::now() >= end) {
      fail(errc::port,
           "the port's owner has not accepted within {} s\n"
           "  to wait longer, set MPIXX_CONNECT_SECONDS or the hint \"timeout\"",
           patience.count());
    }
  }
}

}  // namespace mpixx::detail
