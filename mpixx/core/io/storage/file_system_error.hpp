// Translates the system's errors on files into MPI errors.
#pragma once

#include <string>
#include <string_view>

#include "mpixx/error.hpp"

namespace mpixx::detail {

/// The message reads "cannot <action> "<name>": <reason>".
struct file_system_error : error {
  file_system_error(int error_number, std::string_view action, std::string_view name);

  int error_number;
};

/// The system's message for an `errno`, with the name of any limit that causes it.
std::string reason_for(int error_number);

}  // namespace mpixx::detail
