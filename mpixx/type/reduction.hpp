// Reduction operations.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "mpixx/type/detail/buffer.hpp"

namespace mpixx {

/// The predefined operations. An enumerator is the MPI name in lower case without `MPI_`.
enum class predefined_reduction : std::uint8_t {
  sum,
  min,
  max,
  prod,
  band,
  bor,
  bxor,
  land,
  lor,
  lxor,
  minloc,
  maxloc,
  replace,
  no_op,
};

/// The standard's name, such as "MPI_SUM".
std::string_view name_of(predefined_reduction operation) noexcept;

/// An operation that is chosen at run time: a predefined one, or a function on untyped memory.
/// Copies share the function.
class reduction {
 public:
  /// Sets `inout[i] = in[i] op inout[i]` for `count` elements of `type`, at most INT_MAX.
  using function = std::function<void(const void* in, void* inout, std::int64_t count,
                                      const detail::type_state& type)>;

  // NOLINTNEXTLINE(google-explicit-constructor): a predefined operation is a reduction.
  constexpr reduction(predefined_reduction operation = predefined_reduction::sum) noexcept
      : operation_{operation}, commutative_{operation < predefined_reduction::replace} {}
  /// Makes an operation of the program's own, as MPI_Op_create does.
  reduction(function combine, bool commutative);

  /// Whether the order of the operands does not matter.
  [[nodiscard]] bool commutative() const noexcept { return commutative_; }
  /// Which predefined operation this is, if any.
  [[nodiscard]] std::optional<predefined_reduction> as_predefined() const noexcept {
    return function_ ? std::nullopt : std::optional{operation_};
  }
  /// The program's function, or null for a predefined operation.
  [[nodiscard]] const function* user_function() const noexcept { return function_.get(); }

  friend bool operator==(const reduction&, const reduction&) = default;

 private:
  std::shared_ptr<const function> function_;
  predefined_reduction operation_ = predefined_reduction::sum;
  bool commutative_ = true;
};

}  // namespace mpixx
