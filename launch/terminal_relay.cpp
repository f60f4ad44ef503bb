// Gives rank 0 its standard input.
#include "launch/terminal_relay.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <thread>
#include <tuple>
#include <utility>

#include "launch/process.hpp"

namespace mpixx::launch {
namespace {

void copy_terminal_to(const detail::descriptor& pipe) {
  // A write of up to this size is never partial.
  std::array<char, PIPE_BUF> typed{};
  for (;;) {
    const ssize_t count = ::read(STDIN_FILENO, typed.data(), typed.size());
    if (count < 0 && (errno == EIO || errno == EAGAIN)) {
      // The job is in the background, and no signal tells when it returns.
      std::this_thread::sleep_for(std::chrono::milliseconds{200});
    } else if (count <= 0 || ::write(pipe.get(), typed.data(), count) < 0) {
      return;
    }
  }
}

}  // namespace

terminal_relay::terminal_relay() {
  if (::isatty(STDIN_FILENO) != 0) std::tie(rank_end_, our_end_) = make_pipe();
}

int terminal_relay::source() const { return rank_end_ ? rank_end_.get() : STDIN_FILENO; }

void terminal_relay::start() {
  rank_end_ = {};
  if (our_end_) std::thread{copy_terminal_to, std::move(our_end_)}.detach();
}

}  // namespace mpixx::launch
