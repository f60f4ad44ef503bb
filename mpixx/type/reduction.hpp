// Reduction operations, and applying them to buffers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "mpixx/type/detail/buffer.hpp"

namespace mpixx {

/// An enumerator is the MPI name in lower case without `MPI_`.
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

/// A copy shares a user's function. A predefined operation owns nothing.
class reduction {
 public:
  /// Sets `inout[i] = in[i] op inout[i]` for `count` elements of `type`, at most INT_MAX.
  using function = std::function<void(const void* in, void* inout, std::int64_t count,
                                      const detail::type_state& type)>;

  // NOLINTNEXTLINE(google-explicit-constructor): a predefined operation is a reduction.
  constexpr reduction(predefined_reduction operation = predefined_reduction::sum) noexcept
      : operation_{operation}, commutative_{operation < predefined_reduction::replace} {}
  reduction(function combine, bool commutative)
      : function_{std::make_shared<const function>(std::move(combine))},
        commutative_{commutative} {}

  [[nodiscard]] bool commutative() const noexcept { return commutative_; }
  [[nodiscard]] std::optional<predefined_reduction> as_predefined() const noexcept {
    return function_ ? std::nullopt : std::optional{operation_};
  }
  /// Null for a predefined operation.
  [[nodiscard]] const function* user_function() const noexcept { return function_.get(); }

  friend bool operator==(const reduction&, const reduction&) = default;

 private:
  std::shared_ptr<const function> function_;
  predefined_reduction operation_ = predefined_reduction::sum;
  bool commutative_ = true;
};

namespace detail {

/// Refuses with errc::op what a collective or MPI_Reduce_local may not do: an operation on a type
/// it is not defined for, and `replace` and `no_op`.
void check(const reduction& operation, const type_state& type);

/// The same for one-sided accumulates, which allow `replace` and `no_op` but no user's operation.
void check_accumulate(const reduction& operation, const type_state& type);

/// Sets `inout = in op inout`. Both have the same type and count, and passed a check.
void reduce(const reduction& operation, const buffer& in, const buffer& inout);

/// Sets `out[i] = left[i] op right[i]` for `count` packed predefined elements of `element_size`
/// bytes each, at any alignment. `out` may equal either input. As in an accumulate, `left` is the
/// new data: `replace` gives `left`, and `no_op` gives `right`.
using kernel = void (*)(const std::byte* left, const std::byte* right, std::byte* out,
                        std::size_t count);

/// Null if the operation is not defined for the type.
kernel kernel_for(predefined_reduction operation, predefined element) noexcept;

/// Null also for a user's operation, and for a type that is not dense.
inline kernel kernel_for(const reduction& operation, const type_state& type) noexcept {
  const auto known = operation.as_predefined();
  return known && type.dense && type.element ? kernel_for(*known, *type.element) : nullptr;
}

/// `unpack` that sets `to = packed op to`. The operation is predefined and passed a check, and the
/// range of the stream is whole predefined elements.
void accumulate(const reduction& operation, std::span<const std::byte> packed, const buffer& to,
                std::size_t offset);

}  // namespace detail
}  // namespace mpixx
