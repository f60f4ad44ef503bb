// Exchanges values between two groups through their leaders.
#include "mpixx/core/constructors/two_groups.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/jobs/other_jobs.hpp"

namespace mpixx::detail {
namespace {

/// Runs a step that may fail in some processes only, and then fails in all.
void attempt_together(const two_groups& groups, const std::function<void(other_jobs&)>& step) {
  lane& engine = groups.local.engine;
  std::exception_ptr failure;
  errc outcome = errc::success;
  try {
    const std::scoped_lock held{engine};
    step(other_jobs::of(engine));
  } catch (const std::exception&) {
    failure = std::current_exception();
    outcome = is_fault(failure) ? errc::proc_failed : errc::other;
  }
  const auto [ours, theirs] = groups.share(outcome);
  if (failure) std::rethrow_exception(failure);
  for (const auto* side : {&ours, &theirs}) {
    const auto found = std::ranges::find_if(*side, [](errc each) { return each != errc::success; });
    if (found != side->end()) {
      fail(*found, "rank {} of the {} group cannot reach the other job", found - side->begin(),
           side == &ours ? "local" : "remote");
    }
  }
}

}  // namespace

std::string two_groups::share_bytes(const void* mine, void* ours, std::size_t bytes) const {
  try {
    collective::run(
        local, collective::allgather_both_groups{.send = buffer::of_bytes(mine, bytes),
                                                 .local = blocks{buffer::of_bytes(ours, bytes)},
                                                 .remote = {}});
  } catch (const process_failure&) {
    give_up();
    throw;
  }
  std::string answer;
  errc outcome = errc::success;
  try {
    if (local.rank == leader) {
      has_swapped = true;
      answer = swap({static_cast<char*>(ours), bytes * local.size()});
      if (answer.empty()) fail(errc::proc_failed, "a process of the remote group has failed");
    }
  } catch (const error& problem) {
    outcome = problem.error_class();
    answer = problem.what();
  }
  // The other leader may expect another swap, so this one goes on until it can give up there.
  const auto tell = [&](void* data, std::size_t size) {
    try {
      collective::run(local,
                      collective::broadcast{.data = buffer::of_bytes(data, size), .root = leader});
    } catch (const process_failure&) {
      if (local.rank != leader) throw;
    }
  };
  std::array news{static_cast<std::size_t>(outcome), answer.size()};
  tell(news.data(), sizeof news);
  answer.resize(news[1]);
  tell(answer.data(), answer.size());
  if (news[0] == 0) return answer;
  if (local.rank == leader) fail(outcome, "{}", answer);
  fail(static_cast<errc>(news[0]), "the call failed on the local leader, rank {}: {}", leader,
       answer);
}

void two_groups::give_up() const noexcept try {
  if (local.rank == leader && (has_swapped || !meet_on_first_swap)) swap({});
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the other leader has gone too.
}

void two_groups::introduce() const {
  contact own;
  attempt_together(*this, [&](other_jobs& jobs) { own = jobs.own_contact(false); });
  values<contact> all = share(own);
  const auto on_our_node = [&](const contact& other) { return own.is_beside(other); };
  const auto holds_for_all = [&](const auto& test) {
    return std::ranges::all_of(all.ours, test) && std::ranges::all_of(all.theirs, test);
  };
  const bool needs_network = !holds_for_all(on_our_node);
  // A job that survives failures must hear of those in a job that does not.
  const bool needs_bulletin =
      !holds_for_all([](const contact& each) { return each.bulletin[0] == 0; });
  if (needs_network || (needs_bulletin && !holds_for_all([](const contact& each) {
                          return each.bulletin[0] != 0;
                        }))) {
    attempt_together(
        *this, [&](other_jobs& jobs) { own = jobs.own_contact(needs_network, needs_bulletin); });
    local.engine.helper.wake();
    all = share(own);
  }
  attempt_together(*this, [&](other_jobs& jobs) {
    for (const contact& other : all.theirs) {
      if (other.process.job != own.process.job) jobs.introduce(other);
    }
  });
}

}  // namespace mpixx::detail
