// The shared state behind a datatype value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "mpixx/base/object.hpp"

namespace mpixx::detail {

struct type_state : object {
  std::int64_t size = 0;  ///< Bytes of data in one element.
  std::int64_t lower_bound = 0;
  std::int64_t extent = 0;
  std::int64_t true_lower_bound = 0;
  std::int64_t true_extent = 0;
  std::int64_t alignment = 1;
  bool committed = false;
  bool single_run = false;  ///< One element is one run of bytes, in type-map order.
  bool dense = false;       ///< So is any number of elements.

  /// Keeps this type alive. For a predefined type it owns nothing and costs nothing.
  [[nodiscard]] std::shared_ptr<const type_state> share() const;
};

/// The state of MPI_BYTE.
const type_state& byte_type() noexcept;

}  // namespace mpixx::detail
