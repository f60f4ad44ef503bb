// Adds floating-point numbers without error, into a fixed-point number that spans all exponents.
//
// Adding 1.5 * 2^k to a smaller term rounds the term to a multiple of 2^(k-52), and leaves that
// multiple in the low bits of the result. These can be summed as integers in vector registers, and
// what the rounding left over is exact. A pass over a block does so twice, and so takes about 100
// bits below the block's largest term, which as a rule is all of them.
#include "mpixx/algorithms/detail/exact_sum.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <limits>
#include <optional>
#include <utility>

#include "mpixx/core/datatype/copy/instruction_set.hpp"

namespace mpixx::detail {
namespace {

constexpr int fraction_bits = 52;
constexpr int special_exponent = 0x7ff;
constexpr std::uint64_t magnitude_mask = ~std::uint64_t{0} >> 1;
constexpr int slice_bits = 51;
/// A cutter's exponent is this much above the largest term's. With 3, the block's own terms fit.
constexpr int headroom = 4;
/// This many slices add up within 63 bits, and two such blocks fit the first cache.
constexpr std::size_t block_size = 1024;
constexpr std::size_t positive_infinities = exact_sum::digits;
constexpr std::size_t negative_infinities = exact_sum::digits + 1;

std::uint64_t bits_of(double value) noexcept { return std::bit_cast<std::uint64_t>(value); }

/// Sets rounding to nearest and keeps subnormals, for as long as it lives. A program that is linked
/// with -ffast-math flushes them to zero.
class default_arithmetic {
 public:
  default_arithmetic() noexcept {
    const volatile double least = std::numeric_limits<double>::denorm_min();
    const volatile double nudge = std::numeric_limits<double>::epsilon() * 0.75;
    if (bits_of(least + least) == 2 && 1 + nudge > 1 && -1 - nudge < -1) return;
    std::fegetenv(&saved_.emplace());
    std::fesetenv(FE_DFL_ENV);
  }
  default_arithmetic(const default_arithmetic&) = delete;
  default_arithmetic& operator=(const default_arithmetic&) = delete;
  ~default_arithmetic() {
    if (saved_) std::fesetenv(&*saved_);
  }

