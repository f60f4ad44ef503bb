// Starts a thread of the library's own.
#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <thread>
#include <utility>

namespace mpixx::detail {

/// How many such threads are at work. Any but the helper may end a wait, so it rules deadlock out.
inline constinit std::atomic<int> library_threads = 0;

/// The program's signals are for the program's threads.
template <class Function>
std::thread thread_without_signals(Function function) {
  struct all_blocked {
    all_blocked() noexcept {
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~all_blocked() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  };
  const all_blocked inherited;
  struct counted {
    counted() noexcept { ++library_threads; }
    counted(const counted& /*other*/) noexcept : counted{} {}
    ~counted() { --library_threads; }
  };
  return std::thread{[function = std::move(function), alive = counted{}]() mutable { function(); }};
}

}  // namespace mpixx::detail
