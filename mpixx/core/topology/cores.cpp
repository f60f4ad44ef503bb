// Reads the affinity mask and the cgroup quota.
#include "mpixx/core/topology/cores.hpp"

#include <algorithm>
#include <bit>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::detail {

std::uint16_t first_allowed_processor() noexcept {
  cpu_set_t mask{};
  ::sched_getaffinity(0, sizeof mask, &mask);
  for (std::uint16_t processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &mask)) return processor;
  }
  return 0;
}

void core_census::add_cores_of(pid_t process) {
  std::array<std::uint64_t, CPU_SETSIZE / 64> mask{};
  // This fails on a machine with more cores than the mask has bits.
  if (::sched_getaffinity(process, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
    mask.fill(~std::uint64_t{0});
  }
  for (std::size_t word = 0; word < mask.size(); ++word) {
    allowed_[word].fetch_or(mask[word], std::memory_order_relaxed);
  }
  if (const auto quota = process == 0 ? cgroup_cores() : std::nullopt) {
    quota_cores_.store(*quota, std::memory_order_relaxed);
  }
}

bool core_census::settle_crowding(std::size_t ranks) {
  verdict first = verdict::open;
  verdict_.compare_exchange_strong(
      first, ranks > usable_cores() ? verdict::oversubscribed : verdict::roomy);
  return verdict_ == verdict::oversubscribed;
}

std::size_t core_census::usable_cores() const {
  if (const setting chosen{"MPIXX_CORES"}; chosen.text() != "auto") {
    if (chosen.number() == 0) fail(errc::arg, "MPIXX_CORES is 0, but must be 1 or more, or auto");
    return chosen.number();
  }
  int cores = 0;
  for (const auto& word : allowed_) cores += std::popcount(word.load(std::memory_order_relaxed));
  const int quota = quota_cores_.load(std::memory_order_relaxed);
  return quota > 0 ? std::min(cores, quota) : cores;
}

}  // namespace mpixx::detail
