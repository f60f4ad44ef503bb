// A sum of floating-point numbers that is never rounded until it is read.
//
// The library holds its code, so that a program's -ffast-math cannot alter it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace mpixx::detail {

class exact_sum {
 public:
  /// The digits reach from the least subnormal to 2^64 times the largest double.
  static constexpr int digit_bits = 32;
  static constexpr std::size_t digits = 68;

  void add(std::span<const double> terms) noexcept;
  void add(std::span<const float> terms) noexcept;

  /// Gives the sum as integers. Adding those of up to 2^31 sums, one by one, gives their total.
  std::span<std::int64_t> words() noexcept;

  /// Both round to the nearest number, and a tie to the even one.
  [[nodiscard]] double to_double() noexcept;
  [[nodiscard]] float to_float() noexcept;

 private:
  void add_block(std::span<const double> terms) noexcept;
  void add_term(double term) noexcept;
  void add_scaled(std::int64_t value, int position) noexcept;
  std::size_t carry() noexcept;
  template <class Real, class Bits>
  Real rounded() noexcept;

  /// The digits, least first, and then the numbers of positive and of negative infinities. A NaN
  /// counts as both.
  std::array<std::int64_t, digits + 2> words_{};
  unsigned blocks_ = 0;
  int last_exponent_ = 0;
};

}  // namespace mpixx::detail
