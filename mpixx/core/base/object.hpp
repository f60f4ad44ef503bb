// What communicators, datatypes and windows have in common.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "mpixx/core/base/attributes.hpp"

namespace mpixx::detail {

struct error_handler;

/// Something that keeps one handle for as long as the program holds any.
struct handled {
  mutable std::uint32_t handle = 0;  ///< 0 while it has none. Its `handle_table` writes this.
};

/// Owns the shared pointer on the heap, because that has no constexpr destructor.
struct handler_slot {
  constexpr handler_slot() = default;
  handler_slot(const handler_slot&) = delete;
  handler_slot& operator=(const handler_slot&) = delete;
  constexpr ~handler_slot() { delete held; }

  std::shared_ptr<const error_handler>* held = nullptr;
};

/// A literal type, so that predefined objects are initialised at compile time.
/// The mutable members belong to the bindings, which set them on predefined objects too.
struct object : handled {
  std::string name{};
  mutable attribute_set attributes{};
  mutable handler_slot handler{};  ///< See error_handler.hpp.
};

}  // namespace mpixx::detail
