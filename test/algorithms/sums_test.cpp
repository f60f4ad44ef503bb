// The reproducible sum, against long addition, and the summaries of timers and counters.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>
#include <list>
#include <mpixx/algorithms/measurements.hpp>
#include <mpixx/algorithms/reproducible_sum.hpp>
#include <thread>

#include "test/algorithms/inputs.hpp"

namespace {

/// Adds bit by bit, and leaves the one rounding to the C library's reading of a hexadecimal number.
template <class Real>
Real long_addition(const std::vector<Real>& terms, int sign = 1) {
  constexpr int point = 1200;
  std::vector<std::int64_t> columns(2 * point + 1);
  for (const double term : terms) {
    int exponent = 0;
    auto bits = static_cast<std::int64_t>(std::ldexp(std::frexp(std::abs(term), &exponent), 53));
    for (int column = point + exponent - 53; bits != 0; bits /= 2, ++column) {
      columns[column] += bits % 2 * (term < 0 ? -sign : sign);
    }
  }
  std::string digits;
  for (int column = 0; column < 2 * point; column += 4) {
    int digit = 0;
    for (int bit = 0; bit < 4; ++bit) {
      digit += static_cast<int>(columns[column + bit] & 1) << bit;
      columns[column + bit + 1] += columns[column + bit] >> 1;
    }
    digits += "0123456789abcdef"[digit];
  }
  if (columns.back() < 0) return -long_addition(terms, -1);
  const std::string text = "0x" + std::string{digits.rbegin(), digits.rend()} + "p-1200";
  if constexpr (std::is_same_v<Real, float>) return std::strtof(text.c_str(), nullptr);
  return static_cast<Real>(std::strtod(text.c_str(), nullptr));
}

std::uint64_t bits_of(double value) { return std::bit_cast<std::uint64_t>(value); }

template <class Real>
void check_random_sums(eavesdropped& test) {
  using limits = std::numeric_limits<Real>;
  std::mt19937_64& random = test.random;
  for (int round = 0; round < 3 * rounds; ++round) {
    constexpr int least = limits::min_exponent - limits::digits;
    constexpr int all = limits::max_exponent - least;
    const int spread = std::array{1, 30, 120, 250, all}[below(5, random)];
    const int low = least + std::array{0, below(all - spread + 1, random), all - spread}[round % 3];
    // Short significands make ties, and terms of one sign make the largest sums.
    const int precision = std::array{1, 3, limits::digits}[below(3, random)];
    const int signs = 1 + below(2, random);
    auto parts = uneven_parts(test.size, random, [&] {
      const auto significand = static_cast<Real>(random() >> (64 - precision));
      const Real term = std::ldexp(significand, low + below(spread, random) + 1 - precision);
      return below(signs, random) == 0 ? -term : term;
    });
    if (below(2, random) == 0) {  // All but a few terms cancel.
      for (const Real term : joined(parts)) {
        if (below(300, random) != 0) parts[below(test.size, random)].push_back(-term);
      }
    }
    const Real sum = mpixx::reproducible_sum(test.comm, parts[test.rank]);
    REQUIRE(bits_of(sum) == bits_of(long_addition(joined(parts))));
  }
}

struct dealt_terms : eavesdropped {
  /// Deals the terms to the ranks in turn.
  double sum(const std::vector<double>& terms) const {
    std::list<double> mine;
    for (std::size_t each = rank; each < terms.size(); each += size) mine.push_back(terms[each]);
    return mpixx::reproducible_sum(comm, mine);
  }
};

constexpr double huge = std::numeric_limits<double>::max();
constexpr double tiny = std::numeric_limits<double>::denorm_min();
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

}  // namespace

TEST_CASE_METHOD(eavesdropped, "a reproducible sum is the exact sum, rounded once") {
  check_random_sums<double>(*this);
  check_random_sums<float>(*this);
}

TEST_CASE_METHOD(dealt_terms, "a reproducible sum is right at the edges of the numbers") {
  CHECK(bits_of(sum({})) == 0);
  CHECK(bits_of(sum({-0.0, -1, 1})) == 0);
  CHECK(sum({huge, huge, tiny, -huge, -huge}) == tiny);
  CHECK(sum({huge, 0x1p969}) == huge);
  CHECK(sum({huge, 0x1p970}) == infinity);
  CHECK(sum({-huge, -huge}) == -infinity);
  CHECK(sum({1, 0x1p-53}) == 1);
  CHECK(sum({1, 0x1p-53, tiny}) == 1 + 0x1p-52);
  CHECK(sum({1 + 0x1p-52, 0x1p-53}) == 1 + 0x1p-51);
  CHECK(sum({-huge, -huge, infinity}) == infinity);
  CHECK(sum({1, -infinity, -infinity}) == -infinity);
  CHECK(bits_of(sum({infinity, 1, -infinity})) == bits_of(not_a_number));
  CHECK(bits_of(sum({1, -not_a_number})) == bits_of(not_a_number));
  for (const double late : {1e3, -1e30, 1e-30, huge, infinity}) {
    std::vector terms(3000 * size, 1.0);
    terms.back() = late;
    terms.push_back(1 - 3000 * size);
    CHECK(sum(terms) == late);
  }
  CHECK(sum(std::vector(1 << 14, 2 - 0x1p-52)) == (2 - 0x1p-52) * (1 << 14));
}

