// Which C++ types travel as they lie in memory, and their datatypes.
#pragma once

#include <type_traits>
#include "mpixx/type/datatype.hpp"
#include "mpixx/type/detail/static_layout.hpp"

namespace mpixx {

/// A type whose values can travel as they lie in memory.
template <class T>
concept transmittable = std::is_object_v<T> && detail::has_layout<std::remove_cv_t<T>>();

namespace detail {

/// Gives the state of a C++ type's datatype, which is committed and never destroyed.
template <class T>
const type_state& state_of() {
  static_assert(transmittable<T>,
                "mpixx: this type cannot be sent: it is or holds a pointer, a reference, a union, "
                "a container, a bit-field, or a class that is not an aggregate of at most 64 "
                "members. For a class, specialise mpixx::type_map");
  if constexpr (!std::is_same_v<T, std::remove_cv_t<T>>) {
    return state_of<std::remove_cv_t<T>>();
  } else if constexpr (constexpr auto named = predefined_of<T>(); named.has_value()) {
    return state_of(*named);
  } else if constexpr (transmittable<T>) {
    static const type_state& made = make_type<T>();
    return made;
  } else {
    return byte_type();  // Spares the user further errors after the assertion.
  }
}

}  // namespace detail

template <class T>
datatype datatype::of() {
  return datatype{detail::state_of<T>()};
}

}  // namespace mpixx
