// Formats text and throws errors. Compiled code includes this; installed headers do not.
#pragma once

#include <fmt/base.h>

#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "mpixx/error.hpp"

namespace mpixx::detail {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Values>
std::string text(fmt::format_string<const Values&...> pattern, const Values&... values) {
  return format_arguments(pattern.get(), fmt::make_format_args(values...));
}

std::string join_with(const std::vector<std::string>& parts, std::string_view separator);

/// Whether errors of a class are a `process_failure`.
constexpr bool is_fault(errc error_class) noexcept {
  return error_class >= errc::proc_failed && error_class <= errc::revoked;
}
/// Whether an error is a `process_failure`.
bool is_fault(const std::exception_ptr& failure) noexcept;

/// Throws an `error`, or a `process_failure` if the class is one of those.
[[noreturn]] void throw_error(errc error_class, const std::string& message);

/// Throws an `error`. It takes its values by copy, so that a hot caller need not keep them in
/// memory.
template <class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void fail(errc error_class,
                                                 fmt::format_string<Values&...> pattern,
                                                 Values... values) {
  throw_error(error_class, format_arguments(pattern.get(), fmt::make_format_args(values...)));
}

/// Throws for the system call that just set `errno`, as in "cannot <action>: <reason>".
[[noreturn]] void fail_system(std::string_view action);

}  // namespace mpixx::detail
