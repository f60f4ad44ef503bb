// The request of a nonblocking call that has a result.
#pragma once

#include <memory>
#include <utility>
#include "mpixx/comm/request.hpp"

namespace mpixx {
namespace detail {
[[noreturn]] void refuse_missing_result();
}  // namespace detail

/// A request that has a result. It may be moved into a plain `request`, which drops the result.
template <class T>
class pending : public request {
 public:
  pending() = default;
  pending(request started, std::shared_ptr<T> result) noexcept
      : request{std::move(started)}, result_{std::move(result)} {}

  /// Waits if need be, and moves the result out. A second call throws.
  [[nodiscard]] T get();

 private:
  std::shared_ptr<T> result_;
};

template <class T>
T pending<T>::get() {
  const std::shared_ptr<T> result = std::move(result_);
  if (result == nullptr) detail::refuse_missing_result();
  wait();
  return std::move(*result);
}

}  // namespace mpixx
