// Errors of an argument that is wrong whatever object the call is on.
#pragma once

#include "mpixx/base/error.hpp"
#include "mpixx/base/object.hpp"

namespace mpixx::capi {

struct stray_error : error {
  using error::error;
};

/// Whether the exception that is being handled is for this object's handler. A stray error is so
/// only if the program chose that handler; otherwise it counts as an error of no object.
bool is_error_of(const detail::object& owner) noexcept;

}  // namespace mpixx::capi
