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
#include <cstddef>
#include <cstring>
#include <memory>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::detail {
namespace {

/// An address of IPv4 fills an `ip_address` from this byte on.
constexpr std::size_t ipv4_start = 12;

struct interface {
  std::string name;
  ip_address address;
  bool outward;
};

bool share_bits(ip_address one, ip_address other, int count) noexcept {
  for (int bit = 0; bit < count; ++bit) {
    if (((one.bytes[bit / 8] ^ other.bytes[bit / 8]) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

/// Lists the addresses of IPv4 first. A link-local one of IPv6 is left out, since it means nothing
/// without the number of an interface, which differs between hosts.
std::vector<interface> interfaces() {
  constexpr ip_address link_local{{0xfe, 0x80}};
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) fail_system("list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, ::freeifaddrs};
  std::vector<interface> found;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const auto address = socket_address::from(each->ifa_addr, sizeof(sockaddr_in6));
    if (!address || share_bits(address->host, link_local, 10)) continue;
    found.push_back({each->ifa_name, address->host,
                     (each->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING});
  }
  std::ranges::stable_partition(
      found, [](const interface& each) { return each.address.family() == AF_INET; });
  return found;
}

/// `subnet` is as in 10.1.0.0/16 or fd00:1::/64.
bool lies_in(ip_address address, const std::string& subnet) {
  const std::size_t slash = subnet.find('/');
  const auto base = parse_address(subnet.substr(0, slash));
  const int bits = parse_integer(subnet.substr(slash + 1)).value_or(0);
  const int width = address.family() == AF_INET ? 32 : 128;
  return base && base->family() == address.family() && bits >= 1 && bits <= width &&
         share_bits(address, *base, 128 - width + bits);
}

/// Gives the address that mpiexec has found to work, or else those that this host's name resolves
/// to.
std::vector<ip_address> known_addresses() {
  if (const auto given = parse_address(std::string{environment_value(host_address_variable)})) {
    return {*given};
  }
  addrinfo* first = nullptr;
  if (::getaddrinfo(host_name().c_str(), nullptr, nullptr, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, ::freeaddrinfo};
  std::vector<ip_address> found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (const auto address = socket_address::from(each->ai_addr, each->ai_addrlen)) {
      found.push_back(address->host);
    }
  }
  return found;
}

}  // namespace

int ip_address::family() const noexcept {
  return share_bits(*this, any_ipv4, 8 * ipv4_start) ? AF_INET : AF_INET6;
}

std::optional<socket_address> socket_address::from(const void* bytes, std::size_t size) noexcept {
  sockaddr_in four{};
  if (bytes == nullptr || size < sizeof four) return std::nullopt;
  std::memcpy(&four, bytes, sizeof four);
  // Both families keep the port in the same place.
  socket_address found{any_ipv4, ntohs(four.sin_port)};
  if (four.sin_family == AF_INET) {
    std::memcpy(&found.host.bytes[ipv4_start], &four.sin_addr, sizeof four.sin_addr);
  } else if (four.sin_family == AF_INET6 && size >= sizeof(sockaddr_in6)) {
    std::memcpy(found.host.bytes.data(),
                static_cast<const char*>(bytes) + offsetof(sockaddr_in6, sin6_addr),
                sizeof(in6_addr));
  } else {
    return std::nullopt;
  }
  return found;
}

std::optional<socket_address> socket_address::of(int socket) noexcept {
  sockaddr_storage own{};
  socklen_t size = sizeof own;
  ::getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size);
  return from(&own, size);
}

int socket_address::pass_to(int (*call)(int, const sockaddr*, socklen_t),
                            int socket) const noexcept {
  if (host.family() == AF_INET) {
    sockaddr_in four{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {}, .sin_zero = {}};
    std::memcpy(&four.sin_addr, &host.bytes[ipv4_start], sizeof four.sin_addr);
    return call(socket, reinterpret_cast<const sockaddr*>(&four), sizeof four);
  }
  sockaddr_in6 six{};
  six.sin6_family = AF_INET6;
  six.sin6_port = htons(port);
  std::memcpy(&six.sin6_addr, host.bytes.data(), sizeof six.sin6_addr);
  return call(socket, reinterpret_cast<const sockaddr*>(&six), sizeof six);
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string to_text(ip_address address) {
  std::array<char, INET6_ADDRSTRLEN> written{};
  const int family = address.family();
  return ::inet_ntop(family, &address.bytes[family == AF_INET ? ipv4_start : 0], written.data(),
                     written.size());
}

std::optional<ip_address> parse_address(const std::string& written) {
  ip_address address = any_ipv4;
  const bool is_valid = ::inet_pton(AF_INET, written.c_str(), &address.bytes[ipv4_start]) == 1 ||
                        ::inet_pton(AF_INET6, written.c_str(), address.bytes.data()) == 1;
  return is_valid ? std::optional{address} : std::nullopt;
}

bool is_own_address(ip_address address) {
  return std::ranges::count(interfaces(), address, &interface::address) != 0;
}

std::optional<ip_address> chosen_address() {
  const std::string chosen{setting{"MPIXX_INTERFACE"}.text()};
  if (chosen == "any") return std::nullopt;
  std::vector<std::string> listed;
  for (const interface& each : interfaces()) {
    if (each.name == chosen || lies_in(each.address, chosen)) return each.address;
    listed.push_back(text("{} ({})", each.name, to_text(each.address)));
  }
  fail(errc::arg,
       "MPIXX_INTERFACE is {:?}, but {} has no such interface; it has {}\n"
       "  only those count that have an address which is not link-local",
       chosen, host_name(), join_with(listed, ", "));
}

std::vector<ip_address> outward_addresses() {
  if (const auto chosen = chosen_address()) return {*chosen};
  std::vector<ip_address> found;
  for (const interface& each : interfaces()) {
    if (each.outward) found.push_back(each.address);
  }
  if (found.size() < 2) return found;
  const std::vector<ip_address> known = known_addresses();
  std::ranges::stable_partition(
      found, [&](ip_address each) { return std::ranges::count(known, each) != 0; });
  return found;
}

std::chrono::seconds host_timeout() {
  const std::size_t seconds = setting{"MPIXX_HOST_TIMEOUT"}.number();
  if (seconds < 2 || seconds > 86400) {
    fail(errc::arg, "MPIXX_HOST_TIMEOUT is {}, but must be from 2 to 86400 seconds", seconds);
  }
  return std::chrono::seconds{seconds};
}

namespace {

int seconds_between_probes() { return std::max(static_cast<int>(host_timeout().count()) / 10, 1); }

void end_after_silence(int socket, int seconds) {
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, seconds_between_probes());
  set(IPPROTO_TCP, TCP_KEEPINTVL, seconds_between_probes());
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, seconds * 1000);
}

}  // namespace

void watch_for_silence(int socket) {
  end_after_silence(socket, static_cast<int>(host_timeout().count()));
}

// The kernel looks at the silence only when it would send a probe, and only after one has gone out.
void watch_for_loss(int socket) {
  const int step = seconds_between_probes();
  end_after_silence(socket,
                    std::max(static_cast<int>(host_timeout().count()) / step - 3, 2) * step);
}

// Each end counts from the answer to its own last probe, and the kernel's timers may be late. A
// process that is killed closes its sockets a moment before the kernel kills its ranks.
std::chrono::milliseconds time_to_fence(bool has_closed) {
  return std::chrono::milliseconds{has_closed ? 20 : 2000 * seconds_between_probes()};
}

descriptor make_stream_socket(int family) {
  descriptor made{::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (!made) fail_system("make a socket");
  const int yes = 1;
  const int no = 0;
  if (family != AF_UNIX) ::setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  if (family == AF_INET6) ::setsockopt(made.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  return made;
}

connection_attempt::connection_attempt(const socket_address& to)
    : socket{make_stream_socket(to.host.family())} {
  if (to.pass_to(::connect, socket.get()) != 0) outcome_ = errno;
}

int connection_attempt::outcome() {
  if (outcome_ == EINPROGRESS && await_socket(socket.get(), POLLOUT, {})) {
    socklen_t size = sizeof outcome_;
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &outcome_, &size);
  }
  return outcome_;
}

}  // namespace mpixx::detail
