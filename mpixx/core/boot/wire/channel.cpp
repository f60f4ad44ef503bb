// Moves bytes both ways over a stream socket.
#include "mpixx/core/boot/wire/channel.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/version.hpp"

namespace mpixx::detail {
namespace {

/// A message for sendmsg or recvmsg, with room for the SCM_RIGHTS of unix(7).
struct message_with_rights {
  message_with_rights(const char* bytes, std::size_t size, std::size_t descriptors) noexcept
      : part{.iov_base = const_cast<char*>(bytes), .iov_len = size} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = descriptors != 0 ? CMSG_SPACE(descriptors * sizeof(int)) : 0;
  }

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
  msghdr header{};
};

bool poll_until(std::span<pollfd> wanted, deadline end) {
  using namespace std::chrono;
  for (;;) {
    const auto left = ceil<milliseconds>(end - steady_clock::now()).count();
    if (::poll(wanted.data(), wanted.size(), std::clamp<long>(left, 0, INT_MAX)) > 0) return true;
    if (left <= 0) return false;
  }
}

}  // namespace

ssize_t send_with(int socket, std::string_view bytes, std::span<const int> attached) noexcept {
  message_with_rights message{bytes.data(), bytes.size(), attached.size()};
  if (cmsghdr* const rights = CMSG_FIRSTHDR(&message.header)) {
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(attached.size_bytes());
    std::memcpy(CMSG_DATA(rights), attached.data(), attached.size_bytes());
  }
  return ::sendmsg(socket, &message.header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t receive_with(int socket, std::span<char> bytes, std::span<descriptor> attached) noexcept {
  message_with_rights message{bytes.data(), bytes.size(), attached.size()};
  const ssize_t count = TEMP_FAILURE_RETRY(::recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC));
  if (count <= 0 || attached.empty()) return count;
  bool complete = (message.header.msg_flags & MSG_CTRUNC) == 0;
  const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  const std::size_t came = rights != nullptr ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
  for (std::size_t each = 0; each < std::min(came, attached.size()); ++each) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights) + each * sizeof number, sizeof number);
    attached[each] = descriptor{number};
    complete = complete && attached[each];
  }
  if (!complete) errno = EMFILE;
  return complete ? count : -1;
}

std::pair<descriptor, descriptor> make_socket_pair(std::string_view action) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_system(action);
  return {descriptor{ends[0]}, descriptor{ends[1]}};
}

descriptor make_machine_memory() {
  descriptor made{::memfd_create("mpixx", MFD_CLOEXEC)};
  if (!made) fail_system("make shared memory");
  return made;
}

ucred other_end_of(int socket) noexcept {
  ucred other{.pid = 0, .uid = static_cast<uid_t>(-1), .gid = 0};
  socklen_t size = sizeof other;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &other, &size);
  return other;
}

bool await_sockets(std::span<pollfd> wanted, deadline end) {
  if (interrupting_socket < 0) return poll_until(wanted, end);
  std::vector<pollfd> all{wanted.begin(), wanted.end()};
  all.push_back({.fd = interrupting_socket, .events = POLLIN, .revents = 0});
  const bool is_ready = poll_until(all, end);
  if (all.back().revents != 0) fail(errc::port, "the wait has been interrupted");
  std::copy_n(all.begin(), wanted.size(), wanted.begin());
  return is_ready;
}

bool await_socket(int socket, short events, deadline end) {
  pollfd wanted{.fd = socket, .events = events, .revents = 0};
  return await_sockets({&wanted, 1}, end);
}

std::optional<std::string> exchange_bytes(int socket, std::string_view ours, std::size_t bytes,
                                          deadline end) {
  const auto broke = [](ssize_t count) {
    return count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
  };
  std::string theirs(bytes, '\0');
  for (std::size_t read = 0; !ours.empty() || read < bytes;) {
    if (!await_socket(socket, (ours.empty() ? 0 : POLLOUT) | (read < bytes ? POLLIN : 0), end)) {
      return std::nullopt;
    }
    if (!ours.empty()) {
      const ssize_t count = ::send(socket, ours.data(), ours.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (broke(count)) return std::nullopt;
      ours.remove_prefix(std::max<ssize_t>(count, 0));
    }
    if (read < bytes) {
      const ssize_t count = ::recv(socket, theirs.data() + read, bytes - read, MSG_DONTWAIT);
      if (broke(count)) return std::nullopt;
      read += std::max<ssize_t>(count, 0);
    }
  }
  return theirs;
}

std::string exchange_messages(int socket, std::string_view ours, deadline end) {
  const auto exchange = [&](std::string_view sent, std::size_t bytes) {
    if (auto received = exchange_bytes(socket, sent, bytes, end)) return std::move(*received);
    throw connection_ended{};
  };
  // Packets and shared memory may differ between releases.
  const std::string release = text("mpixx {:<16}", library_version);
  const std::string header = text("{}{:010}", release, ours.size());
  const std::string theirs = exchange(header, header.size());
  const int size = parse_integer(std::string_view{theirs}.substr(release.size())).value_or(-1);
  if (!theirs.starts_with(release) || size < 0) {
    fail(errc::port, "the other end does not run mpixx {}: it sent {:?}", library_version, theirs);
  }
  return exchange(ours, size);
}

}  // namespace mpixx::detail
