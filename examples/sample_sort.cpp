// Sorts keys across all ranks: afterwards, no rank has a smaller key than the rank before it.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <iterator>
#include <mpixx/mpixx.hpp>
#include <numeric>
#include <random>
#include <vector>

namespace {

using key = std::uint64_t;

void sample_sort(const mpixx::communicator& comm, std::vector<key>& keys, std::mt19937_64& random) {
  std::vector<key> samples;
  std::ranges::sample(keys, std::back_inserter(samples), 64, random);
  samples = comm.allgatherv(samples);
  std::ranges::sort(samples);

  std::vector<key> splitters;
  for (int rank = 1; rank < comm.size(); ++rank) {
    splitters.push_back(samples[samples.size() * rank / comm.size()]);
  }
  std::vector<std::vector<key>> buckets(comm.size());
  for (const key each : keys) {
    buckets[std::ranges::upper_bound(splitters, each) - splitters.begin()].push_back(each);
  }

  keys = comm.alltoallv(buckets);
  std::ranges::sort(keys);
}

key checksum(const mpixx::communicator& comm, const std::vector<key>& keys) {
  return comm.allreduce(std::reduce(keys.begin(), keys.end()), std::plus{});
}

}  // namespace

int main() {
  mpixx::session session;
  const mpixx::communicator world = session.world();

  std::mt19937_64 random(world.rank());
  std::vector<key> keys(50'000 + 1'000 * world.rank());
  std::ranges::generate(keys, std::ref(random));
  const key before = checksum(world, keys);

  sample_sort(world, keys, random);

  const key largest_before = world.exclusive_scan(keys.empty() ? 0 : keys.back(), mpixx::maximum{});
  const bool in_order = keys.empty() || largest_before <= keys.front();
  const bool sorted =
      world.allreduce(in_order, std::logical_and{}) && checksum(world, keys) == before;
  if (const auto total = world.reduce(keys.size(), std::plus{}, mpixx::root{0})) {
    std::printf("sample sort: %zu keys are %s\n", *total, sorted ? "in order" : "NOT in order");
  }
  return sorted ? 0 : 1;
}
