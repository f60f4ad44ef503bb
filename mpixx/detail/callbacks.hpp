// The interfaces through which the engine calls code that is compiled into a program.
#pragma once

#include <cstddef>
#include "mpixx/comm/status.hpp"

namespace mpixx::detail {

class operation;

/// Is told when an operation completes.
class completion_handler {
 public:
  /// Runs with the lane held, maybe on the helper thread and inside a transport's poll. So it only
  /// counts, frees (the operation too) or queues a `task`.
  virtual void completed(operation& finished) noexcept = 0;

 protected:
  ~completion_handler() = default;
};

/// Work that is queued, to run later.
class task {
 public:
  virtual void run() = 0;

  task* next = nullptr;

 protected:
  ~task() = default;
};

/// Gives a class the library's per-thread free lists as its allocator.
struct library_allocated {
  static void* operator new(std::size_t bytes);
  static void operator delete(void* memory, std::size_t bytes) noexcept;
};

/// Buffers that must outlive an operation, and be prepared before it and finished after it.
class held_buffers : public library_allocated {
 public:
  held_buffers() = default;
  held_buffers(const held_buffers&) = delete;
  held_buffers& operator=(const held_buffers&) = delete;
  virtual ~held_buffers() = default;

  /// Runs before each start of a persistent operation, with the lane held.
  virtual void reload() = 0;
  /// Runs once after each completion without an error, on a thread of the program.
  virtual void finish(const status& outcome) = 0;
};

}  // namespace mpixx::detail
