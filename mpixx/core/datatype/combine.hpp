// The arithmetic of the predefined reductions, for the host's loops and the GPU's kernels alike.
#pragma once

#include "mpixx/type/reduction.hpp"

namespace mpixx::detail {

/// Integers add and multiply as unsigned, where they wrap. `1U *` stops promotion to int.
template <predefined_reduction Operation, class T>
constexpr T combine(T left, T right) {
  using enum predefined_reduction;
  if constexpr (Operation == sum) return left + right;
  if constexpr (Operation == prod) return 1U * left * right;
  if constexpr (Operation == min) return left < right ? left : right;
  if constexpr (Operation == max) return left > right ? left : right;
  if constexpr (Operation == band) return left & right;
  if constexpr (Operation == bor) return left | right;
  if constexpr (Operation == bxor) return left ^ right;
  if constexpr (Operation == land) return (left != 0) & (right != 0);
  if constexpr (Operation == lor) return (left | right) != 0;
  if constexpr (Operation == lxor) return (left != 0) != (right != 0);
}

/// Whether the left operand wins a minloc or maxloc. Of equal values, the lower index wins.
template <class Value, class Index>
constexpr bool left_is_located(predefined_reduction operation, Value left, Index left_index,
                               Value right, Index right_index) {
  const bool better = operation == predefined_reduction::minloc ? left < right : left > right;
  return better || (left == right && left_index < right_index);
}

}  // namespace mpixx::detail
