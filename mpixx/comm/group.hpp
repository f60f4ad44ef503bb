// An ordered set of processes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "mpixx/comm/detail/process_id.hpp"
#include "mpixx/comm/status.hpp"

namespace mpixx {
namespace detail {
struct session_state;
}  // namespace detail

/// How two groups or communicators relate. The values are those of the standard ABI.
enum class likeness : std::uint8_t { identical = 201, congruent, similar, unequal };

/// The ranks `first`, `first + stride`, ... as far as `last`.
struct rank_range {
  int first;
  int last;
  int stride = 1;
};

/// A value: copies share one immutable list of members.
class group {
 public:
  /// The empty group.
  group() = default;
  explicit group(std::vector<detail::process_id> members);
  /// `size` consecutive ranks of one job, stored in constant space.
  group(detail::process_id first, int size);

  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  /// The calling process's rank, or `undefined` if it is no member.
  [[nodiscard]] int rank() const noexcept { return rank_; }

  [[nodiscard]] detail::process_id member(int rank) const noexcept;
  /// `undefined` for a process that is no member.
  [[nodiscard]] int rank_of(detail::process_id process) const noexcept;
  /// The rank that `other` gives our member `rank`, or `undefined`. `proc_null` stays as it is.
  [[nodiscard]] int translate(int rank, const group& other) const;

  [[nodiscard]] group include(std::span<const int> ranks) const;
  [[nodiscard]] group exclude(std::span<const int> ranks) const;
  [[nodiscard]] group include(std::span<const rank_range> ranges) const;
  [[nodiscard]] group exclude(std::span<const rank_range> ranges) const;

  /// Union, intersection and difference, ordered as in the left group.
  friend group operator|(const group& left, const group& right);
  friend group operator&(const group& left, const group& right);
  friend group operator-(const group& left, const group& right);
  friend likeness compare(const group& left, const group& right) noexcept;
  friend bool operator==(const group& left, const group& right) noexcept {
    return compare(left, right) == likeness::identical;
  }

  /// The C session whose process set it comes from, if any. Derived groups inherit it.
  std::shared_ptr<detail::session_state> session;

 private:
  struct listed_members;

  [[nodiscard]] group derive(std::vector<detail::process_id> members) const;
  void check_rank(int rank) const;
  [[nodiscard]] std::vector<int> checked_and_sorted(std::span<const int> ranks) const;
  [[nodiscard]] std::vector<int> expand(std::span<const rank_range> ranges) const;
  template <class Predicate>
  [[nodiscard]] std::vector<detail::process_id> members_where(Predicate wanted) const;

  std::shared_ptr<const listed_members> listed_;  ///< Null where the members are consecutive.
  detail::process_id first_;
  int size_ = 0;
  int rank_ = undefined;
};

}  // namespace mpixx
