// Gives rank 0 its standard input.
#include "launch/output/terminal_relay.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <thread>
#include <tuple>
#include <utility>

#include "launch/starting/process.hpp"
#include "mpixx/core/base/system/thread.hpp"

namespace mpixx::launch {
namespace {

void copy_input_to(const detail::descriptor& reader) {
  // A blocking write is whole, since no signal has a handler.
  ::fcntl(reader.get(), F_SETFL, 0);
  std::array<char, 65536> typed{};
  for (;;) {
    const ssize_t count = ::read(STDIN_FILENO, typed.data(), typed.size());
    if (count < 0 && (errno == EIO || errno == EAGAIN)) {
      // The job is in the background, and no signal tells when it returns.
      std::this_thread::sleep_for(std::chrono::milliseconds{200});
    } else if (count <= 0 || ::write(reader.get(), typed.data(), count) < 0) {
      return;
    }
  }
}

}  // namespace

void pass_input_to(detail::descriptor reader) {
  detail::library_thread{"mpiexec-input", detail::thread_role::working,
                         [to = std::move(reader)] { copy_input_to(to); }};
}

terminal_relay::terminal_relay(bool is_socket) {
  if (is_socket || ::isatty(STDIN_FILENO) != 0) std::tie(rank_end_, our_end_) = make_pipe();
}

int terminal_relay::source() const { return rank_end_ ? rank_end_.get() : STDIN_FILENO; }

void terminal_relay::start() {
  rank_end_ = {};
  if (our_end_) pass_input_to(std::move(our_end_));
}

}  // namespace mpixx::launch
