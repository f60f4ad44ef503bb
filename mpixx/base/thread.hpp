// Starts a thread of the library's own.
#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace mpixx::detail {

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
  return std::thread{std::move(function)};
}

}  // namespace mpixx::detail
