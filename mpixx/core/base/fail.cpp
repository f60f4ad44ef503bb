// The one place where fmt's formatter is compiled.
#define FMT_HEADER_ONLY
#include "mpixx/core/base/fail.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <system_error>

#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::detail {

// Files that include only fmt/base.h call this, so it must exist even where it is inlined here.
[[gnu::used]] constexpr void (*keep_formatter)(fmt::detail::buffer<char>&, fmt::string_view,
                                               fmt::format_args,
                                               fmt::locale_ref) = fmt::detail::vformat_to;

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string join_with(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

void throw_error(errc error_class, const std::string& message) {
  if (is_fault(error_class)) throw process_failure{error_class, message};
  throw error{error_class, message};
}

bool is_fault(const std::exception_ptr& failure) noexcept {
  try {
    if (failure) std::rethrow_exception(failure);
    return false;
  } catch (const process_failure&) {
    return true;
  } catch (...) {
    return false;
  }
}

void fail_system(std::string_view action) {
  const int code = errno;
  fail(code == ENOMEM || code == ENOSPC || code == EFBIG ? errc::no_mem : errc::other,
       "cannot {}: {}{}", action, std::generic_category().message(code), limit_behind(code));
}

}  // namespace mpixx::detail
