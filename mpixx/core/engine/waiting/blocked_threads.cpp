// Reads each thread's state and system call, and looks for handlers that could wake one.
#include "mpixx/core/engine/waiting/blocked_threads.hpp"

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "mpixx/core/base/system/thread.hpp"

namespace mpixx::detail {
namespace {

using std::filesystem::path;

struct thread_status {
  bool operator==(const thread_status&) const = default;

  bool has_library_name = false;
  bool sleeps = false;
  std::string switches;  ///< These counts change if the thread runs between two sleeps.
};

thread_status status_of(const path& thread) {
  thread_status found;
  std::ifstream file{thread / "status"};
  for (std::string line; std::getline(file, line);) {
    found.has_library_name |= line.starts_with("Name:\tmpixx-");
    found.sleeps |= line.starts_with("State:\tS");
    if (line.find("ctxt_switches:") != std::string::npos) found.switches += line;
  }
  return found;
}

enum class awaited : std::uint8_t { mpi, own_process, anything };

awaited awaited_by(const path& thread, std::span<const std::byte> mpi_waits) {
  long call = 0;
  std::uintptr_t address = 0;
  std::uintptr_t operation = 0;
  std::uintptr_t expected = 0;
  std::uintptr_t time_limit = 0;
  std::ifstream file{thread / "syscall"};
  file >> call >> std::hex >> address >> operation >> expected >> time_limit;
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  const bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
  if (!file || call != SYS_futex || !waits || time_limit != 0) return awaited::anything;
  if (address - reinterpret_cast<std::uintptr_t>(mpi_waits.data()) < mpi_waits.size()) {
    return awaited::mpi;
  }
  return (operation & FUTEX_PRIVATE_FLAG) != 0 ? awaited::own_process : awaited::anything;
}

bool belongs_to_python(const void* handler) {
  Dl_info own{};
  Dl_info python{};
  return ::dladdr(handler, &own) != 0 &&
         ::dladdr(::dlsym(RTLD_DEFAULT, "PyErr_CheckSignals"), &python) != 0 &&
         own.dli_fbase == python.dli_fbase;
}

/// A handler may post a semaphore. Python's only notes the signal for the main thread, which acts
/// on it once it has left MPI. A process that does nothing raises none of the faults.
bool signal_may_wake_a_thread(bool main_thread_is_in_mpi) {
  constexpr std::array faults{SIGSEGV, SIGBUS, SIGFPE,  SIGILL, SIGABRT,
                              SIGTRAP, SIGSYS, SIGXCPU, SIGXFSZ};
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (std::ranges::count(faults, number) != 0 || ::sigaction(number, nullptr, &action) != 0 ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
      continue;
    }
    if (!main_thread_is_in_mpi || !belongs_to_python(reinterpret_cast<void*>(action.sa_handler))) {
      return true;
    }
  }
  return false;
}

}  // namespace

// One thread may wake another and then block, so reading each once proves nothing. A thread that
// has the same status in two passes has slept all the time between them.
bool other_threads_are_blocked(std::span<const std::byte> mpi_waits) {
  const std::string own = std::to_string(static_cast<pid_t>(::syscall(SYS_gettid)));
  const std::string main = std::to_string(::getpid());
  bool main_thread_is_in_mpi = own == main;
  std::vector<std::pair<path, thread_status>> blocked;
  int of_library = 0;
  std::error_code failure;
  for (std::filesystem::directory_iterator each{"/proc/self/task", failure}, end; each != end;
       each.increment(failure)) {
    const path& thread = each->path();
    if (thread.filename() == own) continue;
    thread_status status = status_of(thread);
    if (status.has_library_name) {
      ++of_library;
      continue;
    }
    const awaited what = awaited_by(thread, mpi_waits);
    if (!status.sleeps || what == awaited::anything) return false;
    main_thread_is_in_mpi |= what == awaited::mpi && thread.filename() == main;
    blocked.emplace_back(thread, std::move(status));
  }
  // The counts expose a thread that the listing has missed, or that only has a name like ours.
  if (of_library != passive_threads || count_threads() != 1 + of_library + std::ssize(blocked)) {
    return false;
  }
  const auto has_slept = [](const auto& each) { return status_of(each.first) == each.second; };
  return std::ranges::all_of(blocked, has_slept) &&
         !signal_may_wake_a_thread(main_thread_is_in_mpi);
}

}  // namespace mpixx::detail
