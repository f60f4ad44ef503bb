// Reads the affinity mask and the cgroup quota.
#include "mpixx/transport/local/cores.hpp"

#include <algorithm>
#include <bit>
#include <fstream>

namespace mpixx::detail {

void core_census::add_this_process() {
  std::array<std::uint64_t, CPU_SETSIZE / 64> mask{};
  // This fails only on a machine with more cores than the mask has bits.
  if (::sched_getaffinity(0, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
    mask.fill(~std::uint64_t{0});
  }
  for (std::size_t word = 0; word < mask.size(); ++word) {
    allowed_[word].fetch_or(mask[word], std::memory_order_relaxed);
  }
  // A container sees its own cgroup as the root. With no quota, the first word is "max".
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream{"/sys/fs/cgroup/cpu.max"} >> quota >> period && period > 0) {
    quota_cores_.store(static_cast<int>((quota + period - 1) / period), std::memory_order_relaxed);
  }
}

int core_census::usable_cores() const noexcept {
  int cores = 0;
  for (const auto& word : allowed_) cores += std::popcount(word.load(std::memory_order_relaxed));
  const int quota = quota_cores_.load(std::memory_order_relaxed);
  return quota > 0 ? std::min(cores, quota) : cores;
}

}  // namespace mpixx::detail
