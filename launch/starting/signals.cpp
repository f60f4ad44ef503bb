// Turns the signals that mpiexec acts on into events that can be read.
#include "launch/starting/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/base/system/signal_name.hpp"

namespace mpixx::launch {
namespace {

detail::descriptor capture_signals() {
  sigset_t signals{};
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT}) {
    // Ranks would inherit an ignored signal, and an ignored SIGCHLD discards their exit statuses.
    std::signal(number, SIG_DFL);
    ::sigaddset(&signals, number);
  }
  struct sigaction hang_up{};
  ::sigaction(SIGHUP, nullptr, &hang_up);
  const bool under_nohup = hang_up.sa_handler == SIG_IGN;
  if (!under_nohup) ::sigaddset(&signals, SIGHUP);
  detail::descriptor captured{::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
  if (!captured) detail::fail_system("capture signals");

  // With SIGPIPE blocked, a write to a closed pipe fails, and does not kill mpiexec.
  ::sigaddset(&signals, SIGPIPE);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  // Ranks are never in the terminal's foreground. Touching it must not stop them unnoticed.
  std::signal(SIGTTIN, SIG_IGN);
  std::signal(SIGTTOU, SIG_IGN);
  return captured;
}

}  // namespace

signal_watch::signal_watch(asio::io_context& events, std::function<void(int)> on_signal)
    : captured_{events, capture_signals().release()}, on_signal_{std::move(on_signal)} {
  watch();
}

void signal_watch::watch() {
  captured_.async_wait(asio::posix::descriptor_base::wait_read, [this](auto) {
    signalfd_siginfo arrived{};
    while (::read(captured_.native_handle(), &arrived, sizeof arrived) > 0) {
      on_signal_(static_cast<int>(arrived.ssi_signo));
    }
    watch();
  });
}

std::string describe_signal(int number) {
  const std::string_view name = detail::signal_name(number);
  if (name.empty()) return detail::text("signal {}", number);
  return detail::text("{} (signal {}, {})", name, number, ::strsignal(number));
}

}  // namespace mpixx::launch
