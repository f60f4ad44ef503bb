// A thread of the library's own.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

namespace mpixx::detail {

enum class thread_role : std::uint8_t {
  working,  ///< The thread may end a wait by itself, so while it lives there is no deadlock.
  passive,  ///< The thread only reacts to another thread or process.
};

/// These count the library's threads of each role.
inline constinit std::atomic<int> working_threads = 0;
inline constinit std::atomic<int> passive_threads = 0;

/// How many threads the process has. A main thread that has ended before the others still counts.
int count_threads() noexcept;
/// Makes the main thread call `on_end`, should it end by `pthread_exit`.
void watch_main_thread(void (*on_end)()) noexcept;
/// Whether the main thread has called `pthread_exit`.
bool has_main_thread_ended() noexcept;

/// Unlike a `std::thread`, this thread takes none of the program's signals, and its stack does not
/// follow `ulimit -s`, which may be tiny or many gigabytes. A thread that is not joined is
/// detached.
class library_thread {
 public:
  library_thread() = default;
  /// `name` is a literal of up to 15 characters.
  template <class Function>
  library_thread(const char* name, thread_role role, Function function) {
    start(std::make_unique<body_of<Function>>(name, role, std::move(function)));
  }
  library_thread(library_thread&& other) noexcept : id_{std::exchange(other.id_, {})} {}
  library_thread& operator=(library_thread other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~library_thread() {
    if (id_) ::pthread_detach(*id_);
  }

  void join() noexcept {
    if (const auto id = std::exchange(id_, {})) ::pthread_join(*id, nullptr);
  }

 private:
  struct body {
    body(const char* name, thread_role role) noexcept;
    body(const body&) = delete;
    body& operator=(const body&) = delete;
    virtual ~body();
    virtual void run() = 0;

    const char* name;
    thread_role role;
  };

  template <class Function>
  struct body_of final : body {
    body_of(const char* name, thread_role role, Function function)
        : body{name, role}, function{std::move(function)} {}
    void run() override { function(); }

    Function function;
  };

  void start(std::unique_ptr<body> work);

  std::optional<pthread_t> id_;
};

}  // namespace mpixx::detail
