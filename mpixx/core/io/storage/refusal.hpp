// What the system's errors on files mean in MPI.
#pragma once

#include <string>
#include <string_view>

#include "mpixx/error.hpp"

namespace mpixx::detail {

/// Reads "cannot <action> "<name>": <reason>".
struct system_refusal : error {
  system_refusal(int error_number, std::string_view action, std::string_view name);

  int error_number;
};

/// The system's words for an `errno`, with the name of the limit that gives it.
std::string reason_for(int error_number);

}  // namespace mpixx::detail