 private:
  std::optional<std::fenv_t> saved_;
};

void find_largest_exponent(const double* terms, std::size_t size, int* exponent) noexcept {
  std::int64_t largest = 0;
#pragma omp simd reduction(max : largest)
  for (std::size_t each = 0; each < size; ++each) {
    largest = std::max(largest, static_cast<std::int64_t>(bits_of(terms[each]) & magnitude_mask));
  }
  *exponent = static_cast<int>(largest >> fraction_bits);
}

struct slices {
  int exponent;  ///< The biased exponent of the number that cuts off the upper slice.
  std::int64_t upper = 0;
  std::int64_t lower = 0;
  bool has_rest = false;
  bool fits = false;  ///< It is false if a term was too large, and the slices then mean nothing.
};

/// `rest` gets what the slices leave of each term, and may be `terms`.
void slice(const double* terms, std::size_t size, double* rest, slices* result) noexcept {
  const auto cutter = [](int exponent) {
    return std::bit_cast<double>((std::uint64_t{2} * exponent + 1) << (fraction_bits - 1));
  };
  const double high = cutter(result->exponent);
  const double low = cutter(result->exponent - slice_bits);
  std::uint64_t upper = 0;
  std::uint64_t lower = 0;
  std::uint64_t left = 0;
  std::uint64_t changed = 0;
#pragma omp simd reduction(+ : upper, lower) reduction(| : left, changed)
  for (std::size_t each = 0; each < size; ++each) {
    const double first = terms[each] + high;
    const double remainder = terms[each] - (first - high);
    const double second = remainder + low;
    const double last = remainder - (second - low);
    upper += bits_of(first);
    lower += bits_of(second);
    left |= bits_of(last);
    changed |= bits_of(first) ^ bits_of(high);
    rest[each] = last;
  }
  result->upper = static_cast<std::int64_t>(upper - size * bits_of(high));
  result->lower = static_cast<std::int64_t>(lower - size * bits_of(low));
  result->has_rest = (left & magnitude_mask) != 0;
  result->fits = changed >> fraction_bits == 0;
}

}  // namespace

void exact_sum::add(std::span<const double> terms) noexcept {
  const default_arithmetic mode;
  for (std::size_t size = 0; !terms.empty(); terms = terms.subspan(size)) {
    size = std::min(terms.size(), block_size);
    add_block(terms.first(size));
  }
}

void exact_sum::add(std::span<const float> terms) noexcept {
  const default_arithmetic mode;
  alignas(64) std::array<double, block_size> widened;
  for (std::size_t size = 0; !terms.empty(); terms = terms.subspan(size)) {
    size = std::min(terms.size(), block_size);
#pragma omp simd
    for (std::size_t each = 0; each < size; ++each) widened[each] = terms[each];
    add_block({widened.data(), size});
  }
}

void exact_sum::add_block(std::span<const double> terms) noexcept {
  static const auto find_largest = widest_version<find_largest_exponent>();
  static const auto take_slices = widest_version<slice>();
  // A block adds less than 2^44 to a digit, so no digit overflows between two carries.
  if (++blocks_ % (1U << 16) == 0) carry();
  alignas(64) std::array<double, block_size> rest;
  // The first pass tries the exponent that served the block before, which saves reading this one
  // twice. Terms that are too far apart for a few passes are quicker to add one by one.
  int exponent = std::exchange(last_exponent_, 0);
  for (int pass = 0; pass < 4; ++pass) {
    if (exponent == 0) {
      find_largest(terms.data(), terms.size(), &exponent);
      // The cutters must be normal numbers, and the sums with them finite.
      exponent = std::max(exponent + headroom, slice_bits + 1);
      if (exponent >= special_exponent) break;
    }
    slices cut{.exponent = std::exchange(exponent, 0)};
    take_slices(terms.data(), terms.size(), rest.data(), &cut);
    if (!cut.fits) continue;
    add_scaled(cut.upper, cut.exponent - 1);
    add_scaled(cut.lower, cut.exponent - 1 - slice_bits);
    if (!cut.has_rest) {
      if (terms.data() != rest.data()) last_exponent_ = cut.exponent;
      return;
    }
    terms = {rest.data(), terms.size()};
  }
  for (const double term : terms) add_term(term);
}

void exact_sum::add_term(double term) noexcept {
  constexpr std::int64_t hidden_bit = std::int64_t{1} << fraction_bits;
  const auto bits = std::bit_cast<std::int64_t>(term);
  const int exponent = static_cast<int>(bits >> fraction_bits) & special_exponent;
  const std::int64_t fraction = bits & (hidden_bit - 1);
  if (exponent == special_exponent) [[unlikely]] {
    if (fraction != 0 || bits > 0) words_[positive_infinities] = 1;
    if (fraction != 0 || bits < 0) words_[negative_infinities] = 1;
    return;
  }
  const std::int64_t significand = exponent == 0 ? fraction : fraction + hidden_bit;
  add_scaled(significand * (bits >> 63 | 1), std::max(exponent - 1, 0));
}

/// Adds `value` times 2^`position` least subnormals.
void exact_sum::add_scaled(std::int64_t value, int position) noexcept {
  std::int64_t* const digit = &words_[position / digit_bits];
  const int shift = position % digit_bits;
  const std::int64_t above = value >> (digit_bits - shift);
  digit[0] += static_cast<std::uint32_t>(value << shift);
  digit[1] += static_cast<std::uint32_t>(above);
  digit[2] += above >> digit_bits;
}

/// Brings each digit into [0, 2^32), up to one that keeps the sign. It gives that one's index, and
/// all digits above it are zero.
std::size_t exact_sum::carry() noexcept {
  std::size_t top = digits - 1;
  while (top != 0 && (words_[top] | words_[top - 1]) == 0) --top;
  std::size_t each = 0;
  while (each < top && words_[each] == 0) ++each;
  std::int64_t carried = 0;
  for (; each < top; ++each) {
    carried += words_[each];
    words_[each] = static_cast<std::uint32_t>(carried);
    carried >>= digit_bits;
  }
  words_[top] += carried;
  return top;
}

std::span<std::int64_t> exact_sum::words() noexcept {
  carry();
  return words_;
}

/// Builds the result from integers alone, so that no rounding mode can change it.
template <class Real, class Bits>
Real exact_sum::rounded() noexcept {
  using limits = std::numeric_limits<Real>;
  if (words_[positive_infinities] != 0) {
    return words_[negative_infinities] != 0 ? limits::quiet_NaN() : limits::infinity();
  }
  if (words_[negative_infinities] != 0) return -limits::infinity();
  std::size_t top = carry();
  if (words_[top] < 0) {
    exact_sum negated;
    for (std::size_t each = 0; each <= top; ++each) negated.words_[each] = -words_[each];
    return -negated.rounded<Real, Bits>();
  }
  while (top != 0 && words_[top] == 0) --top;
  const int length = static_cast<int>(top * digit_bits) +
                     static_cast<int>(std::bit_width(static_cast<std::uint64_t>(words_[top])));
  // These are the positions of the least subnormal's bit, and of the last bit that is kept.
  constexpr int least = limits::min_exponent - limits::digits + 1074;
  const int last = std::max(length - limits::digits, least);
  if (length > limits::max_exponent + 1074) return limits::infinity();

  // The window holds the kept bits and the digit below them, or all the bits that there are.
  const int lowest = std::max(last / digit_bits - 1, 0);
  __extension__ unsigned __int128 window = 0;
  for (int each = lowest + 3; each >= lowest; --each) window = window << digit_bits | words_[each];
  const int dropped = last - lowest * digit_bits;
  auto kept = static_cast<Bits>(window >> dropped);
  if (dropped != 0 && (window >> (dropped - 1) & 1) != 0) {
    const bool is_tie = window << (128 - dropped) << 1 == 0 &&
                        std::all_of(&words_[0], &words_[lowest], [](auto word) { return !word; });
    if (!is_tie || kept % 2 != 0) ++kept;
  }
  // The hidden bit adds one to the exponent, as does a significand that rounded up to a power of 2.
  return std::bit_cast<Real>(kept + (static_cast<Bits>(last - least) << (limits::digits - 1)));
}

double exact_sum::to_double() noexcept { return rounded<double, std::uint64_t>(); }

float exact_sum::to_float() noexcept { return rounded<float, std::uint32_t>(); }

}  // namespace mpixx::detail
