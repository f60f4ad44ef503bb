// What the native API's tests share.
#pragma once

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <mpixx/mpixx.hpp>
#include <numeric>
#include <string>
#include <vector>

mpixx::session& test_session();

/// Each test has a communicator of its own, whose ranks form a ring.
struct ring {
  mpixx::communicator comm = test_session().world().duplicate();
  int rank = comm.rank();
  int size = comm.size();
  mpixx::to next{(rank + 1) % size};
  mpixx::from previous{(rank + size - 1) % size};
};

struct particle {
  std::array<double, 3> position;
  int id;
  char kind;

  friend bool operator==(const particle&, const particle&) = default;
};

/// Too many integers for an eager message.
inline constexpr int many = 300'000;

inline std::vector<int> ascending(int count, int first) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

inline std::string scratch_name() { return std::string{std::getenv("TEST_TMPDIR")} + "/data"; }

template <class Call>
mpixx::errc error_of(Call call) {
  try {
    static_cast<void>(call());
  } catch (const mpixx::error& problem) {
    return problem.error_class();
  }
  return mpixx::errc::success;
}
