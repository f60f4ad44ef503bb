// The checksum of a send buffer must notice what programs do to their data.
#include "mpixx/core/debug/checksum.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <numeric>
#include <random>
#include <vector>

namespace mpixx::detail {
namespace {

template <class T>
std::uint64_t sum_of(const std::vector<T>& data) {
  return checksum_of(buffer::of_bytes(data.data(), data.size() * sizeof(T)));
}

TEST_CASE("a change of any one bit changes the checksum") {
  std::mt19937 random{8};
  for (std::size_t size = 1; size <= 530; ++size) {
    std::vector<unsigned char> data(size);
    if (size % 2 != 0) std::ranges::generate(data, std::ref(random));
    const std::uint64_t before = sum_of(data);
    int missed = 0;
    for (std::size_t bit = 0; bit < 8 * size; ++bit) {
      data[bit / 8] ^= 1 << bit % 8;
      missed += sum_of(data) == before ? 1 : 0;
      data[bit / 8] ^= 1 << bit % 8;
    }
    CAPTURE(size);
    REQUIRE(missed == 0);
  }
}

TEST_CASE("swapping two round numbers changes the checksum") {
  std::vector<double> data(203);
  std::iota(data.begin(), data.end(), 1);
  const std::uint64_t before = sum_of(data);
  int missed = 0;
  for (std::size_t one = 0; one < data.size(); ++one) {
    for (std::size_t other = 0; other < one; ++other) {
      std::swap(data[one], data[other]);
      missed += sum_of(data) == before ? 1 : 0;
      std::swap(data[one], data[other]);
    }
  }
  REQUIRE(missed == 0);
}

TEST_CASE("filling a buffer with another round number changes the checksum") {
  for (std::size_t count = 1; count <= 1 << 20; count *= 2) {
    for (const double other : {0.0, -1.0, 2.0, 3.0}) {
      CAPTURE(count, other);
      REQUIRE(sum_of(std::vector(count, 1.0)) != sum_of(std::vector(count, other)));
    }
  }
}

}  // namespace
}  // namespace mpixx::detail
