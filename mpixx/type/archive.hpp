// What the `save` and the `load` of a `type_map` write to and read from.
#pragma once

#include "mpixx/type/detail/nested.hpp"

namespace mpixx {

/// Takes values of any types that can travel.
class writer {
 public:
  explicit writer(detail::byte_vector& bytes) noexcept : bytes_{bytes} {}

  /// Writes the values in order. A view, such as a `std::string_view`, is read as a container.
  template <class... Values>
  void operator()(const Values&... values) {
    (detail::check_encodable<Values, Values>(), ...);
    (detail::encode_item(bytes_, values), ...);
  }

 private:
  detail::byte_vector& bytes_;
};

/// Gives back what a `writer` took, in the same order. Reading more or less throws `errc::type`.
class reader {
 public:
  explicit reader(detail::decoder& source) noexcept : source_{source} {}

  /// Reads the next value.
  template <class T>
  [[nodiscard]] T get() {
    detail::check_encodable<T, T>();
    return source_.next<T>();
  }
  /// Reads the next values into these objects.
  template <class... Values>
  void operator()(Values&... values) {
    (detail::check_encodable<Values, Values>(), ...);
    (source_.read(values), ...);
  }

 private:
  detail::decoder& source_;
};

}  // namespace mpixx
