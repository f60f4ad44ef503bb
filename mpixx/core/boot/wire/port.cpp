// Opens ports and connects to them. A name is mpixx:ID:TOKEN, then :NUMBER:ADDRESS... for TCP.
// An address of IPv6 has dashes there for its colons.
//
// The client sends the token's first part, the owner answers with the rest, and the client
// confirms. So each end authenticates the other, and the owner does not accept a client that gave
// up while it was in the backlog.
#include "mpixx/core/boot/wire/port.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr std::size_t id_bytes = 8;
constexpr std::size_t token_bytes = 24;
constexpr int password_digits = 32;
constexpr std::size_t most_addresses = 8;
constexpr std::size_t longest_name = 255;
/// Past this many silent callers the oldest is dropped. If that was a client, it tries again.
constexpr std::size_t most_callers = 64;
constexpr auto time_for_handshake = 10s;
/// Addresses are tried in their order, each with this much of a start over the next.
constexpr auto head_start = 200ms;

sockaddr_un unix_address(std::string_view id) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  text("mpixx-port-{}", id).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

std::string with_replaced(std::string word, char from, char to) {
  std::ranges::replace(word, from, to);
  return word;
}

/// `bound` is what bind(2) has returned for the socket.
void start_listening(const descriptor& socket, int bound) {
  if (bound != 0 || ::listen(socket.get(), SOMAXCONN) != 0) fail_system("open a port");
}

/// Both forms of `reach` give no socket if nobody listens at the address.
descriptor reach(const sockaddr_un& address) {
  descriptor made = make_stream_socket(AF_UNIX);
  const auto* const raw = reinterpret_cast<const sockaddr*>(&address);
  return ::connect(made.get(), raw, sizeof address) == 0 ? std::move(made) : descriptor{};
}

descriptor reach(std::span<const socket_address> addresses) {
  std::vector<connection_attempt> attempts;
  for (const deadline end = clock::now() + time_for_handshake; clock::now() < end;) {
    if (attempts.size() < addresses.size()) attempts.emplace_back(addresses[attempts.size()]);
    std::vector<pollfd> pending;
    for (connection_attempt& each : attempts) {
      const int outcome = each.outcome();
      if (outcome == 0) return std::move(each.socket);
      if (outcome == EINPROGRESS) pending.push_back({each.socket.get(), POLLOUT, 0});
    }
    if (pending.empty() && attempts.size() == addresses.size()) break;
    if (pending.empty()) continue;
    ::poll(pending.data(), pending.size(), head_start.count());
    for (connection_attempt& each : attempts) {
      if (each.outcome() == 0) return std::move(each.socket);
    }
  }
  return {};
}

struct port_name {
  explicit port_name(std::string_view name) {
    const std::vector<std::string_view> parts = parts_of(name, ':');
    bool valid = parts.size() >= 3 && parts[0] == "mpixx" && parts[1].size() == 2 * id_bytes &&
                 parts[2].size() == 2 * token_bytes;
    for (std::size_t each = 4; valid && each < parts.size(); ++each) {
      const auto host = parse_address(with_replaced(std::string{parts[each]}, '-', ':'));
      valid = host.has_value();
      // A bridge for containers has the same address on every machine, and there leads elsewhere.
      if (!valid || (parts.size() > 5 && is_own_address(*host))) continue;
      remote.push_back({*host, parse_integer<std::uint16_t>(parts[3]).value_or(0)});
      is_elsewhere = is_elsewhere || !is_own_address(*host);
    }
    if (!valid) fail(errc::port, "{:.300?} is no name that MPI_Open_port has made", name);
    local = unix_address(parts[1]);
    token = parts[2];
  }

  sockaddr_un local;
  std::string token;
  std::vector<socket_address> remote;
  bool is_elsewhere = false;  ///< The port has an address that is not this machine's.
};

descriptor reach(const port_name& port) {
  // On any machine but the port's, anybody can take its socket's name, and would get the token.
  descriptor server = reach(port.local);
  if (server && (!port.is_elsewhere || other_end_of(server.get()).uid == ::geteuid()))
    return server;
  // The families do not race. Ranks use the address by which their host has reached mpiexec, and a
  // lost packet must not leave one host on another family than the rest.
  std::vector<socket_address> addresses = port.remote;
  const auto others = std::ranges::stable_partition(addresses, [&](const socket_address& each) {
    return each.host.family() == port.remote.front().host.family();
  });
  if ((server = reach({addresses.begin(), others.begin()})) || (server = reach(others))) {
    return server;
  }
  std::string tried;
  for (const socket_address& each : addresses) {
    tried += text("{}{}", tried.empty() ? " at " : " or ", to_text(each.host));
  }
  fail(errc::port, "the port is closed, or its machine cannot be reached{}", tried);
}

}  // namespace

