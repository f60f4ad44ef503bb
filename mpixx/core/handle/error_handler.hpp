// What a call through the C or Fortran bindings does when it fails.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "mpixx/core/base/object.hpp"

namespace mpixx::detail {

struct error_handler : handled {
  enum class action : std::uint8_t { end_job, return_code, call_function };

  action does = action::end_job;
  // These members describe the program's function. The binding that stored it restores its type.
  void (*function)() = nullptr;
  object_kind kind = object_kind::communicator;
  /// If this is set, it is called in place of `function`. MPICH's C++ bindings need it.
  std::function<void(void* handle, int* code)> proxy;
};

// Any thread may call these functions.

/// Returns null if no handler was set, in which case errors are fatal.
[[nodiscard]] std::shared_ptr<const error_handler> handler_of(const object& owner);
void set_handler(const object& owner, std::shared_ptr<const error_handler> handler);

}  // namespace mpixx::detail
