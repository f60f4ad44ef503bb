// What templates read of a datatype: its size, bounds and layout. The library derives from this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <array>
#include "mpixx/type/detail/layout.hpp"
#include "mpixx/type/predefined.hpp"

namespace mpixx::detail {

struct type_state {
  std::int64_t size = 0;  ///< Bytes of data in one element.
  std::int64_t lower_bound = 0;
  std::int64_t extent = 0;
  std::int64_t true_lower_bound = 0;
  std::int64_t true_extent = 0;
  std::int64_t alignment = 1;
  bool committed = false;
  bool single_run = false;  ///< One element is one run of bytes, in type-map order.
  bool dense = false;       ///< Any number of elements is one run of bytes.
  bool named = false;       ///< One of `predefined`. Any other state is a `derived_type`.

  /// The predefined type that all the data has, if there is only one. A pair type counts as one.
  std::optional<predefined> element;
  std::int64_t element_size = 0;  ///< Bytes of data in `element`, or 0 if there is none.

  layout_view layout;  ///< Set by commit, as are `single_run` and `dense`.

  /// Keeps this type alive. For a predefined type it owns nothing and costs nothing.
  [[nodiscard]] std::shared_ptr<const type_state> share() const {
    return named ? std::shared_ptr<const type_state>{std::shared_ptr<void>{}, this}
                 : share_derived();
  }

 private:
  [[nodiscard]] std::shared_ptr<const type_state> share_derived() const;
};

/// These states are initialised at compile time and never destroyed, so static constructors and
/// destructors may use them.
extern const std::array<type_state*, predefined_count> predefined_types;

inline type_state& state_of(predefined type) noexcept {
  return *predefined_types[static_cast<std::size_t>(type)];
}

/// The state of MPI_BYTE.
inline const type_state& byte_type() noexcept { return state_of(predefined::byte); }

}  // namespace mpixx::detail
