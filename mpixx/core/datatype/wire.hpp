// A committed datatype as bytes, for the target of a one-sided operation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "mpixx/type/detail/type_state.hpp"

namespace mpixx::detail {

struct encoded_type {
  /// No other type of this process ever has it, and it is not 0. A named type's is its
  /// `predefined` value plus 1.
  std::uint64_t id = 0;
  std::span<const std::byte> bytes;  ///< Valid while the type lives.
};

/// Encodes on the first call for a type. Any thread may call it.
encoded_type encode(const type_state& type);

/// Decodes bytes at any alignment, and throws errc::type for malformed ones. The result can be used
/// in a `buffer`. Its size and true bounds are computed from the layout, so they hold whatever was
/// sent. It has no constructor arguments, and a signature only if it has an `element`.
std::shared_ptr<const type_state> decode(std::span<const std::byte> bytes);

}  // namespace mpixx::detail
