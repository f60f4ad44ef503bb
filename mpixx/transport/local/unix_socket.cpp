// Doorbells and descriptor passing, as unix(7) describes them.
#include "mpixx/transport/local/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>

#include "mpixx/base/fail.hpp"
#include "mpixx/boot/channel.hpp"

namespace mpixx::detail {
namespace {

struct socket_address {
  socket_address() = default;
  explicit socket_address(const socket_name& name) { std::ranges::copy(name, raw.sun_path + 1); }

  sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&raw); }

  static constexpr socklen_t size = offsetof(sockaddr_un, sun_path) + 1 + sizeof(socket_name);
  sockaddr_un raw{.sun_family = AF_UNIX, .sun_path = {}};
};

descriptor make_socket(int type) {
  descriptor made{::socket(AF_UNIX, type | SOCK_CLOEXEC, 0)};
  if (!made) fail_system("make a Unix socket");
  return made;
}

socket_name bind_to_free_name(const descriptor& socket) {
  socket_address address;
  socklen_t size = sizeof address.raw;
  if (::bind(socket.get(), address.get(), sizeof(sa_family_t)) != 0 ||
      ::getsockname(socket.get(), address.get(), &size) != 0) {
    fail_system("name a Unix socket");
  }
  socket_name name;
  std::copy_n(address.raw.sun_path + 1, name.size(), name.begin());
  return name;
}

bool is_same_user(const descriptor& connection) noexcept {
  return other_end_of(connection.get()).uid == ::geteuid();
}

/// One byte, with room for one descriptor beside it.
struct descriptor_message {
  descriptor_message() noexcept {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  char byte = 0;
  iovec part{.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

doorbell::doorbell() : socket_{make_socket(SOCK_DGRAM)}, name_{bind_to_free_name(socket_)} {}

// A full queue means that the bell is ringing already. If it is our own send buffer that is full,
// the sleeper finds its work at its next timed check.
void doorbell::ring(const socket_name& other) const noexcept {
  socket_address address{other};
  ::sendto(socket_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL, address.get(), socket_address::size);
}

void doorbell::silence() const noexcept {
  char byte = 0;
  while (::recv(socket_.get(), &byte, 1, MSG_DONTWAIT) >= 0) {
  }
}

descriptor_server::descriptor_server()
    : socket_{make_socket(SOCK_STREAM)}, name_{bind_to_free_name(socket_)} {
  if (::listen(socket_.get(), SOMAXCONN) != 0) fail_system("listen on a Unix socket");
}

void descriptor_server::serve(const descriptor& shared, int clients) const {
  descriptor_message message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof(int));
  const int number = shared.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);

  while (clients > 0) {
    const descriptor client{static_cast<int>(
        TEMP_FAILURE_RETRY(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)))};
    if (!client) fail_system("accept a rank of this machine");
    if (!is_same_user(client)) continue;
    if (TEMP_FAILURE_RETRY(::sendmsg(client.get(), &message.header, MSG_NOSIGNAL)) != 1) {
      fail_system("pass shared memory to a rank of this machine");
    }
    --clients;
  }
}

descriptor fetch_descriptor(const socket_name& server) {
  const descriptor connection = make_socket(SOCK_STREAM);
  socket_address address{server};
  if (TEMP_FAILURE_RETRY(::connect(connection.get(), address.get(), socket_address::size)) != 0) {
    fail_system("reach the first rank of this machine (do the ranks share a network namespace?)");
  }
  descriptor_message message;
  const bool answered =
      is_same_user(connection) &&
      TEMP_FAILURE_RETRY(::recvmsg(connection.get(), &message.header, MSG_CMSG_CLOEXEC)) == 1;
  const cmsghdr* rights = answered ? CMSG_FIRSTHDR(&message.header) : nullptr;
  if (rights == nullptr) {
    fail(errc::other,
         "got no shared memory from the first rank of this machine\n"
         "  all ranks must run as one user, and have a file descriptor to spare");
  }
  int number = -1;
  std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  return descriptor{number};
}

}  // namespace mpixx::detail
