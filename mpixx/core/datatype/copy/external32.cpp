// Converts between native data and the external32 representation.
#include "mpixx/core/datatype/copy/external32.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/copy/unaligned.hpp"
#include "mpixx/core/datatype/predefined_facts.hpp"

namespace mpixx::detail {
namespace {

/// Converts between the native byte order and big-endian, which is the same either way.
template <class T>
T big_endian(T value) {
  auto bytes = std::bit_cast<std::array<std::byte, sizeof(T)>>(value);
  if constexpr (std::endian::native == std::endian::little) std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

/// Calls `convert<Native, External>()` with types that stand for one number of `facts`.
template <class Convert>
void with_number_types(const predefined_facts& facts, Convert convert) {
  using std::int32_t, std::int64_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
  if (facts.format == number_format::long_double) {
    return convert.template operator()<long double, quadruple>();
  }
  if (facts.width != facts.external_width) {
    if (facts.external_width == 2) return convert.template operator()<uint32_t, uint16_t>();
    if (facts.format == number_format::signed_integer) {
      return convert.template operator()<int64_t, int32_t>();
    }
    return convert.template operator()<uint64_t, uint32_t>();
  }
  switch (facts.width) {
    case 1:
      return convert.template operator()<uint8_t, uint8_t>();
    case 2:
      return convert.template operator()<uint16_t, uint16_t>();
    case 4:
      return convert.template operator()<uint32_t, uint32_t>();
    case 8:
      return convert.template operator()<uint64_t, uint64_t>();
    default:
      return convert.template operator()<__uint128_t, __uint128_t>();
  }
}

}  // namespace

void to_external32(predefined basic, std::span<const std::byte> native, std::byte* external) {
  with_number_types(facts_of(basic), [=]<class Native, class External>() {
    for (std::size_t i = 0; i < native.size() / sizeof(Native); ++i) {
      const auto value = load<Native>(&native[i * sizeof(Native)]);
      if constexpr (sizeof(External) < sizeof(Native)) {
        if (!std::in_range<External>(value)) {
          fail(errc::conversion,
               "the value {} does not fit the {} bytes that external32 gives {}\n"
               "  use a type of fixed size, such as MPI_INT64_T",
               value, sizeof(External), name_of(basic));
        }
      }
      store(external + i * sizeof(External), big_endian(static_cast<External>(value)));
    }
  });
}

void from_external32(predefined basic, const std::byte* external, std::span<std::byte> native) {
  with_number_types(facts_of(basic), [=]<class Native, class External>() {
    for (std::size_t i = 0; i < native.size() / sizeof(Native); ++i) {
      const auto value = big_endian(load<External>(external + i * sizeof(External)));
      store(&native[i * sizeof(Native)], static_cast<Native>(value));
    }
  });
}

}  // namespace mpixx::detail
