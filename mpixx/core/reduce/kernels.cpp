// The loops of the predefined reductions, one for each operation and number type.
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "mpixx/core/datatype/combine.hpp"
#include "mpixx/core/datatype/copy/instruction_set.hpp"
#include "mpixx/core/datatype/copy/unaligned.hpp"
#include "mpixx/core/datatype/predefined_facts.hpp"
#include "mpixx/core/reduce/reduction.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail {
namespace {

using enum predefined_reduction;

/// `Parts` is 2 for the sum of complex numbers.
template <predefined_reduction Operation, class T, std::size_t Parts>
void each_number(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) {
  // An iteration touches only its own element, even where `out` is an input.
#pragma omp simd
  for (std::size_t i = 0; i < count * Parts; ++i) {
    const std::size_t at = i * sizeof(T);
    store(out + at, combine<Operation>(load<T>(left + at), load<T>(right + at)));
  }
}

template <class T>
void complex_product(const std::byte* left, const std::byte* right, std::byte* out,
                     std::size_t count) {
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t real = 2 * i * sizeof(T);
    const std::size_t imaginary = real + sizeof(T);
    const T a = load<T>(left + real);
    const T b = load<T>(left + imaginary);
    const T c = load<T>(right + real);
    const T d = load<T>(right + imaginary);
    store<T>(out + real, a * c - b * d);
    store<T>(out + imaginary, a * d + b * c);
  }
}

template <predefined_reduction Operation, class Value, class Index>
void locate(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) {
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t value = i * (sizeof(Value) + sizeof(Index));
    const std::size_t index = value + sizeof(Value);
    const auto left_value = load<Value>(left + value);
    const auto right_value = load<Value>(right + value);
    const auto left_index = load<Index>(left + index);
    const auto right_index = load<Index>(right + index);
    const bool left_wins =
        left_is_located(Operation, left_value, left_index, right_value, right_index);
    store(out + value, left_wins ? left_value : right_value);
    store(out + index, left_wins ? left_index : right_index);
  }
}

template <bool Left, std::size_t Size>
void choose(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) {
  const std::byte* chosen = Left ? left : right;
  if (chosen != out && count != 0) std::memcpy(out, chosen, count * Size);
}

template <predefined_reduction Operation, class T, std::size_t Parts = 1>
kernel number_kernel() {
  if constexpr (sizeof(T) > sizeof(std::uint64_t)) {
    return each_number<Operation, T, Parts>;  // No vector instruction takes such numbers.
  } else {
    return widest_version<each_number<Operation, T, Parts>>();
  }
}

template <class Signed, class Unsigned>
kernel integer_kernel(predefined_reduction operation, bool is_signed) {
  switch (operation) {
    case sum:
      return number_kernel<sum, Unsigned>();
    case prod:
      return number_kernel<prod, Unsigned>();
    case min:
      return is_signed ? number_kernel<min, Signed>() : number_kernel<min, Unsigned>();
    case max:
      return is_signed ? number_kernel<max, Signed>() : number_kernel<max, Unsigned>();
    case band:
      return number_kernel<band, Unsigned>();
    case bor:
      return number_kernel<bor, Unsigned>();
    case bxor:
      return number_kernel<bxor, Unsigned>();
    case land:
      return number_kernel<land, Unsigned>();
    case lor:
      return number_kernel<lor, Unsigned>();
    default:
      return number_kernel<lxor, Unsigned>();
  }
}

kernel integer_kernel(predefined_reduction operation, const predefined_facts& facts) {
  const bool is_signed = facts.format == number_format::signed_integer;
  switch (facts.width) {
    case 1:
      return integer_kernel<std::int8_t, std::uint8_t>(operation, is_signed);
    case 2:
      return integer_kernel<std::int16_t, std::uint16_t>(operation, is_signed);
    case 4:
      return integer_kernel<std::int32_t, std::uint32_t>(operation, is_signed);
    case 8:
      return integer_kernel<std::int64_t, std::uint64_t>(operation, is_signed);
    default:
      return integer_kernel<__int128_t, __uint128_t>(operation, is_signed);
  }
}

/// A bfloat16 is the upper half of a float. Results are rounded to the nearest, and ties to even.
/// A NaN stays one, since its lower half is zero.
template <predefined_reduction Operation>
void each_bfloat(const std::byte* left, const std::byte* right, std::byte* out, std::size_t count) {
  const auto widened = [](const std::byte* at) {
    return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(at)} << 16);
  };
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(
        combine<Operation>(widened(left + 2 * i), widened(right + 2 * i)));
    store(out + 2 * i, static_cast<std::uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16));
  }
}

kernel bfloat_kernel(predefined_reduction operation) {
  if (operation == sum) return each_bfloat<sum>;
  if (operation == prod) return each_bfloat<prod>;
  return operation == min ? each_bfloat<min> : each_bfloat<max>;
}

