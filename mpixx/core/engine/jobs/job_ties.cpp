// Counts the ties to each job.
#include "mpixx/core/engine/jobs/job_ties.hpp"

#include <algorithm>
#include <mutex>
#include <set>

namespace mpixx::detail {
namespace {

constinit std::mutex guard;
constinit bool ended = false;

/// Never destroyed, because communicators may be freed by static destructors.
std::multiset<std::uint32_t>& all_ties() {
  static auto* const instance = new std::multiset<std::uint32_t>;
  return *instance;
}

}  // namespace

void job_ties::add(std::uint32_t job) {
  if (std::ranges::find(jobs_, job) != jobs_.end()) return;
  jobs_.reserve(jobs_.size() + 1);
  const std::scoped_lock held{guard};
  jobs_.push_back(*all_ties().insert(job));
}

void job_ties::cut() noexcept {
  for (; !jobs_.empty(); jobs_.pop_back()) {
    const std::scoped_lock held{guard};
    all_ties().erase(all_ties().find(jobs_.back()));
  }
}

bool job_ties::exist_to(std::uint32_t job) noexcept {
  const std::scoped_lock held{guard};
  return !ended && all_ties().contains(job);
}

void job_ties::set_ended(bool now_ended) noexcept {
  const std::scoped_lock held{guard};
  ended = now_ended;
}

}  // namespace mpixx::detail
