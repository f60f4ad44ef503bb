// Marks where a call of the program's begins and ends, for a profile and for ThreadSanitizer.
#pragma once

#include <cstddef>

namespace mpixx::detail {

/// Calls may nest, and come from any thread.
class call_observer {
 public:
  virtual void begin(const char* name) noexcept = 0;
  virtual void end(std::size_t bytes) noexcept = 0;

  /// Null as a rule. It is set once, when the process joins its job.
  static constinit call_observer* current;

 protected:
  ~call_observer() = default;
};

/// Lasts as long as a call. `name` is a literal with no space or comma.
class observed_call {
 public:
  explicit observed_call(const char* name, std::size_t bytes = 0) noexcept : bytes{bytes} {
    if (observer_ != nullptr) [[unlikely]] {
      observer_->begin(name);
    }
  }
  observed_call(const observed_call&) = delete;
  observed_call& operator=(const observed_call&) = delete;
  ~observed_call() {
    if (observer_ != nullptr) [[unlikely]] {
      observer_->end(bytes);
    }
  }

  std::size_t bytes;

 private:
  call_observer* observer_ = call_observer::current;
};

}  // namespace mpixx::detail