TEST_CASE_METHOD(dealt_terms, "a reproducible sum ignores the program's rounding, and keeps it") {
  const std::vector terms{0x1p60, -0x1.23456789abcdfp-60, 0x1.23456789abcdfp-400, -0x1p60};
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    std::fesetround(mode);
    const double got = sum(terms);
    const int afterwards = std::fegetround();
    std::fesetround(FE_TONEAREST);
    CHECK(got == terms[1]);
    CHECK(afterwards == mode);
  }
#ifdef __x86_64__
  const unsigned usual = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(usual | 0x8040);  // This flushes subnormals to zero, as -ffast-math does.
  const double got = sum({tiny, 1, tiny, -1});
  __builtin_ia32_ldmxcsr(usual);
  CHECK(got == 2 * tiny);
#endif
}

TEST_CASE_METHOD(eavesdropped, "a counter is summarised over the ranks that have it") {
  for (int round = 0; round < rounds; ++round) {
    mpixx::measurements mine;
    std::map<std::string, std::map<int, std::int64_t>> all;
    for (int owner = 0; owner < size; ++owner) {
      for (int left = below(round + 1, random); left != 0; --left) {
        const std::string name(below(4, random), 'n');
        const std::int64_t amount = (below(3, random) - 1) * ((std::int64_t{1} << 54) + 1);
        all[name][owner] += amount;
        if (owner == rank) mine.counter(name) += amount;
      }
    }
    const mpixx::summary got = mine.summarize(comm);
    REQUIRE(got.counters.size() == all.size());
    for (const auto& [name, by_rank] : all) {
      const auto value = [](const auto& entry) { return entry.second; };
      const auto most = std::ranges::max_element(by_rank, {}, value);
      std::int64_t total = 0;
      for (const auto& entry : by_rank) total += entry.second;
      const mpixx::statistics& row = got.counters.at(name);
      CHECK(row.ranks == std::ssize(by_rank));
      CHECK(row.least == std::ranges::min_element(by_rank, {}, value)->second);
      CHECK(row.most == most->second);
      CHECK(row.rank_of_most == most->first);
      CHECK(row.total == total);
    }
  }
}

TEST_CASE_METHOD(eavesdropped, "names that all ranks but the first have are summarised") {
  mpixx::measurements mine;
  for (int each = 0; rank != 0 && each < 20; ++each) {
    mine.counter(std::to_string(each)) = each;
    const auto running = mine.timer(std::to_string(each)).start();
  }
  const mpixx::summary got = mine.summarize(comm);
  CHECK(got.counters.size() == (size > 1 ? 20 : 0));
  for (const auto& [name, row] : got.counters) {
    CHECK(row.total == std::stoi(name) * (size - 1));
    CHECK(got.timers.at(name).calls == size - 1);
  }
}

TEST_CASE_METHOD(eavesdropped, "a timer counts nested scopes once, and one that still runs") {
  mpixx::measurements mine;
  const auto before = std::chrono::steady_clock::now();
  const auto outer = mine.timer("work").start();
  {
    const auto inner = mine.timer("work").start();
    std::this_thread::sleep_for(std::chrono::milliseconds{5});
  }
  const auto elapsed = mine.timer("work").elapsed();
  CHECK(elapsed <= std::chrono::steady_clock::now() - before);
  if (rank == size - 1) ++mine.counter("work");
  const mpixx::summary got = mine.summarize(comm);
  CHECK(got.timers.at("work").least >= 0.005);
  CHECK(got.timers.at("work").calls == 2 * size);
  CHECK(got.counters.at("work").ranks == 1);
}

TEST_CASE("a summary's table has a line for each name, in columns") {
  const mpixx::summary both{.timers = {{"solve 100%s", {0.5, 1.5, 2, 8, 2, 1}}},
                            .counters = {{"cells", {1, 4, 5, 0, 2, 0}}}};
  CHECK(both.table() ==
        "seconds      ranks          least           mean           most      on          calls\n"
        "solve 100%s      2       0.500000       1.000000       1.500000       1              8\n"
        "counter      ranks          least           mean           most      on          total\n"
        "cells            2              1            2.5              4       0              5\n");
}
