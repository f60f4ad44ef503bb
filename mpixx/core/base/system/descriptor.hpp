// The owner of a file descriptor.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

namespace mpixx::detail {

class descriptor {
 public:
  descriptor() = default;
  /// A program that has closed a standard stream may still write to it. So a new descriptor that
  /// has such a number moves to another one.
  explicit descriptor(int number) noexcept : number_{number} {
    if (number < 0 || number > STDERR_FILENO) return;
    number_ = ::fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(number);
    if (number_ < 0) errno = EMFILE;
  }
  descriptor(descriptor&& other) noexcept : number_{other.release()} {}
  descriptor& operator=(descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  explicit operator bool() const noexcept { return number_ >= 0; }
  [[nodiscard]] int get() const noexcept { return number_; }
  int release() noexcept { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

/// Keeps the numbers 0 to 2 from libraries such as libfabric, whose descriptors we cannot move.
/// Each standard stream that is closed gets a placeholder, on which reads and writes fail as they
/// did before. While all are open, this costs one cheap system call.
inline void occupy_closed_streams() noexcept {
  std::array<pollfd, 3> streams{
      {{STDIN_FILENO, 0, 0}, {STDOUT_FILENO, 0, 0}, {STDERR_FILENO, 0, 0}}};
  const bool answered = ::poll(streams.data(), streams.size(), 0) >= 0;
  const int events = streams[0].revents | streams[1].revents | streams[2].revents;
  if (answered && (events & POLLNVAL) == 0) return;
  int number = -1;
  do {
    number = ::open("/", O_PATH | O_CLOEXEC);
  } while (number >= 0 && number <= STDERR_FILENO);
  if (number >= 0) ::close(number);
}

}  // namespace mpixx::detail