template <class T>
kernel floating_kernel(predefined_reduction operation, bool is_complex) {
  switch (operation) {
    case sum:
      return is_complex ? number_kernel<sum, T, 2>() : number_kernel<sum, T>();
    case prod:
      return is_complex ? best_version<complex_product<T>>() : number_kernel<prod, T>();
    case min:
      return number_kernel<min, T>();
    default:
      return number_kernel<max, T>();
  }
}

kernel floating_kernel(predefined_reduction operation, const predefined_facts& facts) {
  if (facts.type == predefined::bfloat16) return bfloat_kernel(operation);
  const bool is_complex = facts.group == type_group::complex;
  if (facts.format == number_format::long_double) {
    return floating_kernel<long double>(operation, is_complex);
  }
  switch (facts.width) {
#if defined(__aarch64__)
    case 2:
      return floating_kernel<__fp16>(operation, is_complex);  // C++ has no _Float16 before GCC 13.
#elif defined(__FLT16_MAX__)
    case 2:
      return floating_kernel<_Float16>(operation, is_complex);
#endif
    case 4:
      return floating_kernel<float>(operation, is_complex);
    case 8:
      return floating_kernel<double>(operation, is_complex);
    case 16:
      return floating_kernel<quadruple>(operation, is_complex);
    default:
      return nullptr;
  }
}

template <predefined_reduction Operation>
kernel pair_kernel(predefined pair) {
  switch (pair) {
    case predefined::float_int:
      return best_version<locate<Operation, float, int>>();
    case predefined::double_int:
      return best_version<locate<Operation, double, int>>();
    case predefined::long_int:
      return best_version<locate<Operation, long, int>>();
    case predefined::short_int:
      return best_version<locate<Operation, short, int>>();
    case predefined::long_double_int:
      return locate<Operation, long double, int>;
    case predefined::two_real:
      return best_version<locate<Operation, float, float>>();
    case predefined::two_double_precision:
      return best_version<locate<Operation, double, double>>();
    default:
      return best_version<locate<Operation, int, int>>();
  }
}

template <bool Left>
kernel choosing_kernel(std::int64_t size) {
  static constexpr auto by_size = []<std::size_t... Size>(std::index_sequence<Size...>) {
    return std::array<kernel, sizeof...(Size)>{choose<Left, Size>...};
  }(std::make_index_sequence<2 * sizeof(quadruple) + 1>{});
  return by_size[size];
}

/// The standard's table of operations and groups of types. As in other libraries, the logical
/// operations also take every integer type.
bool is_defined(predefined_reduction operation, type_group group) {
  const bool integer = group == type_group::c_integer || group == type_group::other_integer;
  switch (operation) {
    case min:
    case max:
      return integer || group == type_group::floating;
    case sum:
    case prod:
      return integer || group == type_group::floating || group == type_group::complex;
    case band:
    case bor:
    case bxor:
      return integer;
    case land:
    case lor:
    case lxor:
      return integer || group == type_group::logical;
    case minloc:
    case maxloc:
      return group == type_group::pair;
    default:
      return true;
  }
}

[[gnu::noinline]] kernel choose_kernel(predefined_reduction operation,
                                       predefined element) noexcept {
  const predefined_facts& facts = facts_of(element);
  // Open MPI takes bytes and Fortran's characters for unsigned integers.
  const bool is_byte = element == predefined::byte || element == predefined::character;
  if (!is_defined(operation, is_byte ? type_group::c_integer : facts.group)) return nullptr;
  if (operation == replace) return choosing_kernel<true>(state_of(element).size);
  if (operation == no_op) return choosing_kernel<false>(state_of(element).size);
  if (operation == minloc) return pair_kernel<minloc>(element);
  if (operation == maxloc) return pair_kernel<maxloc>(element);
  if (facts.group == type_group::floating || facts.group == type_group::complex) {
    return floating_kernel(operation, facts);
  }
  return integer_kernel(operation, facts);
}

}  // namespace

kernel kernel_for(predefined_reduction operation, predefined element) noexcept {
  // Kernels are cached, as a small reduction asks twice per call. Racing threads store one address.
  constexpr std::size_t operations = static_cast<std::size_t>(no_op) + 1;
  static constinit std::array<std::array<std::atomic<kernel>, operations>, predefined_count>
      known{};
  auto& entry = known[static_cast<std::size_t>(element)][static_cast<std::size_t>(operation)];
  if (const kernel found = entry.load(std::memory_order_relaxed)) [[likely]] {
    return found;
  }
  const kernel chosen = choose_kernel(operation, element);
  entry.store(chosen, std::memory_order_relaxed);
  return chosen;
}

}  // namespace mpixx::detail
