// Passes the memory file over a Unix socket, between processes of one user.
#include "mpixx/core/shm/arena_handoff.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <thread>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/thread.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::detail {
namespace {

descriptor make_socket() {
  descriptor made{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (!made) fail_system("make a Unix socket");
  return made;
}

/// `call` is bind or connect.
bool reach(int (*call)(int, const sockaddr*, socklen_t), const descriptor& socket,
           const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  const auto* const raw = reinterpret_cast<const sockaddr*>(&address);
  return TEMP_FAILURE_RETRY(call(socket.get(), raw, sizeof address)) == 0;
}

bool is_same_user(const descriptor& connection) noexcept {
  return other_end_of(connection.get()).uid == ::geteuid();
}

/// An abstract name leaves no file behind, but is known only within one network namespace.
std::string name_for(const job& processes) {
  const std::size_t id = std::hash<std::string>{}(
      text("{} {} {}", processes.name(), processes.local_ranks().front(), ::geteuid()));
  return text("{}mpixx-{:016x}", processes.has_own_network() ? "/dev/shm/" : std::string(1, '\0'),
              id);
}

}  // namespace

arena_handoff::arena_handoff(const job& processes) : name_{name_for(processes)} {
  constexpr int most_tries = 5000;
  for (int tries = 1; !try_to_create() && !try_to_fetch(); ++tries) {
    // A path outlasts ranks that have all exited before the others came.
    if (tries == most_tries / 5 && name_.front() != '\0') ::unlink(name_.c_str());
    if (tries == most_tries) fail_system("get shared memory from a rank of this machine");
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
}

bool arena_handoff::try_to_create() {
  descriptor socket = make_socket();
  if (!reach(::bind, socket, name_)) {
    if (errno != EADDRINUSE) fail_system("name a socket for the ranks of this machine");
    return false;
  }
  if (::listen(socket.get(), SOMAXCONN) != 0) fail_system("listen on a Unix socket");
  listener_ = std::move(socket);
  file_ = std::make_shared<descriptor>(make_machine_memory());
  return true;
}

bool arena_handoff::try_to_fetch() {
  const descriptor connection = make_socket();
  if (!reach(::connect, connection, name_)) return false;
  if (!is_same_user(connection)) {
    fail(errc::other,
         "another user holds the socket on which the ranks of this machine meet\n"
         "  all ranks must run as one user");
  }
  std::array<char, 1> byte{};
  std::array<descriptor, 2> both;
  if (receive_with(connection.get(), byte, both) < 0 && errno == EMFILE) {
    fail_system("get shared memory from a rank of this machine");
  }
  if (!both[1]) return false;
  file_ = std::make_shared<descriptor>(std::move(both[0]));
  listener_ = std::move(both[1]);
  return true;
}

void arena_handoff::leave(bool is_last) && {
  if (is_last) {
    // Every process's accept now fails with EINVAL.
    ::shutdown(listener_.get(), SHUT_RDWR);
    if (name_.front() != '\0') ::unlink(name_.c_str());
    return;
  }
  const auto serve = [](const descriptor& file, const descriptor& listener) {
    for (;;) {
      const descriptor client{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)};
      if (!client && errno != EINTR && errno != ECONNABORTED) return;
      if (client && is_same_user(client)) {
        send_with(client.get(), "m", std::array{file.get(), listener.get()});
      }
    }
  };
  library_thread{
      "mpixx-startup", thread_role::passive,
      [serve, file = file_, listener = std::move(listener_)] { serve(*file, listener); }};
}

}  // namespace mpixx::detail