listening_port::listening_port(bool for_other_machines) : token_{random_hex(token_bytes)} {
  const std::string id = random_hex(id_bytes);
  name_ = text("mpixx:{}:{}", id, token_);
  const sockaddr_un local = unix_address(id);
  const descriptor& near = sockets_.emplace_back(make_stream_socket(AF_UNIX));
  start_listening(near,
                  ::bind(near.get(), reinterpret_cast<const sockaddr*>(&local), sizeof local));
  if (!for_other_machines) return;
  std::vector<ip_address> hosts = outward_addresses();
  hosts.resize(std::min(hosts.size(), most_addresses));
  if (hosts.empty()) return;
  const bool has_ipv6 = std::ranges::count(hosts, AF_INET6, &ip_address::family) != 0;
  const socket_address remote{hosts.size() == 1 ? hosts[0] : has_ipv6 ? ip_address{} : any_ipv4};
  const descriptor& far = sockets_.emplace_back(make_stream_socket(remote.host.family()));
  start_listening(far, remote.pass_to(::bind, far.get()));
  name_ += text(":{}", socket_address::of(far.get()).value_or(remote).port);
  for (const ip_address host : hosts) {
    const std::string word = ':' + with_replaced(to_text(host), ':', '-');
    if (name_.size() + word.size() <= longest_name) name_ += word;
  }
}

descriptor listening_port::accept(deadline end) const {
  std::deque<descriptor> callers;
  while (!closed_) {
    if (clock::now() >= end) return {};
    std::vector<pollfd> wanted;
    wanted.reserve(callers.size() + sockets_.size());
    for (const descriptor& each : callers) wanted.push_back({each.get(), POLLIN, 0});
    for (const descriptor& each : sockets_) wanted.push_back({each.get(), POLLIN, 0});
    await_sockets(wanted, end);
    for (std::size_t each = 0; each < callers.size(); ++each) {
      if (wanted[each].revents == 0) continue;
      if (descriptor caller = std::move(callers[each]); authenticate(caller.get())) return caller;
    }
    std::erase_if(callers, [](const descriptor& each) { return !each; });
    for (const descriptor& each : sockets_) {
      descriptor caller{::accept4(each.get(), nullptr, nullptr, SOCK_CLOEXEC)};
      if (!caller && (errno == EMFILE || errno == ENFILE)) fail_system("accept a connection");
      if (!caller) continue;
      if (callers.size() == most_callers) callers.pop_front();
      callers.push_back(std::move(caller));
    }
  }
  fail(errc::port, "the port was closed");
}

/// Runs the owner's side of the handshake. A client sends its password in one piece, so the owner
/// waits for no caller until it has seen that.
bool listening_port::authenticate(int caller) const {
  std::string password(password_digits, '\0');
  if (::recv(caller, password.data(), password.size(), MSG_DONTWAIT) != password_digits) {
    return false;
  }
  int difference = 0;  // The comparison takes constant time.
  for (int each = 0; each < password_digits; ++each) difference |= password[each] ^ token_[each];
  const std::string answer = difference == 0 ? token_.substr(password_digits)
                                             : std::string(token_.size() - password_digits, '-');
  return exchange_bytes(caller, answer, difference == 0 ? 1 : 0,
                        clock::now() + time_for_handshake) == "y";
}

void listening_port::close() noexcept {
  closed_ = true;
  for (const descriptor& each : sockets_) ::shutdown(each.get(), SHUT_RDWR);
}

descriptor connect_to_port(std::string_view name, std::chrono::seconds timeout) {
  const port_name port{name};
  for (const deadline end = clock::now() + timeout;;) {
    descriptor server = reach(port);
    const std::string expected = port.token.substr(password_digits);
    const auto answer =
        exchange_bytes(server.get(), port.token.substr(0, password_digits), expected.size(), end);
    if (answer == expected && exchange_bytes(server.get(), "y", 0)) return server;
    if (answer) fail(errc::port, "the port's owner does not know this name: is it whole?");
    if (clock::now() >= end) {
      fail(errc::port,
           "the port's owner has not accepted within {} s\n"
           "  to wait longer, set MPIXX_CONNECT_SECONDS or the hint \"timeout\"",
           timeout.count());
    }
  }
}

}  // namespace mpixx::detail
