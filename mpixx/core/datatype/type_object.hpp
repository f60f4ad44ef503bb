// A datatype's name, handle and attributes, which the installed headers do not see.
#pragma once

#include "mpixx/core/base/object.hpp"
#include "mpixx/type/detail/type_state.hpp"

namespace mpixx::detail {

/// Every `type_state` is the base of one of these.
struct type_object : type_state, object {};

inline type_object& object_of(type_state& type) noexcept { return static_cast<type_object&>(type); }
inline const type_object& object_of(const type_state& type) noexcept {
  return static_cast<const type_object&>(type);
}

}  // namespace mpixx::detail
