// Turns function objects into reductions: a vectorised predefined one wherever that means the same.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "mpixx/type/detail/copy.hpp"
#include "mpixx/type/detail/encodable.hpp"
#include "mpixx/type/operators.hpp"
#include "mpixx/type/reduction.hpp"
#include "mpixx/type/transmittable.hpp"

namespace mpixx::detail {

template <class Operation, template <class> class Standard, class T>
concept standard_object =
    std::same_as<Operation, Standard<void>> || std::same_as<Operation, Standard<T>>;

template <class Operation, class T>
constexpr std::optional<predefined_reduction> predefined_like() {
  using enum predefined_reduction;
  if (standard_object<Operation, std::plus, T>) return sum;
  if (standard_object<Operation, std::multiplies, T>) return prod;
  if (standard_object<Operation, std::bit_and, T>) return band;
  if (standard_object<Operation, std::bit_or, T>) return bor;
  if (standard_object<Operation, std::bit_xor, T>) return bxor;
  if (standard_object<Operation, std::logical_and, T>) return land;
  if (standard_object<Operation, std::logical_or, T>) return lor;
  if (std::same_as<Operation, minimum>) return min;
  if (std::same_as<Operation, maximum>) return max;
  return std::nullopt;
}

/// Whether the standard defines a predefined operation on `T`. The operators of any other type are
/// the program's own, and may mean something else.
template <class T>
constexpr bool has_kernel(predefined_reduction operation) {
  using enum predefined_reduction;
  const bool arithmetic = operation == sum || operation == prod;
  if constexpr (std::same_as<T, bool>) {
    return operation == land || operation == lor;
  } else if constexpr (std::same_as<T, std::byte>) {
    return operation == band || operation == bor || operation == bxor;
  } else if constexpr (is_one_of<T, float, double, long double>) {
    return arithmetic || operation == min || operation == max;
  } else if constexpr (complex_number<T>) {
    return arithmetic && of_kind<T, type_kind::number>;
  } else {
    // `void` stands for a `typed_span`, whose datatype is checked at run time.
    return is_one_of<T, void, signed char, unsigned char, short, unsigned short, int, unsigned,
                     long, unsigned long, long long, unsigned long long>;
  }
}

/// Whether a function of numbers would cut its operands or its result short. Rounding a wider
/// floating-point result is not that, and neither is undoing the promotion of a small integer.
template <class T, class Function>
constexpr bool narrows() {
  if constexpr (!std::is_arithmetic_v<T> || !std::is_invocable_v<Function&, const T&, const T&>) {
    return false;
  } else {
    using result = std::remove_cvref_t<std::invoke_result_t<Function&, const T&, const T&>>;
    constexpr bool names_its_types =
        std::is_pointer_v<Function> || requires { &Function::operator(); };
    constexpr bool takes_all = requires(Function& call, const T& value) { call({value}, {value}); };
    const bool counts_flags = std::is_same_v<T, bool> && standard_object<Function, std::plus, T>;
    const bool cuts_result = std::is_integral_v<T> && std::is_arithmetic_v<result> &&
                             (std::is_floating_point_v<result> || sizeof(result) > sizeof(+T{}));
    return (names_its_types && !takes_all) || counts_flags || cuts_result;
  }
}

/// Operands lie in the library's memory, where only what travels is set. So a class that has more
/// is copied to real objects, a few at a time, and only what travels is copied back.
template <class T, class Combine>
void combine_as_objects(const void* in, void* inout, std::int64_t count, Combine combine) {
  const type_state& type = state_of<T>();
  constexpr std::int64_t most = 1 + 4096 / sizeof(T);
  for (std::int64_t done = 0; done < count; done += most) {
    const std::int64_t length = count - done < most ? count - done : most;
    std::vector<T> left(static_cast<std::size_t>(length));
    std::vector<T> right(left.size());
    const buffer target{displaced(inout, done * type.extent), length, type};
    copy({displaced(in, done * type.extent), length, type}, {left.data(), length, type},
         target.size);
    copy(target, {right.data(), length, type}, target.size);
    combine(left.data(), right.data(), length);
    copy({right.data(), length, type}, target, target.size);
  }
}

template <class T, class Function>
auto elementwise_reduction(Function function, bool commutes) {
  if constexpr (!std::is_invocable_r_v<T, Function&, const T&, const T&>) {
    misuse::wrong_reduction<T, Function>();
  } else if constexpr (narrows<T, Function>()) {
    misuse::narrowing_reduction<T, Function>();
  } else if constexpr (!std::is_default_constructible_v<T> && !std::is_trivially_copyable_v<T>) {
    misuse::no_default_constructor<T>();
  }
  static_assert(std::is_copy_constructible_v<Function>,
                "mpixx: a reduction is copied; pass this one with std::ref");
  return reduction{
      [function = std::move(function)](const void* in, void* inout, std::int64_t count,
                                       const type_state& /*type*/) mutable {
        const auto combine = [&](const T* left, T* right, std::int64_t length) {
          for (std::int64_t each = 0; each < length; ++each) {
            right[each] = static_cast<T>(function(left[each], std::as_const(right[each])));
          }
        };
        if constexpr ((travels_in_part<T>() || alignof(T) > alignof(std::max_align_t)) &&
                      std::is_default_constructible_v<T>) {
          combine_as_objects<T>(in, inout, count, combine);
        } else {
          combine(static_cast<const T*>(in), static_cast<T*>(inout), count);
        }
      },
      commutes};
}

[[noreturn]] void refuse_arithmetic_on_bytes(predefined_reduction operation);

constexpr bool works_on_bytes(predefined_reduction operation) {
  using enum predefined_reduction;
  return operation == band || operation == bor || operation == bxor || operation == replace ||
         operation == no_op;
}

/// Refuses an operation that would take each byte of a class for a number.
template <class T>
void check_applies_to(predefined_reduction operation) {
  if constexpr (!std::is_void_v<T>) {
    if (holds_bytes<T>() && !works_on_bytes(operation)) refuse_arithmetic_on_bytes(operation);
  }
}

/// The reduction that `operation` means for elements of type `T`.
template <class T, class Operation>
auto reduction_for(Operation operation) {
  constexpr std::optional<predefined_reduction> known = predefined_like<Operation, T>();
  if constexpr (is_one_of<Operation, reduction, predefined_reduction>) {
    if constexpr (std::is_same_v<Operation, predefined_reduction>) check_applies_to<T>(operation);
    return reduction{operation};
  } else if constexpr (known.has_value() && has_kernel<T>(known.value_or(predefined_reduction{}))) {
    return reduction{*known};
  } else {
    static_assert(!std::is_void_v<T>,
                  "mpixx: a typed_span is reduced by a standard function object, a "
                  "predefined_reduction or an mpixx::reduction");
    check_encodable<T, T, true>();
    return elementwise_reduction<T>(std::move(operation), known && std::is_arithmetic_v<T>);
  }
}

template <class T, class Function>
reduction reduction_for(commutative<Function> operation) {
  return elementwise_reduction<T>(std::move(operation.function), true);
}

}  // namespace mpixx::detail
