// The one place where fmt's formatter is compiled.
#define FMT_HEADER_ONLY
#include "mpixx/base/fail.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>

namespace mpixx::detail {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void fail_system(std::string_view action) {
  const int code = errno;
  fail(code == ENOMEM || code == ENOSPC ? errc::no_mem : errc::other, "cannot {}: {}", action,
       std::generic_category().message(code));
}

}  // namespace mpixx::detail
