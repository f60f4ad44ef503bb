// The first argument of an asynchronous call's handler.
#pragma once

#include <exception>
#include <system_error>
#include <utility>

#include "mpixx/error.hpp"

namespace mpixx {

/// A `std::error_code` that remembers its exception, so that a coroutine or a future throws the
/// `mpixx::error` that a blocking call would. A call that was cancelled has Asio's
/// `operation_aborted`, and throws a `std::system_error` as Asio's own calls do.
class completion_error : public std::error_code {
 public:
  completion_error() noexcept = default;
  // NOLINTNEXTLINE(google-explicit-constructor): an older Asio hands on only the code.
  completion_error(std::error_code code, std::exception_ptr thrown = nullptr) noexcept
      : std::error_code{code}, thrown_{std::move(thrown)} {}

  /// Gives the error of the exception that is being handled.
  static completion_error current() noexcept {
    try {
      throw;
    } catch (const error& problem) {
      return {problem.code(), std::current_exception()};
    } catch (...) {
      return {errc::other, std::current_exception()};
    }
  }

  /// Gives the exception to throw, or null if there is no error.
  [[nodiscard]] std::exception_ptr exception() const noexcept {
    return thrown_ || !*this ? thrown_ : std::make_exception_ptr(std::system_error{*this});
  }

 private:
  std::exception_ptr thrown_;
};

}  // namespace mpixx
