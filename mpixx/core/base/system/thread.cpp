// Starts and counts the library's threads.
#include "mpixx/core/base/system/thread.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <link.h>

#include <cerrno>
#include <csignal>
#include <span>
#include <system_error>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::detail {
namespace {

/// glibc takes a thread's copy of all thread-local data out of its stack. A program with large
/// `threadprivate` arrays has many megabytes of it.
std::size_t stack_bytes() noexcept {
  std::size_t bytes = std::size_t{4} << 20;
  const auto add_module = [](dl_phdr_info* module, std::size_t /*size*/, void* sum) {
    for (const auto& segment : std::span{module->dlpi_phdr, module->dlpi_phnum}) {
      if (segment.p_type == PT_TLS) *static_cast<std::size_t*>(sum) += segment.p_memsz;
    }
    return 0;
  };
  ::dl_iterate_phdr(add_module, &bytes);
  return bytes;
}

// Both are sequentially consistent, so a watcher is called or else sees that the thread has ended.
constinit std::atomic<bool> main_thread_ended = false;
constinit std::atomic<void (*)()> on_main_thread_end = nullptr;

/// The main thread loads the library, whichever thread goes on to use it. A key's destructor runs
/// in `pthread_exit`, and not in `exit`.
[[gnu::constructor]] void mark_main_thread() noexcept {
  const auto ending = [](void* /*mark*/) {
    main_thread_ended = true;
    if (const auto action = on_main_thread_end.load()) action();
  };
  pthread_key_t key{};
  if (::syscall(SYS_gettid) != ::getpid() || ::pthread_key_create(&key, ending) != 0) return;
  ::pthread_setspecific(key, &main_thread_ended);
}

}  // namespace

// A search for deadlock is safe if it overcounts working threads, and undercounts passive ones.
library_thread::body::body(const char* name, thread_role role) noexcept : name{name}, role{role} {
  if (role == thread_role::working) ++working_threads;
}

library_thread::body::~body() {
  if (role == thread_role::working) --working_threads;
}

void library_thread::start(std::unique_ptr<body> work) {
  const auto run = [](void* argument) noexcept -> void* {
    const std::unique_ptr<body> own{static_cast<body*>(argument)};
    const int passive = own->role == thread_role::passive ? 1 : 0;
    ::pthread_setname_np(::pthread_self(), own->name);
    passive_threads += passive;
    own->run();
    passive_threads -= passive;
    return nullptr;
  };
  const std::size_t bytes = stack_bytes();
  make_room_for_mappings(2 * bytes);
  sigset_t all;
  ::sigfillset(&all);
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, bytes);
  pthread_t id{};
  // A thread inherits its maker's mask, so no signal reaches it even as it starts.
  sigset_t before;
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const int failure = ::pthread_create(&id, &attributes, run, work.get());
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  ::pthread_attr_destroy(&attributes);
  if (failure != 0) {
    fail(errc::no_mem, "cannot start a thread: {} (see ulimit -u, and the cgroup's pids.max){}",
         std::generic_category().message(failure), limit_behind(ENOMEM));
  }
  id_ = id;
  [[maybe_unused]] const body* const owned_by_thread = work.release();
}

// Listing the folder would not be atomic. Its links are two more than its entries.
int count_threads() noexcept {
  struct stat tasks{};
  return ::stat("/proc/self/task", &tasks) == 0 ? static_cast<int>(tasks.st_nlink) - 2 : 0;
}

void watch_main_thread(void (*on_end)()) noexcept { on_main_thread_end = on_end; }

bool has_main_thread_ended() noexcept { return main_thread_ended; }

}  // namespace mpixx::detail
