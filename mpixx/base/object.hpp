// What communicators, datatypes and windows have in common.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "mpixx/base/attributes.hpp"

namespace mpixx::detail {

struct error_handler;

/// Something that keeps one handle for as long as the program holds any.
struct handled {
  mutable std::uint32_t handle = 0;  ///< 0 while it has none. Its `handle_table` writes this.
};

/// The mutable members belong to the bindings, which set them on predefined objects too.
struct object : handled {
  mutable std::string name{};
  mutable attribute_set attributes{};
  mutable std::shared_ptr<const error_handler> handler{};  ///< Null: errors are fatal.
};

}  // namespace mpixx::detail
