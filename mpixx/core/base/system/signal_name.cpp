// Names the signals that Linux has on x86-64 and aarch64.
#include "mpixx/core/base/system/signal_name.hpp"

#include <array>
#include <csignal>

namespace mpixx::detail {

std::string_view signal_name(int number) noexcept {
  static constexpr auto names = std::to_array<std::string_view>(
      {"",          "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",   "SIGTRAP", "SIGABRT", "SIGBUS",
       "SIGFPE",    "SIGKILL", "SIGUSR1",   "SIGSEGV", "SIGUSR2",  "SIGPIPE", "SIGALRM", "SIGTERM",
       "SIGSTKFLT", "SIGCHLD", "SIGCONT",   "SIGSTOP", "SIGTSTP",  "SIGTTIN", "SIGTTOU", "SIGURG",
       "SIGXCPU",   "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGPOLL", "SIGPWR",  "SIGSYS"});
  static_assert(
      names[SIGBUS] == "SIGBUS" && names[SIGUSR1] == "SIGUSR1" && names[SIGSYS] == "SIGSYS",
      "this processor numbers its signals differently");
  return number > 0 && number < std::ssize(names) ? names[number] : "";
}

}  // namespace mpixx::detail
