// Sorts keys across all ranks: afterwards, no rank has a smaller key than the rank before it.
// `mpixx::sort` does that in one call, and also copes with many equal keys.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <mpixx/algorithms/redistribute.hpp>
#include <mpixx/algorithms/sort.hpp>
#include <random>
#include <vector>

namespace {

template <class Key>
void sample_sort(const mpixx::communicator& comm, std::vector<Key>& keys, std::mt19937_64& random) {
  std::vector<Key> samples;
  std::ranges::sample(keys, std::back_inserter(samples), 64, random);
  samples = comm.allgatherv(samples);
  std::ranges::sort(samples);
  mpixx::redistribute(comm, keys, [&](const Key& key) {
    const auto smaller = std::ranges::lower_bound(samples, key) - samples.begin();
    return smaller * comm.size() / (std::ssize(samples) + 1);
  });
  std::ranges::sort(keys);
}

}  // namespace

int main() {
  const mpixx::session session;
  const mpixx::communicator world = session.world();

  std::mt19937_64 random(world.rank());
  std::vector<std::uint64_t> keys(10'000 + 1'000 * world.rank());
  std::ranges::generate(keys, std::ref(random));
  std::vector<std::uint64_t> expected = world.gatherv(keys, mpixx::root{0});
  std::ranges::sort(expected);

  std::vector<std::uint64_t> copy = keys;
  sample_sort(world, keys, random);
  mpixx::sort(world, copy);

  const bool by_hand = world.gatherv(keys, mpixx::root{0}) == expected;
  const bool right = world.gatherv(copy, mpixx::root{0}) == expected && by_hand;
  if (world.rank() == 0) {
    std::printf("sample sort: %zu keys are %sin order\n", expected.size(), right ? "" : "NOT ");
  }
  return right ? 0 : 1;
}
