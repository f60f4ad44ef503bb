// The set operations on groups.
#include "mpixx/comm/group.hpp"

#include <algorithm>
#include <numeric>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/comm/members.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx {

using detail::fail;
using detail::process_id;

/// Both vectors are empty if the members are consecutive ranks of one job.
struct detail::member_list {
  process_id first;
  int size = 0;
  std::vector<process_id> by_rank{};
  std::vector<int> ranks_by_process{};  ///< Sorted by process, for `rank_of`.
};

namespace {

void check_rank(const group& whole, int rank) {
  if (rank < 0 || rank >= whole.size()) {
    fail(errc::rank, "invalid rank {}: the group has {} members", rank, whole.size());
  }
}

/// The cost does not depend on the group's size, since a program may take many small groups from a
/// large one.
std::vector<int> checked_and_sorted(const group& whole, std::span<const int> ranks) {
  for (const int rank : ranks) check_rank(whole, rank);
  std::vector<int> sorted(ranks.begin(), ranks.end());
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    fail(errc::rank, "rank {} is named twice", *twice);
  }
  return sorted;
}

std::vector<int> expand(const group& whole, std::span<const rank_range> ranges) {
  std::vector<int> ranks;
  for (const auto& [first, last, stride] : ranges) {
    const std::int64_t span = std::int64_t{last} - first;
    if (stride == 0 || span * stride < 0) {
      fail(errc::arg, "a stride of {} does not lead from rank {} to rank {}", stride, first, last);
    }
    for (std::int64_t step = 0; step <= span / stride; ++step) {
      ranks.push_back(static_cast<int>(first + step * stride));
      check_rank(whole, ranks.back());
    }
    // Some rank is then named twice, which the caller reports.
    if (std::ssize(ranks) > whole.size()) break;
  }
  return ranks;
}

template <class Predicate>
std::vector<process_id> members_where(const group& whole, Predicate wanted) {
  std::vector<process_id> members;
  for (int rank = 0; rank < whole.size(); ++rank) {
    if (wanted(rank)) members.push_back(whole.member(rank));
  }
  return members;
}

group derive(const group& parent, std::vector<process_id> members) {
  group derived = listed_group(std::move(members));
  derived.session = parent.session;
  return derived;
}

}  // namespace

group detail::consecutive_group(process_id first, int size) {
  return group{std::make_shared<member_list>(member_list{first, size})};
}

group detail::listed_group(std::vector<process_id> members) {
  if (members.empty()) return {};
  const process_id first = members.front();
  const auto size = static_cast<int>(members.size());
  const auto breaks_run = [](process_id one, process_id next) {
    return next.bits() != one.bits() + 1;
  };
  if (std::ranges::adjacent_find(members, breaks_run) == members.end()) {
    return consecutive_group(first, size);
  }
  std::vector<int> ranks(members.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::sort(ranks, {}, [&](int rank) { return members[rank]; });
  return group{std::make_shared<member_list>(
      member_list{first, size, std::move(members), std::move(ranks)})};
}

group::group(std::shared_ptr<const detail::member_list> members) noexcept
    : members_{std::move(members)},
      size_{members_->size},
      rank_{rank_of(detail::lane::current->self())} {}

process_id group::member(int rank) const noexcept {
  if (!members_->by_rank.empty()) return members_->by_rank[rank];
  return {members_->first.job, members_->first.rank + rank};
}

int group::rank_of(process_id process) const noexcept {
  if (empty()) return undefined;
  if (members_->by_rank.empty()) {
    const int rank = process.rank - members_->first.rank;
    return process.job == members_->first.job && rank >= 0 && rank < size_ ? rank : undefined;
  }
  const auto& ranks = members_->ranks_by_process;
  const auto found =
      std::ranges::lower_bound(ranks, process, {}, [&](int rank) { return member(rank); });
  return found != ranks.end() && member(*found) == process ? *found : undefined;
}

int group::translate(int rank, const group& other) const {
  if (rank == proc_null) return proc_null;
  if (rank == undefined) {
    detail::tolerate("a rank to translate is MPI_UNDEFINED");
    return undefined;
  }
  check_rank(*this, rank);
  return other.rank_of(member(rank));
}

group group::include(std::span<const int> ranks) const {
  static_cast<void>(checked_and_sorted(*this, ranks));
  std::vector<process_id> members(ranks.size());
  std::ranges::transform(ranks, members.begin(), [&](int rank) { return member(rank); });
  return derive(*this, std::move(members));
}

group group::exclude(std::span<const int> ranks) const {
  const std::vector<int> named = checked_and_sorted(*this, ranks);
  return derive(*this, members_where(*this, [&](int rank) {
    return !std::ranges::binary_search(named, rank);
  }));
}

group group::include(std::span<const rank_range> ranges) const {
  return include(expand(*this, ranges));
}

group group::exclude(std::span<const rank_range> ranges) const {
  return exclude(expand(*this, ranges));
}

group operator&(const group& left, const group& right) {
  return derive(left, members_where(left, [&](int rank) {
                  return right.rank_of(left.member(rank)) != undefined;
                }));
}

group operator-(const group& left, const group& right) {
  return derive(left, members_where(left, [&](int rank) {
                  return right.rank_of(left.member(rank)) == undefined;
                }));
}

group operator|(const group& left, const group& right) {
  std::vector<process_id> members = members_where(left, [](int) { return true; });
  const group added = right - left;
  for (int rank = 0; rank < added.size(); ++rank) members.push_back(added.member(rank));
  return derive(left.empty() ? right : left, std::move(members));
}

likeness compare(const group& left, const group& right) noexcept {
  if (left.size() != right.size()) return likeness::unequal;
  if (left.empty() || left.members_ == right.members_) return likeness::identical;
  if (left.members_->by_rank.empty() && right.members_->by_rank.empty()) {
    return left.member(0) == right.member(0) ? likeness::identical : likeness::unequal;
  }
  likeness result = likeness::identical;
  for (int rank = 0; rank < left.size(); ++rank) {
    const int there = right.rank_of(left.member(rank));
    if (there == undefined) return likeness::unequal;
    if (there != rank) result = likeness::similar;
  }
  return result;
}

}  // namespace mpixx
