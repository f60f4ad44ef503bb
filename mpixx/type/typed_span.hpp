// Wrappers that say how a call is to take its data.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include "mpixx/type/datatype.hpp"
#include "mpixx/type/detail/type_kind.hpp"

namespace mpixx {

/// Data that a datatype describes at run time: `count` elements of `type` at `address`.
template <class T>
class typed_span {
 public:
  /// Describes the data, and commits the type.
  typed_span(T* address, std::int64_t count, datatype type)
      : address_{address}, count_{count}, type_{std::move(type)} {
    if (!type_.committed()) type_.commit();
  }

  /// These three give the constructor's arguments.
  [[nodiscard]] T* address() const noexcept { return address_; }
  [[nodiscard]] std::int64_t count() const noexcept { return count_; }
  [[nodiscard]] const datatype& type() const noexcept { return type_; }

 private:
  T* address_;
  std::int64_t count_;
  datatype type_;
};

/// Gives a value to a pending send, which could otherwise only borrow it. A container that is moved
/// in is owned anyway, and stays what it is.
template <class T>
[[nodiscard]] auto owned(T value) {
  if constexpr (detail::of_kind<T, detail::type_kind::range> ||
                detail::of_kind<T, detail::type_kind::mapped>) {
    static_assert(!std::ranges::view<T>,
                  "mpixx: a view cannot be owned, since it has no elements of its own");
    return value;
  } else {
    return std::array<T, 1>{std::move(value)};
  }
}

}  // namespace mpixx
