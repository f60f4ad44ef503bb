// Random inputs that every rank can make for all ranks, and so work out what it must get.
#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include "test/native/world.hpp"

inline constexpr int rounds = 40;

/// Gives a number from 0 to `limit` - 1.
inline int below(int limit, std::mt19937_64& random) { return static_cast<int>(random() % limit); }

/// Gives a vector for each rank. Some are empty, some tiny and some long.
template <class Make>
auto uneven_parts(int ranks, std::mt19937_64& random, Make make) {
  std::vector<std::vector<decltype(make())>> parts(ranks);
  const int longest = std::array{1, 3, 40, 1500}[below(4, random)];
  for (auto& part : parts) {
    for (int left = below(3, random) == 0 ? 0 : below(longest, random); left != 0; --left) {
      part.push_back(make());
    }
  }
  return parts;
}

template <class T>
std::vector<T> joined(const std::vector<std::vector<T>>& parts) {
  std::vector<T> all;
  for (const auto& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

/// A probe that matches any message is pending all through a test, and must see none of an
/// algorithm's.
struct eavesdropped : ring {
  eavesdropped() = default;
  eavesdropped(const eavesdropped&) = delete;
  eavesdropped& operator=(const eavesdropped&) = delete;
  ~eavesdropped() { CHECK(!overheard.test()); }

  mpixx::request overheard = comm.start_probe(mpixx::from{mpixx::any_source});
  std::mt19937_64 random{20};
};
