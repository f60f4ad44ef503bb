// Sends complaints and crashes to the launcher, or prints them.
#include "mpixx/core/boot/complaints.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/call_site.hpp"
#include "mpixx/core/base/system/signal_name.hpp"

namespace mpixx::detail {
namespace {

int launcher_socket = -1;
pid_t reporting_process = 0;

/// The heap may be broken or locked, so this handler allocates nothing.
void on_crash(int number, siginfo_t* cause, void* /*context*/) {
  const call_site site = call_site::of_this_thread();
  if (::getpid() == reporting_process && !site.mark().empty()) {
    std::array<char, 1600> said;
    const char* const end = fmt::format_to(said.data(), "{}{}{} at {}", signal_name(number),
                                           site.call.empty() ? "" : " in ", site.call, site.mark());
    std::array<char, 2 * said.size() + 32> line;
    char* next = fmt::format_to(line.data(), "cmd=complaint text=");
    for (const char* each = said.data(); each != end; ++each) {
      next = fmt::format_to(next, "{:02x}", static_cast<unsigned char>(*each));
    }
    next = fmt::format_to(next, "{}\n", end_of_hex);
    ::send(launcher_socket, line.data(), next - line.data(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
  // A fault happens again on return, with the default action. A signal that was sent does not.
  if (cause->si_code <= 0 || number == SIGBUS) ::raise(number);
}

}  // namespace

void complain(job* processes, std::string_view said) noexcept try {
  std::fflush(nullptr);
  if (processes != nullptr && said.size() < longest_pmi_line / 2 - 32 &&
      processes->tell("cmd=complaint text=" + to_hex(said))) {
    return;
  }
  const std::string who = processes != nullptr ? text("rank {}: ", processes->rank()) : "";
  std::fputs(text("mpixx: {}{}\n", who, with_source_lines(said)).c_str(), stderr);
} catch (const std::exception&) {
  std::fprintf(stderr, "mpixx: %.*s\n", static_cast<int>(said.size()), said.data());
}

bool is_verbose() { return setting{"MPIXX_VERBOSE"}.one_of({"0", "1"}) == "1"; }

void tell_choice(job& processes, std::string_view said) {
  if (processes.tell("cmd=choice text=" + to_hex(said))) return;
  std::fputs(text("mpixx: rank {}: {}\n", processes.rank(), said).c_str(), stderr);
}

void report_crashes(int socket) {
  launcher_socket = socket;
  reporting_process = ::getpid();
  // A stack that has overflowed has no room for the handler.
  static std::array<char, 64 << 10> spare_stack;
  if (stack_t present{}; ::sigaltstack(nullptr, &present) == 0 && present.ss_flags == SS_DISABLE) {
    const stack_t spare{.ss_sp = spare_stack.data(), .ss_flags = 0, .ss_size = spare_stack.size()};
    ::sigaltstack(&spare, nullptr);
  }
  struct sigaction ours{};
  ours.sa_sigaction = on_crash;
  ours.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND | SA_ONSTACK);
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction present{};
    if (::sigaction(number, nullptr, &present) == 0 && present.sa_handler == SIG_DFL) {
      ::sigaction(number, &ours, nullptr);
    }
  }
}

}  // namespace mpixx::detail
