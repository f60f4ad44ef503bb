// The set operations on groups.
#include "mpixx/comm/group.hpp"

#include <algorithm>
#include <numeric>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx {

using detail::fail;
using detail::process_id;

struct group::listed_members {
  std::vector<process_id> by_rank;
  std::vector<int> ranks_by_process;  ///< Sorted by process, for `rank_of`.
};

group::group(process_id first, int size)
    : first_{first}, size_{size}, rank_{rank_of(detail::lane::current->self())} {}

group::group(std::vector<process_id> members) : size_{static_cast<int>(members.size())} {
  if (members.empty()) return;
  first_ = members.front();
  const auto breaks_run = [](process_id one, process_id next) {
    return next.bits() != one.bits() + 1;
  };
  if (std::ranges::adjacent_find(members, breaks_run) != members.end()) {
    std::vector<int> ranks(members.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    std::ranges::sort(ranks, {}, [&](int rank) { return members[rank]; });
    listed_ = std::make_shared<listed_members>(
        listed_members{.by_rank = std::move(members), .ranks_by_process = std::move(ranks)});
  }
  rank_ = rank_of(detail::lane::current->self());
}

process_id group::member(int rank) const noexcept {
  return listed_ ? listed_->by_rank[rank] : process_id{first_.job, first_.rank + rank};
}

int group::rank_of(process_id process) const noexcept {
  if (!listed_) {
    const int rank = process.rank - first_.rank;
    return process.job == first_.job && rank >= 0 && rank < size_ ? rank : undefined;
  }
  const auto& ranks = listed_->ranks_by_process;
  const auto found =
      std::ranges::lower_bound(ranks, process, {}, [&](int rank) { return member(rank); });
  return found != ranks.end() && member(*found) == process ? *found : undefined;
}

void group::check_rank(int rank) const {
  if (rank < 0 || rank >= size_) {
    fail(errc::rank, "invalid rank {}: the group has {} members", rank, size_);
  }
}

int group::translate(int rank, const group& other) const {
  if (rank == proc_null) return proc_null;
  check_rank(rank);
  return other.rank_of(member(rank));
}

/// Its cost does not depend on the group's size, since a program may take many small groups from a
/// large one.
std::vector<int> group::checked_and_sorted(std::span<const int> ranks) const {
  for (const int rank : ranks) check_rank(rank);
  std::vector<int> sorted(ranks.begin(), ranks.end());
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    fail(errc::rank, "rank {} is named twice", *twice);
  }
  return sorted;
}

std::vector<int> group::expand(std::span<const rank_range> ranges) const {
  std::vector<int> ranks;
  for (const auto& [first, last, stride] : ranges) {
    const std::int64_t span = std::int64_t{last} - first;
    if (stride == 0 || span * stride < 0) {
      fail(errc::arg, "a stride of {} does not lead from rank {} to rank {}", stride, first, last);
    }
    for (std::int64_t step = 0; step <= span / stride; ++step) {
      ranks.push_back(static_cast<int>(first + step * stride));
      check_rank(ranks.back());
    }
    if (std::ssize(ranks) > size_) break;  // Some rank is named twice, which the caller reports.
  }
  return ranks;
}

template <class Predicate>
std::vector<process_id> group::members_where(Predicate wanted) const {
  std::vector<process_id> members;
  for (int rank = 0; rank < size_; ++rank) {
    if (wanted(rank)) members.push_back(member(rank));
  }
  return members;
}

group group::derive(std::vector<process_id> members) const {
  group derived{std::move(members)};
  derived.session = session;
  return derived;
}

group group::include(std::span<const int> ranks) const {
  static_cast<void>(checked_and_sorted(ranks));
  std::vector<process_id> members(ranks.size());
  std::ranges::transform(ranks, members.begin(), [&](int rank) { return member(rank); });
  return derive(std::move(members));
}

group group::exclude(std::span<const int> ranks) const {
  const std::vector<int> named = checked_and_sorted(ranks);
  return derive(members_where([&](int rank) { return !std::ranges::binary_search(named, rank); }));
}

group group::include(std::span<const rank_range> ranges) const { return include(expand(ranges)); }

group group::exclude(std::span<const rank_range> ranges) const { return exclude(expand(ranges)); }

group operator&(const group& left, const group& right) {
  return left.derive(
      left.members_where([&](int rank) { return right.rank_of(left.member(rank)) != undefined; }));
}

group operator-(const group& left, const group& right) {
  return left.derive(
      left.members_where([&](int rank) { return right.rank_of(left.member(rank)) == undefined; }));
}

group operator|(const group& left, const group& right) {
  std::vector<process_id> members = left.members_where([](int) { return true; });
  const group added = right - left;
  for (int rank = 0; rank < added.size(); ++rank) members.push_back(added.member(rank));
  return (left.empty() ? right : left).derive(std::move(members));
}

likeness compare(const group& left, const group& right) noexcept {
  if (left.size() != right.size()) return likeness::unequal;
  if (left.listed_ == right.listed_ && left.first_ == right.first_) return likeness::identical;
  likeness result = likeness::identical;
  for (int rank = 0; rank < left.size(); ++rank) {
    const int there = right.rank_of(left.member(rank));
    if (there == undefined) return likeness::unequal;
    if (there != rank) result = likeness::similar;
  }
  return result;
}

}  // namespace mpixx
