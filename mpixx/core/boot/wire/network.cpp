// Lists and ranks this machine's addresses, and sets up TCP sockets.
#include "mpixx/core/boot/wire/network.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::detail {
namespace {

struct interface {
  std::string name;
  in_addr address;
  bool outward;
};

in_addr address_in(const sockaddr* raw) {
  return reinterpret_cast<const sockaddr_in*>(raw)->sin_addr;
}

std::vector<interface> interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) fail_system("list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, ::freeifaddrs};
  std::vector<interface> found;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET) continue;
    found.push_back({each->ifa_name, address_in(each->ifa_addr),
                     (each->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING});
  }
  return found;
}

/// `subnet` is as in 10.1.0.0/16.
bool lies_in(in_addr address, const std::string& subnet) {
  const std::size_t slash = subnet.find('/');
  const auto base = parse_address(subnet.substr(0, slash));
  const int bits = parse_integer(subnet.substr(slash + 1)).value_or(0);
  return base && bits >= 1 && bits <= 32 &&
         ntohl(address.s_addr ^ base->s_addr) >> (32 - bits) == 0;
}

/// Gives the address that mpiexec has found to work, or else the one that this host's name resolves
/// to.
std::optional<in_addr> known_address() {
  if (const char* given = std::getenv(host_address_variable)) return parse_address(given);
  addrinfo wanted{};
  wanted.ai_family = AF_INET;
  addrinfo* found = nullptr;
  if (::getaddrinfo(host_name().c_str(), nullptr, &wanted, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, ::freeaddrinfo};
  return address_in(found->ai_addr);
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string to_text(in_addr address) {
  std::array<char, INET_ADDRSTRLEN> dotted{};
  return ::inet_ntop(AF_INET, &address, dotted.data(), dotted.size());
}

std::optional<in_addr> parse_address(const std::string& dotted) {
  in_addr address{};
  if (::inet_pton(AF_INET, dotted.c_str(), &address) != 1) return std::nullopt;
  return address;
}

bool is_own_address(in_addr address) {
  return std::ranges::any_of(
      interfaces(), [&](const interface& each) { return each.address.s_addr == address.s_addr; });
}

std::optional<in_addr> chosen_address() {
  const std::string chosen{setting{"MPIXX_INTERFACE"}.text()};
  if (chosen == "any") return std::nullopt;
  std::vector<std::string> listed;
  for (const interface& each : interfaces()) {
    if (each.name == chosen || lies_in(each.address, chosen)) return each.address;
    listed.push_back(text("{} ({})", each.name, to_text(each.address)));
  }
  fail(errc::arg,
       "MPIXX_INTERFACE is {:?}, but {} has no such interface; it has {}\n"
       "  only those with an IPv4 address count",
       chosen, host_name(), join_with(listed, ", "));
}

std::vector<in_addr> outward_addresses() {
  if (const auto chosen = chosen_address()) return {*chosen};
  std::vector<in_addr> found;
  for (const interface& each : interfaces()) {
    if (each.outward) found.push_back(each.address);
  }
  if (const auto known = found.size() > 1 ? known_address() : std::nullopt) {
    std::ranges::stable_partition(found,
                                  [&](in_addr each) { return each.s_addr == known->s_addr; });
  }
  return found;
}

std::chrono::seconds host_timeout() {
  const std::size_t seconds = setting{"MPIXX_HOST_TIMEOUT"}.number();
  if (seconds < 2 || seconds > 86400) {
    fail(errc::arg, "MPIXX_HOST_TIMEOUT is {}, but must be from 2 to 86400 seconds", seconds);
  }
  return std::chrono::seconds{seconds};
}

void watch_for_silence(int socket) {
  const auto seconds = static_cast<int>(host_timeout().count());
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, std::max(seconds / 10, 1));
  set(IPPROTO_TCP, TCP_KEEPINTVL, std::max(seconds / 10, 1));
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, seconds * 1000);
}

descriptor make_stream_socket(int family) {
  descriptor made{::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (!made) fail_system("make a socket");
  const int yes = 1;
  if (family == AF_INET) ::setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  return made;
}

connection_attempt::connection_attempt(const sockaddr_in& to)
    : socket{make_stream_socket(AF_INET)} {
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to) != 0) {
    outcome_ = errno;
  }
}

int connection_attempt::outcome() {
  if (outcome_ == EINPROGRESS && await_socket(socket.get(), POLLOUT, {})) {
    socklen_t size = sizeof outcome_;
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &outcome_, &size);
  }
  return outcome_;
}

}  // namespace mpixx::detail
